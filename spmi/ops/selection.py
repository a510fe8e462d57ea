"""What the operations that replay share: which contexts, and under which limits."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.engines.interface import Engine
from spmi.engines.replay_types import DEFAULT_TIMEOUT, Jit, ReplaySetup
from spmi.engines.request import Workers
from spmi.mch.collection import CollectionFile, find_collections
from spmi.mch.names import public_name
from spmi.mch.patterns import Patterns
from spmi.mch.selection import find_kinds, find_methods, parse_numbers
from spmi.ops.download import DownloadRequest, download_or_cached, filtered
from spmi.ops.workspace import Workspace
from spmi.support.console import command_line, printable
from spmi.support.errors import InputError
from spmi.support.known_hashes import remembered_sha256

Selected = list[tuple[CollectionFile, Sequence[int]]]
_NAMES_SEARCHED = 200_000  # for suggestions


@attrs.frozen(kw_only=True)
class Selection:
    mch_files: Sequence[Path] = ()
    files: Sequence[Path] = ()  # more of those, named with no flag
    contexts: str | None = None  # numbers, as -compile takes them
    methods: Sequence[str] = ()
    tiers: Sequence[str] = ()
    assembly_globs: Sequence[str] = ()
    download: DownloadRequest = attrs.Factory(DownloadRequest)

    @property
    def flags(self) -> list[str]:
        """Those that narrow the collections, as they would be typed."""
        lists = {"-method": self.methods, "-tier": self.tiers, "-assembly": self.assembly_globs}
        flags = [word for flag, texts in lists.items() for text in texts for word in (flag, text)]
        return [*flags, "-compile", self.contexts] if self.contexts else flags

    def in_files(self, engine: Engine, *, only_names: bool = False) -> Selected:
        """Nothing if no file is named. This needs no JIT, so it can fail before a download.

        With `only_names` the contexts will not be read, and so neither is the whole file.
        """
        found = find_collections([*self.files, *self.mch_files])
        if not found:
            return []
        paths = {path: path.name.removesuffix(".mch") for path in found}
        kept = filtered(list(paths.values()), self.download.filters)
        files = [engine.finder.cache.claim(path) for path, name in paths.items() if name in kept]
        return self._narrow(engine, files, check_manifests=not only_names)

    def in_store(self, workspace: Workspace, jit: Jit) -> Selected:
        engine = workspace.engine
        files = download_or_cached(workspace, self.download, jit.guid, engine.name)
        return self._narrow(engine, files, check_manifests=False)  # the download checked each byte

    def _narrow(self, engine: Engine, paths: Sequence[Path], *, check_manifests: bool) -> Selected:
        selected = []
        collections = [engine.open(CollectionFile.open(path)) for path in paths]
        for collection in collections:
            if numbers := self.numbers(engine, collection, check_manifest=check_manifests):
                selected.append((collection, numbers))
        if not selected:
            raise self.nothing_matches(collections)
        return selected

    def nothing_matches(self, collections: Sequence[CollectionFile]) -> InputError:
        if self.tiers or self.assembly_globs:
            return InputError(
                f"no method matches {command_line(*self.flags)}",
                "`spmi info FILE` lists the tiers and the assemblies.",
            )
        names = (public_name(info) or "" for each in collections for info in each.describe())
        nearest = Patterns(self.methods).nearest(itertools.islice(names, _NAMES_SEARCHED))
        hint = "`spmi methods FILE` lists the names. A pattern looks like '*Dictionary*:Add'."
        if nearest:
            hint = "\n  ".join([f"{hint} The nearest are:", *map(printable, nearest)])
        return InputError(f"no method matches {' or '.join(self.methods)}", hint)

    def numbers(
        self, engine: Engine, collection: CollectionFile, *, check_manifest: bool = True
    ) -> Sequence[int]:
        if check_manifest and not self.flags:  # a few contexts are not worth reading the rest
            if collection.manifest and collection.flavor.has_checksums:
                collection.set_sha256(remembered_sha256(engine.finder.cache, collection.path))
            collection.check_manifest()
        numbers: Sequence[int] = collection.numbers
        if self.contexts is not None:
            numbers = parse_numbers(self.contexts, collection)
        if (self.methods or self.tiers or self.assembly_globs) and not collection.flavor.has_names:
            engine.core_root_for(f"finding a method in {collection.path}")
        if self.methods:
            numbers = find_methods(collection, numbers, self.methods)
        if self.tiers or self.assembly_globs:
            numbers = find_kinds(collection, numbers, self.tiers, self.assembly_globs)
        return numbers


@attrs.frozen(kw_only=True)
class ReplayLimits:
    workers: Workers = attrs.Factory(Workers)
    timeout: float = DEFAULT_TIMEOUT
    error_limit: int | None = None
    exact: bool = False  # count a miss rather than borrow an answer

    def setup(self, engine: Engine, jit: Jit, options: Mapping[str, str]) -> ReplaySetup:
        return attrs.evolve(
            engine.replayer.setup(jit, exact=self.exact),
            options=options,
            flags=[*engine.flags, "--exact"] if self.exact else engine.flags,
            workers=self.workers.count,
            timeout=self.timeout,
            error_limit=self.error_limit,
        )
