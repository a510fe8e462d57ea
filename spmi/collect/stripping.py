"""The contexts that a collection leaves out, as they are those of what drove the workload."""

from collections.abc import Container, Iterable
from typing import NamedTuple, Protocol

from spmi.mch.collection import CollectionFile
from spmi.mch.header import ContextInfo


class Stripper(Protocol):
    def contexts_in(
        self, collection: CollectionFile, described: Iterable[ContextInfo]
    ) -> set[int]: ...


class OtherAssemblies(NamedTuple):
    kept: Container[str]

    def contexts_in(self, collection: CollectionFile, described: Iterable[ContextInfo]) -> set[int]:
        return {info.number for info in described if info.assembly not in self.kept}
