"""cattrs, made strict. By itself it takes "7" for a number, and a text for a list of letters."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_origin

import attrs
import cattrs
from cattrs.cols import homogenous_tuple_structure_factory, list_structure_factory
from cattrs.gen import make_dict_structure_fn

Record = TypeVar("Record")
_Hook = Callable[[Any, Any], Any]

# A whole number stays one where a float is declared, or the id of a plan would change.
_TAKES: dict[type, set[type]] = {bool: {bool}, int: {int}, float: {int, float}, str: {str}}


def structure(kind: type[Record], data: object) -> Record:
    try:
        return _CONVERTER.structure(data, kind)
    except cattrs.BaseValidationError as error:
        problem, _, path = cattrs.transform_error(error, "", _problem)[0].partition(" @ ")
        raise ValueError(f"`{path.removeprefix('.')}` {problem}") from None


def _problem(error: BaseException, _: type | None) -> str:
    return "is missing" if isinstance(error, KeyError) else "has a value of the wrong kind"


def _scalar(value: object, kind: type) -> object:
    if type(value) not in _TAKES[kind]:
        raise TypeError
    return value


def _is_of(*origins: type) -> Callable[[object], bool]:
    return lambda kind: get_origin(kind) in origins


def _only_from(container: type, hook: _Hook) -> _Hook:
    def checked(value: object, kind: object) -> object:
        if not isinstance(value, container):
            raise TypeError
        return hook(value, kind)

    return checked


# Details for records alone: they name the field, and a long list stops at its first wrong item.
_CONVERTER = cattrs.Converter(detailed_validation=False)
for _kind in _TAKES:
    _CONVERTER.register_structure_hook(_kind, _scalar)


@_CONVERTER.register_structure_hook_factory(_is_of(list))
def _list(kind: Any) -> _Hook:
    return _only_from(list, list_structure_factory(kind, _CONVERTER))


@_CONVERTER.register_structure_hook_factory(_is_of(Sequence, tuple))
def _sequence(kind: Any) -> _Hook:
    return _only_from(list, homogenous_tuple_structure_factory(kind, _CONVERTER))


@_CONVERTER.register_structure_hook_factory(attrs.has)
def _record(kind: Any) -> _Hook:
    hook = make_dict_structure_fn(kind, _CONVERTER, _cattrs_detailed_validation=True)
    return _only_from(dict, hook)
