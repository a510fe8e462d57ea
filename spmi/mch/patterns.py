"""Patterns for names such as `Space.Class`1[int]:Method(int)`, as DOTNET_JitDisasm takes them."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

from spmi.mch import tags
from spmi.mch.source_names import source_names

_NAME = re.compile(r"([^:\[]*)(\[[^:]*)?:([^\[(]*)(\[.*\](?=\())?(.*)", re.DOTALL)
# What follows the method's own name, if the pattern has more of that than wildcards.
_SIGNATURE = re.compile(r"((?:[^:]*:)?[*?]*[^:(\[*?][^:(\[]*)(?:\[[^:(]*\]|(?:\[[^:(]*)?\([^:]*)")
_NAMES_SUGGESTED = 5
_Compiled = tuple[re.Pattern[str], re.Pattern[str]]  # for the assembly, and for the name


class Patterns:
    """They match in any letter case. Only * and ? are special, since names are full of brackets.

    A pattern may start with `Assembly!`. It may leave out the class, the signature, and the type
    arguments of the class or of the method. Spaces separate patterns, and a few names have some.
    What matches a method also matches its state machine, lambdas and local functions.
    """

    def __init__(self, globs: Sequence[str]) -> None:
        words = dict.fromkeys([*globs, *(word for glob in globs for word in glob.split())])
        self._parts = [("*", word) for word in words]
        self._parts += [word.partition("!")[::2] for word in words if "!" in word]
        self._compiled = [
            (_compile(_translate(assembly)), _compile_for_names(name))
            for assembly, name in self._parts
        ]
        self._for_sources = [
            (_compile(_translate(assembly)), _compile_for_names(_without_signature(name)))
            for assembly, name in self._parts
        ]
        self._may_skip_arguments = any(":" in word or "(" in word for word in words)

    @property
    def tags(self) -> set[int]:
        return {tags.of_glob(name) for _, name in self._parts}

    def match(self, name: str, assembly: str | None = None) -> bool:
        """Upstream's tools name no assembly, and then any will do."""
        return self._match(self._compiled, name, assembly) or any(
            self._match(self._for_sources, source, assembly) for source in source_names(name)
        )

    def _match(self, compiled: Sequence[_Compiled], name: str, assembly: str | None) -> bool:
        spellings = [name]
        if self._may_skip_arguments and "[" in name:
            spellings += _without_type_arguments(name)
        return any(
            for_name.fullmatch(spelling) and (assembly is None or for_assembly.fullmatch(assembly))
            for for_assembly, for_name in compiled
            for spelling in spellings
        )

    def nearest(self, names: Iterable[str]) -> list[str]:
        """Patterns for those of `names` that look most like what was asked for."""
        wanted = self._parts[-1][1].replace("*", "").partition("(")[0].lower()
        by_likeness: dict[str, str] = {}
        with_sources = (each for name in names for each in (*source_names(name), name))
        for parts in filter(None, map(_NAME.fullmatch, with_sources)):
            whole = f"{parts[1]}:{parts[3]}"
            likenesses = [parts[3], parts[1].rpartition(".")[2], whole.replace(":", ".")]
            if ":" in wanted:
                likenesses = [whole, f"{likenesses[1]}:{parts[3]}"]
            for likeness in likenesses:
                by_likeness.setdefault(likeness.lower(), whole)
        close = difflib.get_close_matches(wanted, by_likeness, _NAMES_SUGGESTED)
        return list(dict.fromkeys(by_likeness[likeness] for likeness in close))


def _without_type_arguments(name: str) -> Iterator[str]:
    if parts := _NAME.fullmatch(name):
        owner, of_owner, method, of_method, signature = parts.groups("")
        yield f"{owner}:{method}{of_method}{signature}"
        yield f"{owner}{of_owner}:{method}{signature}"
        yield f"{owner}:{method}{signature}"


def _without_signature(glob: str) -> str:
    found = _SIGNATURE.fullmatch(glob)
    return found[1] if found else glob


def _translate(glob: str) -> str:
    pieces = [".".join(map(re.escape, piece.split("?"))) for piece in glob.split("*")]
    if len(pieces) == 1:
        return pieces[0]
    # Atomic groups keep a pattern with many stars from taking exponential time.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])
    return f"{pieces[0]}{middle}.*{pieces[-1]}"


def _compile_for_names(glob: str) -> re.Pattern[str]:
    return _compile(rf"(?:[^:]*:)?(?:{_translate(glob)})(?:\[[^:]*|\(.*)?")


def _compile(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE | re.DOTALL)
