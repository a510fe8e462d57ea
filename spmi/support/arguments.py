"""Refuses an argument of the API that its annotation does not allow, before it is misread."""

import inspect
import re
import reprlib
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args, get_origin

from spmi.support.errors import UsageError


def check_types(function: Callable[..., object], arguments: Mapping[str, Any]) -> None:
    for name, parameter in inspect.signature(function).parameters.items():
        kind = parameter.annotation
        if kind is parameter.empty:
            continue
        is_starred = parameter.kind is parameter.VAR_POSITIONAL
        for value in arguments[name] if is_starred else [arguments[name]]:
            if not _fits(value, kind):
                raise UsageError(
                    f"`{name}` takes {_spelt(kind)}, not {reprlib.repr(value)}",
                    f"help(spmi.{function.__qualname__}) lists the types.",
                )


def _fits(value: object, kind: Any) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        return any(_fits(value, choice) for choice in inner)
    if origin is Sequence:  # to Python, a str is one too
        return isinstance(value, list | tuple) and all(_fits(item, inner[0]) for item in value)
    if origin is Mapping:
        return isinstance(value, Mapping) and all(
            _fits(key, inner[0]) and _fits(item, inner[1]) for key, item in value.items()
        )
    if isinstance(value, bool):  # to Python, it is a number too
        return kind is bool
    return isinstance(value, int | float if kind is float else origin or kind)


def _spelt(kind: Any) -> str:
    text = re.sub(r"(\w+\.)+", "", inspect.formatannotation(kind))
    return text.replace("Sequence", "list").replace("Mapping", "dict")
