"""What a store holds. docs/stores.md shows the layout.

A version exists once its record does, and the highest number is the current one. Nothing is ever
overwritten, so there is no instant at which a reader can find a mixture. A prune marks each
number that it removes, so that no later upload can take it.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import attrs

from spmi.mch.formats import FLAVORS
from spmi.mch.formats.upstream import UPSTREAM
from spmi.mch.framing import EngineName
from spmi.store.interface import CONNECTIONS, Blob, Store
from spmi.store.packing import Packing
from spmi.support import records
from spmi.support.console import log
from spmi.support.errors import ChangedError, DamagedError
from spmi.support.platforms import Target, is_guid
from spmi.support.threads import map_ahead

FORMAT_VERSION = 1
ROOT = "spmi/"
SUFFIXES = (".mch", ".mch.mct", ".mch.json")

_VERSION = re.compile(r"versions/([0-9]{6,18})\.json")
_PRUNED = re.compile(r"pruned/([0-9]{6,18})")
_UPSTREAM_FILE = re.compile(r"(?P<name>.+)(?P<suffix>\.mch|\.mch\.mct)(?P<zip>\.zip)?")
_MAX_RECORD_BYTES = 1 << 20
_MAX_LOOKS = 50  # at a store that others keep changing

Result = TypeVar("Result")


@attrs.frozen(kw_only=True)
class PackedFile:
    blob: str  # in the collection's data/
    packing: Packing
    size: int
    sha256: str
    packed_size: int
    packed_sha256: str


@attrs.frozen(kw_only=True)
class Record:
    published: str
    collection_type: str | None
    contexts: int
    partial: bool
    files: Mapping[str, PackedFile]  # by suffix


@attrs.frozen
class Published:
    """One version of one collection. What upstream's script wrote has no number and no record."""

    store: Store = attrs.field(eq=False)
    target: Target
    engine: EngineName
    name: str
    blobs: Mapping[str, Blob]  # by suffix; a damaged store can lack some
    version: int | None = None
    record: Record | None = None
    pinned: bool = False

    @property
    def label(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


@attrs.define
class History:
    """All that a store has under one name."""

    store: Store
    target: Target
    engine: EngineName
    name: str
    own: dict[str, Blob] = attrs.Factory(dict)  # by their paths below `folder`
    upstream: dict[str, Blob] = attrs.Factory(dict)  # by suffix

    @property
    def folder(self) -> str:
        return f"{ROOT}{self.engine}/{self.target.path}{self.name}/"

    @property
    def versions(self) -> list[int]:
        return sorted(self.recorded - self.pruned)

    @property
    def recorded(self) -> set[int]:
        return {int(match[1]) for path in self.own if (match := _VERSION.fullmatch(path))}

    @property
    def pruned(self) -> set[int]:
        return {int(match[1]) for path in self.own if (match := _PRUNED.fullmatch(path))}

    @property
    def next_number(self) -> int:
        return max(self.recorded | self.pruned, default=0) + 1

    @property
    def lacks_its_latest(self) -> bool:
        """A listing takes time, and can miss both what is pruned and what is added meanwhile."""
        return bool(self.own) and max(self.versions, default=0) <= max(self.pruned, default=0)

    def listed_again(self) -> "History":
        return history_of(self.store, self.target, self.engine, self.name)

    def version(self, number: int) -> Published:
        blob = self.own[record_path(number)]
        where = f"{self.store.location}/{blob.name}"
        hint = "Publish the collection again with --force."
        text = self.store.read(blob, 0, min(blob.size, _MAX_RECORD_BYTES)) if blob.size else b""
        record = records.from_json(Record, text, FORMAT_VERSION, where, hint)
        if ".mch" not in record.files or not set(record.files) <= set(SUFFIXES):
            raise DamagedError(f"{where} is damaged: it lists the wrong files", hint)
        blobs = self.data_of(record.files)
        if len(blobs) < len(record.files):  # it may have come or gone during the listing
            blobs = self.listed_again().data_of(record.files)
            if len(blobs) < len(record.files) and number not in self.listed_again().versions:
                raise ChangedError(
                    f"{self.name}@{number} was pruned while it was read", "Try again."
                )
        pinned = pin_path(number) in self.own
        return attrs.evolve(self._bare(), version=number, record=record, blobs=blobs, pinned=pinned)

    def data_of(self, files: Mapping[str, PackedFile]) -> dict[str, Blob]:
        """Those that are there, by suffix."""
        found = {suffix: self.own.get(f"data/{file.blob}") for suffix, file in files.items()}
        return {suffix: blob for suffix, blob in found.items() if blob}

    def readable_versions(self) -> list[Published]:
        readable = []
        for number in self.versions:
            try:
                readable.append(self.version(number))
            except DamagedError as error:
                log.warning("%s", error.message)
        return readable

    def current(self) -> Published | None:
        if not self.versions:
            return self._bare() if ".mch" in self.upstream else None
        latest = self.version(self.versions[-1])
        # During a migration, upstream's script may have uploaded since.
        theirs, ours = self.upstream.get(".mch"), latest.blobs.get(".mch")
        if theirs and ours and theirs.modified > self.own[record_path(self.versions[-1])].modified:
            known = {blob.size for path, blob in self.own.items() if path.startswith("data/")}
            return latest if theirs.size in known else self._bare()
        return latest

    def _bare(self) -> Published:
        """What upstream's script wrote."""
        return Published(self.store, self.target, self.engine, self.name, self.upstream)


def record_path(number: int) -> str:
    return f"versions/{number:06}.json"


def pin_path(number: int) -> str:
    return f"pins/{number:06}"


def pruned_path(number: int) -> str:
    return f"pruned/{number:06}"


def despite_changes(look: Callable[[], Result]) -> Result:
    """`look` lists a store and reads from it. It starts over if another process gets in between."""
    for _ in range(_MAX_LOOKS - 1):
        with contextlib.suppress(ChangedError):
            return look()
    return look()


def is_safe_name(name: str) -> bool:
    """Whether a name from a store can be a file's name here, and lead nowhere else."""
    is_path = re.search(r"^[A-Za-z]:|[/\\]", name)
    return name[:1] not in ("", ".") and name.isprintable() and not is_path


def guids(store: Store) -> list[str]:
    prefixes = [*store.upstream_prefixes, *(f"{ROOT}{engine}/" for engine in FLAVORS)]
    names = (name for prefix in prefixes for name in store.folders(prefix))
    return sorted({name.lower() for name in names if is_guid(name)})


def histories(store: Store, guid: str) -> list[History]:
    """For every platform. Only this GUID's blobs are listed."""
    found: dict[tuple[Target, EngineName, str], History] = {}

    def history(target: Target, engine: EngineName, name: str) -> History:
        return found.setdefault((target, engine, name), History(store, target, engine, name))

    for engine in FLAVORS:
        for blob, target, (name, *path) in _blobs_by_target(store, f"{ROOT}{engine}/", guid):
            history(target, engine, name).own["/".join(path)] = blob
    for target, name, suffix, blob in _upstream_files(store, guid):
        history(target, UPSTREAM.engine, name).upstream[suffix] = blob
    listed = [found[key] for key in sorted(found)]
    return [each.listed_again() if each.lacks_its_latest else each for each in listed]


def _blobs_by_target(
    store: Store, prefix: str, guid: str
) -> Iterator[tuple[Blob, Target, list[str]]]:
    for blob in sorted(store.blobs(f"{prefix}{guid}/"), key=lambda blob: blob.name):
        parts = blob.name.removeprefix(prefix).split("/")
        if len(parts) > 3 and all(map(is_safe_name, parts)):
            # Old containers spell them Linux and OSX.
            yield blob, Target(guid, parts[1].lower(), parts[2].lower()), parts[3:]


def history_of(store: Store, target: Target, engine: EngineName, name: str) -> History:
    history = History(store, target, engine, name)
    for _ in range(_MAX_LOOKS):
        before = history.own
        blobs = store.blobs(history.folder)
        history.own = {blob.name.removeprefix(history.folder): blob for blob in blobs}
        if not history.lacks_its_latest or history.own == before:
            break
    if FLAVORS[engine].superpmi_reads:
        for its_target, its_name, suffix, blob in _upstream_files(store, target.guid):
            if (its_target, its_name) == (target, name):
                history.upstream[suffix] = blob
    return history


def _upstream_files(store: Store, guid: str) -> Iterator[tuple[Target, str, str, Blob]]:
    for prefix in reversed(store.upstream_prefixes):
        for blob, target, path in _blobs_by_target(store, prefix, guid):
            if len(path) == 1 and (match := _UPSTREAM_FILE.fullmatch(path[0])):
                yield target, match["name"], match["suffix"], blob


def current_of(found: Sequence[History]) -> list[Published]:
    return list(filter(None, map_ahead(History.current, found, CONNECTIONS)))
