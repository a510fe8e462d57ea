"""The compilations of a base, kept in the cache for the next diff against it."""

import contextlib
import hashlib
import itertools
import platform
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from spmi import __version__
from spmi.engines.compilation_files import CompilationWriter, read_compilations
from spmi.engines.replay_types import Compilation, Jit, Marks, Meaning, ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.support.console import log
from spmi.support.errors import DamagedError
from spmi.support.files import StagedFile, sha256_of
from spmi.support.locations import Cache
from spmi.support.records import digest

# The key takes reading the whole collection, which a few of its contexts are not worth.
_SMALLEST_SHARE = 0.02
_MOST_LISTINGS = 1000  # they are held in memory


class BaseResults:
    """Keeps nothing. Its subclasses read or write the cache, where a fault costs only time."""

    def earlier(self) -> Iterator[Compilation | None]:
        """One for each context in turn, or None where it must be replayed."""
        return itertools.repeat(None)

    def add(self, compilation: Compilation) -> None:
        pass

    def commit(self) -> None:
        pass


class _Kept(BaseResults):
    def __init__(self, path: Path) -> None:
        self._path = path

    def earlier(self) -> Iterator[Compilation | None]:
        return itertools.chain(_read(self._path), itertools.repeat(None))


class _New(BaseResults):
    def __init__(self, file: StagedFile, jit: Jit) -> None:
        self._jit = jit
        self._writer: CompilationWriter | None = CompilationWriter(file, file.path.name)

    def add(self, compilation: Compilation) -> None:
        try:
            if self._writer:  # A crash or a hang may not happen again.
                self._writer.add(None if compilation.status == "failed" else compilation)
        except OSError:
            self._writer = None

    def commit(self) -> None:
        with contextlib.suppress(OSError):
            # A JIT that was rebuilt meanwhile may have given some of these.
            if self._writer and sha256_of(self._jit.path) == self._jit.sha256:
                self._writer.commit()


class _Listings(BaseResults):
    """Each diff lists other methods, but mostly those of the last one. So only these are kept."""

    def __init__(self, path: Path, numbers: Sequence[int], jit: Jit) -> None:
        self._path = path
        self._jit = jit
        self._numbers = numbers
        self._known = {
            compilation.number: compilation for compilation in _read(path) if compilation
        }
        self._compilations: list[Compilation] = []

    def earlier(self) -> Iterator[Compilation | None]:
        return map(self._known.get, self._numbers)

    def add(self, compilation: Compilation) -> None:
        self._compilations.append(compilation)

    def commit(self) -> None:
        if self._known.keys() >= set(self._numbers):
            return
        with contextlib.suppress(OSError), StagedFile(self._path, durable=False) as file:
            new = _New(file, self._jit)
            for compilation in self._compilations:
                new.add(compilation)
            new.commit()


def _read(path: Path) -> Iterator[Compilation | None]:
    """As far as it is whole."""
    if not path.is_file():
        return
    log.debug("taking the base's results from %s", path)
    try:
        yield from read_compilations(path, path.name)
    except (DamagedError, OSError):
        log.info("%s cannot be read, so the base is replayed", path)
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def base_results(
    cache: Cache,
    replayer: Path,
    collection: CollectionFile,
    numbers: Sequence[int],
    setup: ReplaySetup,
) -> Iterator[BaseResults]:
    if not _is_worth_keeping(collection, numbers, setup):
        yield BaseResults()
        return
    key = _key(replayer, collection, () if setup.listings else numbers, setup)
    path = cache.add(cache.root / "bases" / key)
    if setup.listings:
        yield _Listings(path, numbers, setup.jit)
        return
    with contextlib.ExitStack() as stack:
        results = BaseResults()
        with contextlib.suppress(OSError):
            if path.is_file():
                results = _Kept(path)
            else:
                results = _New(stack.enter_context(StagedFile(path, durable=False)), setup.jit)
        yield results


def _is_worth_keeping(
    collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
) -> bool:
    if not setup.is_kept or setup.repros or setup.meter:
        return False
    if setup.listings:
        return 0 < len(numbers) <= _MOST_LISTINGS and collection.is_hashed
    return len(numbers) >= _SMALLEST_SHARE * len(collection)


def _key(
    replayer: Path, collection: CollectionFile, numbers: Sequence[int], setup: ReplaySetup
) -> str:
    facts = {
        "collection": collection.sha256,
        "contexts": hashlib.sha256(array("q", numbers)).hexdigest(),
        "setup": setup.key,
        "replayer": sha256_of(replayer),
        "c_library": platform.libc_ver(),  # the JIT folds constants with its mathematics
        "form": [
            __version__,
            Compilation.__module__,
            Compilation._fields,
            Marks._fields,
            Meaning._fields,
        ],
    }
    return digest(facts)[:32]
