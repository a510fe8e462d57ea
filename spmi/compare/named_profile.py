"""Another tool's profile. It has names where spmi's own samples have addresses."""

import re
from collections import Counter
from pathlib import Path
from typing import Self

import attrs

from spmi.mch.collection import CollectionFile
from spmi.profiles.foreign import read_leaves
from spmi.support.console import log

_BRACKETS = re.compile(r"\[[^\[\]]*\]|(?<=\w)<[^<>]*>|`\d+")
_NESTING = re.compile(r"::?|[+/]")
_DATADOG = re.compile(r"\|ns:(\S*) \|ct:(.*?) (?:\|cg:.*?)?\|fn:(.*?)(?: \||$)")
_PERF_MAP = re.compile(r"(?:^| )\[[^\[\] ]*\] (.+::.*)")  # behind the return type and the assembly
_PREFIX = re.compile(r"[\w.-]*!")
_FEWEST_KNOWN = 0.01


def method_key(name: str) -> str:
    """What a profile's name and a context's agree in. Overloads and instantiations share it."""
    name = name.partition("(")[0]
    removed = 1
    while removed:
        name, removed = _BRACKETS.subn("", name)
    return _NESTING.sub(".", name)


def possible_keys(name: str) -> list[str]:
    """Pyroscope puts a namespace before an exclamation mark, and dotnet-trace an assembly."""
    if found := _DATADOG.search(name):
        return [method_key(".".join(filter(None, found.groups())))]
    if found := _PERF_MAP.search(name):
        return [method_key(found[1])]
    if prefix := _PREFIX.match(name):
        rest = name[prefix.end() :]
        return [method_key(rest), method_key(f"{prefix[0][:-1]}.{rest}")]
    return [method_key(name)]


@attrs.frozen
class NamedProfile:
    leaves: Counter[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(read_leaves(path))

    def by_context(self, collection: CollectionFile) -> dict[int, int]:
        """All overloads, instantiations and tiers of a name get its samples."""
        keys = {info.number: method_key(info.name or "") for info in collection.describe()}
        known = set(keys.values()) - {""}
        samples: Counter[str] = Counter()
        for name, count in self.leaves.items():
            if key := next((key for key in possible_keys(name) if key in known), None):
                samples[key] += count
        if samples.total() < _FEWEST_KNOWN * self.leaves.total():
            log.warning(
                "hardly any sample of the profile is in a method of %s. Either it is another "
                "program's, or the hot code is precompiled, and needs --disable_r2r. perf names "
                "methods only after a run with DOTNET_PerfMapEnabled=1 and "
                "DOTNET_EnableWriteXorExecute=0.",
                collection.path,
            )
        return {number: samples[key] for number, key in keys.items() if key in samples}
