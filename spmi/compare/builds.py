"""What differs between the assemblies that two recordings loaded, recorded or not."""

import functools
import graphlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

import attrs

from spmi.compare.pairs import Cause
from spmi.dotnet.assembly_changes import AssemblyChanges, changes_between
from spmi.dotnet.assembly_files import FilePairs, file_pairs, read_file
from spmi.dotnet.counterparts import Renames
from spmi.dotnet.outline import Outline, read_outline
from spmi.dotnet.printed_names import MethodIndex, printed_name
from spmi.dotnet.redeclarations import Redeclaration
from spmi.dotnet.respelling import Respelling
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import LoadedAssembly, Manifest
from spmi.mch.names import ordinals, uninstantiated, without_parameters
from spmi.support.both import Both


@attrs.frozen(slots=False)
class BuildChanges:
    """With no arguments, nothing is known. All names are as the JIT prints them."""

    # Assemblies that differ in more than a version, and whose ReadyToRun code a side could use.
    precompiled: Sequence[str] = ()
    has_equal_inputs: bool = False  # the runs differ in nothing but versions and methods' bodies
    edited: Sequence[str] = ()  # the diff's methods whose bodies differ, with no type arguments
    differs: Mapping[str, bool] = attrs.Factory(dict)  # for each assembly whose file is known
    framework: Container[str] = ()  # the assemblies of .NET itself, where both sides have the same
    lone: Container[str] = ()  # the assemblies that one build has, and the other lacks
    _assemblies: Sequence[AssemblyChanges] = attrs.field(default=(), repr=False)

    @property
    def has_two_builds(self) -> bool:
        """True if that is not known."""
        return not self.differs or any(self.differs.values())

    @property
    def has_renames(self) -> bool:
        return self._respelling.has_renames

    @functools.cached_property
    def is_renumbered(self) -> bool:
        """Whether some lambda, closure or the like has another number in the diff."""
        moved = (pair for each in self._assemblies for pair in each.renames.symbols.items())
        return any(ordinals(old) != ordinals(new) for old, new in moved)

    def edited_among(self, names: Iterable[str]) -> list[str]:
        """They may be spelt as on either side."""
        return list(filter(self._is_edited, dict.fromkeys(names))) if self.edited else []

    def rebound_among(self, address_names: Sequence[str]) -> list[str]:
        """The P/Invokes behind these addresses of the diff that now name another function."""
        found = (
            printed_name(each.outlines.diff, method)
            for position, each in enumerate(self._assemblies)
            if each.rebound
            for name in address_names
            for method in self._indexes[position].diff.find(name)
            if method in each.rebound
        )
        return sorted(set(found))

    def in_diff(self, name: str) -> str:
        """A name of the base, or a text with some, after renames. Mere numbers do not change."""
        return self._respelling.in_diff(name)

    def is_added(self, assembly: str, name: str) -> bool:
        return self._is_unmatched("diff", assembly, name)

    def is_removed(self, assembly: str, name: str) -> bool:
        """`name` is as the base spells it."""
        return self._is_unmatched("base", assembly, name)

    def redeclaration(self, cause: Cause) -> Redeclaration | None:
        """None for a layout that changed only through another type, such as the base class."""
        name = without_parameters(uninstantiated(cause.subject)).partition("[")[0]
        for each in self._assemblies:
            known = {"layout": each.members, "declaration": each.modifiers}.get(cause.kind, {})
            if name in known:
                return known[name]
        return None

    def gained_or_lost_an_initializer(self, cls: str) -> bool:
        assemblies = [each.outlines.diff.name for each in self._assemblies]
        name = f"{cls}:.cctor()"
        return any(self.is_added(each, name) or self.is_removed(each, name) for each in assemblies)

    def not_run(self, reached: Iterable[str]) -> list[str]:
        """`reached` are as the diff spells them."""
        waiting = {
            (position, method.symbol): printed_name(each.outlines.diff, method)
            for position, each in enumerate(self._assemblies)
            for method in each.edited
        }
        indexes = {position: self._indexes[position].diff for position, _ in waiting}
        for name in reached if waiting else ():
            for position, index in indexes.items():
                for method in index.find(name):
                    waiting.pop((position, method.symbol), None)
        left = set(waiting.values())
        return [name for name in self.edited if name in left]

    def _is_unmatched(self, side: str, assembly: str, name: str) -> bool:
        found = [
            method.symbol in each.unmatched.named()[side]
            for position, each in enumerate(self._assemblies)
            if each.outlines.named()[side].name == assembly
            for method in self._indexes[position].named()[side].find(name)
        ]
        return assembly in self.lone or (bool(found) and all(found))

    @functools.cached_property
    def _is_edited(self) -> Callable[[str], bool]:
        edited = [{method.symbol for method in each.edited} for each in self._assemblies]

        @functools.lru_cache(maxsize=1 << 16)
        def is_edited(name: str) -> bool:
            """A name can fit several overloads."""
            found = [
                method.symbol in symbols
                for indexes, symbols in zip(self._indexes, edited, strict=True)
                for method in indexes.diff.find(self.in_diff(name))
            ]
            return bool(found) and all(found)

        return is_edited

    @functools.cached_property
    def _respelling(self) -> Respelling:
        return Respelling(self._assemblies)

    @functools.cached_property
    def _indexes(self) -> list[Both[MethodIndex]]:
        return [
            each.outlines.map(lambda outline: MethodIndex(outline.definitions.values()))
            for each in self._assemblies
        ]


def build_changes(collections: Both[CollectionFile]) -> BuildChanges:
    manifests = [each.manifest for each in collections if each.manifest]
    files = file_pairs(collections)
    if files is None:
        return BuildChanges()
    changes = _changes(collections, files.differing)
    unread = [pair for pair in files.differing if pair not in changes]
    # An assembly that only one side has precompiled runs other code, though its IL is equal.
    changed = [
        pair
        for pair, each in changes.items()
        if not each.is_equal or pair.base.precompiled != pair.diff.precompiled
    ]
    differing = [file for pair in (*changed, *unread, *files.of_runtimes) for file in pair]
    edited = {printed_name(each.outlines.diff, m) for each in changes.values() for m in each.edited}
    loaded = [file for manifest in manifests for file in manifest.assemblies or ()]
    rebuilt = {file.name for file in (*differing, *files.alone)}
    # A run may leave an assembly unloaded, which compiling whole does not.
    kinds = (each.collection_type for each in manifests)
    is_whole = all(kind and kind.driver == "pmi" for kind in kinds)
    return BuildChanges(
        lone={file.name for file in files.alone} if is_whole else (),
        differs={file.name: file.name in rebuilt for file in loaded},
        framework={file.name for file in loaded if file.in_runtime} - rebuilt,
        precompiled=sorted({file.name for file in (*differing, *files.alone) if file.precompiled}),
        has_equal_inputs=_are_alike(Both(*manifests), files)
        and not unread
        and all(each.has_equal_declarations for each in changes.values()),
        edited=sorted(edited),
        assemblies=list(changes.values()),
    )


def _are_alike(manifests: Both[Manifest], files: FilePairs) -> bool:
    base, diff = manifests
    has_one_runtime = base.runtime == diff.runtime and not files.of_runtimes
    return bool(base.inputs) and base.inputs == diff.inputs and has_one_runtime and not files.alone


def _changes(
    collections: Both[CollectionFile], pairs: Sequence[Both[LoadedAssembly]]
) -> dict[Both[LoadedAssembly], AssemblyChanges]:
    """Of those that can be read."""

    @functools.cache
    def outline(file: LoadedAssembly) -> Outline | None:
        data = read_file(file, (each.path.parent for each in collections))
        return read_outline(data) if data else None

    outlines = {}
    for pair in pairs:
        if (base := outline(pair.base)) and (diff := outline(pair.diff)):
            outlines[pair] = Both(base, diff)
    changes: dict[Both[LoadedAssembly], AssemblyChanges] = {}
    for pair, used in _libraries_first(outlines):
        imported = functools.reduce(Renames.__or__, (changes[e].renames for e in used), Renames())
        changes[pair] = changes_between(outlines[pair], imported)
    return changes


def _libraries_first(
    outlines: dict[Both[LoadedAssembly], Both[Outline]],
) -> Iterator[tuple[Both[LoadedAssembly], Sequence[Both[LoadedAssembly]]]]:
    """Each pair, with the earlier ones that it refers to."""
    used = {}
    for pair, (base, _) in outlines.items():
        names = frozenset().union(*base.imports.values())
        used[pair] = [other for other in outlines if other.base.name in names]
    try:
        order = list(graphlib.TopologicalSorter(used).static_order())
    except graphlib.CycleError:  # a use of what was renamed may then look like an edit
        order = list(used)
    for position, pair in enumerate(order):
        yield pair, [other for other in used[pair] if other in order[:position]]
