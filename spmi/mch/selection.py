"""Choosing contexts: by number, as upstream's tools do, or by a method's name."""

import fnmatch
import functools
import itertools
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from spmi.mch import tags
from spmi.mch.collection import CollectionFile
from spmi.mch.index import index_path, read_tags
from spmi.mch.names import own_name
from spmi.mch.patterns import Patterns
from spmi.mch.source_names import BODIES, FINALLY_BLOCK, methods_named_in
from spmi.support.errors import InputError, SpmiError, UsageError
from spmi.support.userfiles import read_text

_GROUPED_DIGITS = re.compile(r"\b[1-9][0-9]{0,2},0[0-9]{2}\b")
_RANGE = re.compile(r"#?([0-9]{1,18})(?:-([0-9]{1,18}))?")


def parse_numbers(text: str, collection: CollectionFile) -> list[int]:
    """`5,10-99`, or the name of an .mcl file that lists numbers."""
    error: type[SpmiError] = UsageError
    where = "-compile"
    if text.lower().endswith(".mcl"):
        error, where = InputError, text
        text = read_text(Path(text))
    elif grouped := _GROUPED_DIGITS.search(text):
        raise UsageError(
            f"-compile: {grouped[0]!r} looks like one number, and a comma separates two",
            "Write a number with no comma, and no leading zero.",
        )
    ranges = []
    for item in text.replace(",", " ").split():
        match = _RANGE.fullmatch(item)
        if match is None or not 0 < int(match[1]) <= int(match[2] or match[1]):
            raise error(
                f"{where}: {item[:40]!r} is not a context number or a rising range",
                "Contexts count from 1. Write them like 5,10-99, or name an .mcl file.",
            )
        ranges.append((int(match[1]), int(match[2] or match[1])))
    if not ranges:
        raise error(f"{where} lists no context", "Write them like 5,10-99.")
    numbers: list[int] = []
    for first, last in sorted(ranges):
        if last > len(collection):
            raise InputError(
                f"{collection.path} has no context {last}",
                f"Its contexts are numbered 1 to {len(collection)}.",
            )
        highest = numbers[-1] if numbers else 0
        numbers += range(max(first, highest + 1), last + 1)
    return numbers


def find_methods(
    collection: CollectionFile, numbers: Sequence[int], globs: Sequence[str]
) -> list[int]:
    """Those of `numbers` whose name matches."""
    patterns = Patterns(globs)

    def among(some: Sequence[int]) -> list[int]:
        infos = collection.describe(some)
        return [info.number for info in infos if patterns.match(info.name or "", info.assembly)]

    wanted = patterns.tags
    if collection.is_indexed and collection.flavor.has_names and tags.NONE not in wanted:
        possible = _possible(collection, numbers, wanted)
        # An index has no checksum, so it never gets to say that a method is absent.
        if found := among(possible):
            return found
    return among(numbers)


def _possible(collection: CollectionFile, numbers: Sequence[int], wanted: set[int]) -> list[int]:
    """Those whose tag is that of a wanted method, or of one that may hold part of its source."""
    column = read_tags(index_path(collection.path))
    if column is None or len(column) != len(collection):
        return []
    if numbers != collection.numbers:
        column = array("I", (column[number - 1] for number in numbers))
    possible = {tags.NONE, *wanted, *map(tags.of_own_name, BODIES)}
    # A lambda's tag is not derived from its method's, so this looks up the name behind each tag.
    # Two names can share one, so it does that at the first context and at the last.
    first = dict(zip(reversed(column), reversed(numbers), strict=True))
    last = dict(zip(column, numbers, strict=True))
    for own in set(_generated_names(collection, sorted({*first.values(), *last.values()}))):
        named = map(tags.of_own_name, methods_named_in(own))
        if own.startswith(FINALLY_BLOCK) or not wanted.isdisjoint(named):
            possible.add(tags.of_own_name(own))
    return list(itertools.compress(numbers, map(possible.__contains__, column)))


def _generated_names(collection: CollectionFile, numbers: Sequence[int]) -> Iterator[str]:
    """Own names. This passes over a plain name unparsed, and over a damaged context."""
    for number, context_format, front in collection.fronts(numbers):
        if front and (b":<" in front or b"@" in front):
            yield own_name(context_format.describe(front, number).name or "").partition("[")[0]


def find_kinds(
    collection: CollectionFile,
    numbers: Sequence[int],
    tiers: Sequence[str],
    assemblies: Sequence[str],
) -> list[int]:
    """Those of `numbers` at one of `tiers` and in one of `assemblies`. An empty list takes all."""
    globs = [glob.lower().removesuffix(".dll") for glob in assemblies]

    @functools.cache
    def is_wanted(tier: str | None, assembly: str | None) -> bool:
        if (tiers and tier is None) or (globs and assembly is None):
            raise UsageError(
                f"{collection.path} does not say which tier or assembly a context has",
                "Choose with -method.",
            )
        is_named = any(fnmatch.fnmatchcase((assembly or "").lower(), glob) for glob in globs)
        return (not tiers or tier in tiers) and (not globs or is_named)

    infos = collection.describe(numbers)
    return [info.number for info in infos if is_wanted(info.tier, info.assembly)]
