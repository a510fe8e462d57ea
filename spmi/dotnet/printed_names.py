"""Definitions by the names that the JIT prints, such as Space.List`1[int]:Add[long](int,byref)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spmi.dotnet.outline import Definition, Outline
from spmi.dotnet.symbols import END, MAYBE_ENUM, TYPE_ARGUMENT, TYPE_VARIABLE, type_name
from spmi.mch.names import unnumbered

_VARIABLE = re.compile(f"{TYPE_VARIABLE}(!!?)([0-9]+){END}")
_MARKS = re.compile(f"({TYPE_VARIABLE}![!0-9]+{END}|{MAYBE_ENUM}|{TYPE_ARGUMENT}|{END})")
_INTEGER = "s?byte|u?short|u?int|u?long|char|bool"
_SHARED = r"System\.__Canon"  # stands for any class in shared generic code
_PUNCTUATION = re.compile(r"[][(),]")
_END_OF_A_NAME = re.compile(r"[\[(:]|$")


class _Call(NamedTuple):
    """What a name has beside the type's and the method's own."""

    type_arguments: Sequence[str]
    method_arguments: Sequence[str]
    parameters: Sequence[str]
    is_whole: bool


def printed_name(outline: Outline, method: Definition) -> str:
    """With no type arguments. An enum of another assembly keeps its name."""
    names = {"!": outline.definitions[method.owner].type_parameters, "!!": method.type_parameters}

    def variable(found: re.Match[str]) -> str:
        known, number = names[found[1]], int(found[2])
        return known[number] if number < len(known) else found[1] + found[2]

    parameters = _MARKS.sub("", _VARIABLE.sub(variable, ",".join(method.signature.parameters)))
    return f"{type_name(method.owner)}:{method.name}({parameters})"


class MethodIndex:
    """A name may have the compiler's numbers, or none."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._methods: dict[str, dict[str, list[Definition]]] = {}
        for each in definitions:
            if each.kind == "method":
                owner = type_name(each.owner)
                for key in {owner, unnumbered(owner)}:
                    methods = self._methods.setdefault(key, defaultdict(list))
                    for name in {each.name, unnumbered(each.name)}:
                        methods[name].append(each)

    def of_type(self, name: str) -> list[Definition]:
        methods = self._methods.get(name.partition("[")[0], {})
        return list({each.symbol: each for group in methods.values() for each in group}.values())

    def find(self, name: str) -> list[Definition]:
        """Several, where the name does not tell overloads apart. Any text may follow it."""
        for owner, rest in _splits(name):
            if methods := self._methods.get(owner):
                type_arguments, rest, _ = _listed(rest, "[")
                for own, tail in _splits(rest[1:]):
                    if own in methods:
                        method_arguments, tail, _ = _listed(tail, "[")
                        parameters, _, is_whole = _listed(tail, "(")
                        call = _Call(type_arguments, method_arguments, parameters, is_whole)
                        return _overloads(methods[own], call)
        return []


def _splits(text: str) -> Iterator[tuple[str, str]]:
    """A generated name can hold the signs that otherwise end one."""
    return ((text[: end.start()], text[end.start() :]) for end in _END_OF_A_NAME.finditer(text))


def _listed(text: str, opening: str) -> tuple[list[str], str, bool]:
    """The whole items of the list that `text` starts with, what follows it, and whether it ends."""
    if not text.startswith(opening):
        return [], text, False
    items, start, depth = [], 1, 0
    for sign in _PUNCTUATION.finditer(text):
        depth += (sign[0] in "[(") - (sign[0] in "])")
        if depth == 0 or (depth == 1 and sign[0] == ","):
            items.append(text[start : sign.start()])
            start = sign.end()
        if depth == 0:
            return list(filter(None, items)), text[start:], True
    return items, "", False


def _overloads(methods: Sequence[Definition], call: _Call) -> list[Definition]:
    """The closest. The recorder leaves out parameters whose types it must not load."""
    given, arity = len(call.parameters), len(call.method_arguments)
    methods = [each for each in methods if each.signature.arity == arity] or methods
    longer = [each for each in methods if len(each.signature.parameters) > given]
    whole = [each for each in methods if len(each.signature.parameters) == given]
    for candidates in (whole, longer) if call.is_whole else (whole + longer,):
        for leeway in range(3):
            if fitting := [each for each in candidates if _fits(each, call, leeway)]:
                return fitting
    return whole  # the runtime passes some of its own structs as integers


def _fits(method: Definition, call: _Call, leeway: int) -> bool:
    """With a leeway of 1, a struct may be an enum and code shared. With 2, a variable is free."""

    def pattern(part: str) -> str:
        if variable := _VARIABLE.fullmatch(part):
            known = call.type_arguments if variable[1] == "!" else call.method_arguments
            number = int(variable[2])
            is_bound = leeway < 2 and number < len(known)
            return re.escape(unnumbered(known[number])) if is_bound else ".+"
        if part in (MAYBE_ENUM, TYPE_ARGUMENT):
            other = _INTEGER if part == MAYBE_ENUM else _SHARED
            return f"(?:{other}|" if leeway else "(?:"
        return ")" if part == END else re.escape(unnumbered(part))

    return all(
        re.fullmatch("".join(map(pattern, _MARKS.split(declared))), unnumbered(given))
        for declared, given in zip(method.signature.parameters, call.parameters, strict=False)
    )
