"""Where a side's methods, instructions and causes are in its source, as far as PDBs tell."""

import bisect
import contextlib
import difflib
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import attrs

from spmi.compare.changes import Change
from spmi.compare.sides import Comparison
from spmi.compare.totals import CauseTotal
from spmi.dotnet.assembly_files import read_file, source_of
from spmi.dotnet.metadata import MALFORMED
from spmi.dotnet.outline import read_outline
from spmi.dotnet.pdb import SequencePoint
from spmi.dotnet.printed_names import MethodIndex
from spmi.dotnet.source_files import SourceFiles
from spmi.engines.replay_types import Compilation, IlPlace
from spmi.listing.lines import Place, instructions_of, places_by_line
from spmi.mch.collection import CollectionFile
from spmi.mch.manifest import LoadedAssembly
from spmi.mch.source_names import short_name
from spmi.support.both import Both
from spmi.support.console import printable

_OWN_NAME_OF_THE_TYPE = re.compile(r"(?:[^\[:]*[.+])?([^\[:.+]+)")
_CALLEE = re.compile(r" +(?:call|tail\.jmp) [^:]*:(?:[gs]et_|add_|remove_)?(\w+)[\[(]")
_WORD = re.compile(r"\w+")
_NEIGHBOURS = (0, 1, -1, 2, 3)  # statements after the marked one, the likeliest first
_LONGEST_LINE = 160


@attrs.frozen(slots=False)
class _Body:
    """The source of one method."""

    files: SourceFiles
    points: Sequence[SequencePoint]

    @property
    def start(self) -> SequencePoint:
        """A constructor's first point can be a field's initializer, and so its last file counts."""
        shown = [point for point in self.points if point.first_line]
        own = (point for point in shown if point.document == shown[-1].document)
        return min(own, key=lambda point: point.first_line)

    @property
    def lines(self) -> list[str]:
        start = self.start
        end = max(point.last_line for point in self.points if point.document == start.document)
        return [
            line.strip() for line in self.files.lines(start.document)[start.first_line - 1 : end]
        ]

    @functools.cached_property
    def statements_with(self) -> Mapping[str, set[int]]:
        """For each word, the positions of the points whose text has it."""
        positions = defaultdict(set)
        for position, point in enumerate(self.points):
            lines = self.files.lines(point.document) if point.first_line else ()
            for word in _WORD.findall(" ".join(lines[point.first_line - 1 : point.last_line])):
                positions[word].add(position)
        return positions

    def place(self, document: int, line: int) -> Place:
        text = "".join(self.files.lines(document)[line - 1 : line]).strip().expandtabs(1)
        return Place(self.files.names[document], line, printable(text[:_LONGEST_LINE]))


class _Statement(NamedTuple):
    body: _Body
    position: int  # among the body's points
    inlinee: str  # the method, unless that is the compiled one

    def place(self, step: int) -> Place | None:
        """With a `step` of 1, that of the next statement."""
        at, points = self.position + step, self.body.points
        if not (0 <= at < len(points) and points[at].first_line):
            return None
        place = self.body.place(points[at].document, points[at].first_line)
        return attrs.evolve(place, inlinee=self.inlinee and short_name(self.inlinee))


@attrs.frozen(slots=False)
class _Assembly:
    data: bytes
    files: SourceFiles

    @functools.cached_property
    def _index(self) -> MethodIndex:
        outline = read_outline(self.data, with_bodies=False)
        return MethodIndex(outline.definitions.values() if outline else ())

    @functools.cached_property
    def _has_name(self) -> Callable[[str], bool]:
        return functools.cache(lambda name: f"{name}\0".encode() in self.data)

    def bodies(self, name: str) -> Iterator[_Body]:
        """Reading an index takes long, and most names are of other assemblies."""
        own = _OWN_NAME_OF_THE_TYPE.match(name)
        if own is None or not self._has_name(own[1]):
            return
        for method in self._index.find(name) if ":" in name else self._index.of_type(name):
            with contextlib.suppress(*MALFORMED):
                points = self.files.pdb.sequence_points(method.token)
                is_sound = all(0 <= each.document < len(self.files.names) for each in points)
                if is_sound and any(point.first_line for point in points):
                    yield _Body(self.files, points)


@attrs.frozen(slots=False)
class SideSource:
    collection: CollectionFile
    _bodies: dict[str, list[_Body]] = attrs.Factory(dict)

    @classmethod
    def of_both(cls, comparison: Comparison) -> Both[Self]:
        base, diff = (cls(side.collection) for side in comparison.sides)
        return Both(base, base if comparison.is_one_recording else diff)

    @property
    def exists(self) -> bool:
        return bool(self._assemblies)

    @functools.cached_property
    def _assemblies(self) -> list[_Assembly]:
        manifest = self.collection.manifest
        loaded = [each for each in (manifest and manifest.assemblies) or () if not each.in_runtime]
        return list(filter(None, map(self._with_source, loaded)))

    def _with_source(self, file: LoadedAssembly) -> _Assembly | None:
        data = read_file(file, [self.collection.path.parent])
        files = data and source_of(file, data, self.collection.path.parent)
        return _Assembly(data, files) if data and files else None

    def bodies(self, name: str) -> list[_Body]:
        """Of a method's name, which can fit several, or of all methods of a type."""
        if name not in self._bodies:
            self._bodies[name] = [body for each in self._assemblies for body in each.bodies(name)]
        return self._bodies[name]

    def of_method(self, name: str) -> Place | None:
        bodies = self.bodies(name)
        if len(bodies) != 1:
            return None
        return bodies[0].place(bodies[0].start.document, bodies[0].start.first_line)

    @functools.cached_property
    def of_instruction(self) -> Callable[[Sequence[IlPlace]], Place | None]:
        return functools.lru_cache(maxsize=1 << 14)(self._of_instruction)

    def _of_instruction(self, origin: Sequence[IlPlace]) -> Place | None:
        """In the innermost of these methods that has source."""
        statement = next(self._statements(origin), None)
        return statement and statement.place(0)

    def _of_call(self, origin: Sequence[IlPlace], callee: str) -> Place | None:
        statements = list(self._statements(origin))
        for statement in statements:
            positions = statement.body.statements_with.get(callee, set())
            for step in _NEIGHBOURS:
                if statement.position + step in positions:
                    return statement.place(step)
        for statement in statements:  # the JIT may not know where it inlined
            positions = statement.body.statements_with.get(callee, set())
            if len(positions) == 1:
                return statement.place(min(positions) - statement.position)
        return None

    def _statements(self, origin: Sequence[IlPlace]) -> Iterator[_Statement]:
        """The last is in the compiled method, and the others are inlined."""
        for depth, (method, il_offset) in enumerate(origin, 1):
            if len(bodies := self.bodies(method)) == 1:
                at = bisect.bisect(bodies[0].points, il_offset, key=lambda point: point.il_offset)
                yield _Statement(bodies[0], at - 1, method if depth < len(origin) else "")

    def of_listing(
        self, listing: str, origins: Sequence[Sequence[IlPlace]]
    ) -> Iterator[Place | None]:
        """The JIT does not mark where an inlinee ends, nor a statement that it has merged.

        A call shows by its name where it is, and that holds until the JIT's next mark.
        """
        if not self.exists:
            return
        lines, marked, corrected = listing.splitlines(), None, None
        for (index, _), origin in zip(instructions_of(listing), origins, strict=False):
            if origin != marked:
                marked, corrected = origin, None
            if callee := _CALLEE.match(lines[index]):
                corrected = self._of_call(origin, callee[1]) or corrected
            yield corrected or self.of_instruction(origin)


def with_source(change: Change, listed: Both[Compilation], sources: Both[SideSource]) -> Change:
    """It has its listings. A lambda can have another name in the diff, and its code knows which."""
    positions: dict[Place, int] = {}
    base, diff = (
        places_by_line(text, source.of_listing(text, compilation.origins), positions)
        for text, compilation, source in zip(change.listings, listed, sources, strict=True)
    )
    name = next((origin[-1].method for origin in listed.diff.origins if origin), change.name)
    start = sources.diff.of_method(name)
    change = attrs.evolve(change, places=list(positions), base_places=base, diff_places=diff)
    return attrs.evolve(change, file=start.file, line=start.line) if start else change


def with_place(cause: CauseTotal, sources: Both[SideSource]) -> CauseTotal:
    """It is in the diff's source."""
    place = None
    if cause.kind == "edit":
        bodies = sources.map(lambda side: side.bodies(cause.subject))
        place = _first_edit(bodies)
        base, diff = ([body.lines for body in side] for side in bodies)
        cause = attrs.evolve(cause, has_same_source=base == diff and any(diff))
    elif cause.kind != "jit":
        place = sources.diff.of_method(cause.subject) if "(" in cause.subject else None
        place = place or _declaration(cause.subject, sources.diff)
    return attrs.evolve(cause, file=place.file, line=place.line) if place else cause


def _first_edit(bodies: Both[list[_Body]]) -> Place | None:
    """A body can change with its text the same, as when a constant does."""
    before = [body.lines for body in bodies.base]
    edited = [body for body in bodies.diff if body.lines not in before]
    if not (edited or len(bodies.diff) == 1):
        return None
    body = (edited or bodies.diff)[0]
    lines = body.lines
    likeliest = max(before, key=lambda old: len({*old} & {*lines}), default=lines)
    steps = difflib.SequenceMatcher(None, likeliest, lines, autojunk=False).get_opcodes()
    changed = [
        range(start, max(start + 1, end)) for tag, _, _, start, end in steps if tag != "equal"
    ]
    places = [at for each in changed for at in each if at < len(lines)]
    code = (at for at in places if lines[at].strip("{}") and not lines[at].startswith("//"))
    return body.place(
        body.start.document, body.start.first_line + next(code, min(places, default=0))
    )


def _declaration(subject: str, source: SideSource) -> Place | None:
    """A PDB knows only of code. So this searches the files that have the type's methods."""
    owner, _, member = subject.partition(":")
    own = _OWN_NAME_OF_THE_TYPE.match(owner)
    if own is None:
        return None
    declared = (
        rf"\b(?:class|struct|interface|record|enum|type)\s+{re.escape(own[1].partition('`')[0])}\b"
    )
    if member and "(" not in member:
        declared = rf"[\w>\]?]\s+{re.escape(member)}\s*[=;]"
    documents = {(id(body.files), body.start.document): body for body in source.bodies(owner)}
    for body in documents.values():
        for number, line in enumerate(body.files.lines(body.start.document), 1):
            if re.search(declared, line.partition("//")[0]):
                return body.place(body.start.document, number)
    return None
