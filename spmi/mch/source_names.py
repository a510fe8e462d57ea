"""Methods as their source names them, also a state machine, a lambda or a local function."""

import re
from collections.abc import Iterator

from spmi.mch.names import without_namespaces

# The members that hold source in a class which is named after its method. C# also has the next.
BODIES = ("MoveNext", "GenerateNext", "Invoke", "Close")
FINALLY_BLOCK = "<>m__Finally"

_SIGNS_OF_ONE = re.compile(r"[<@$]")
_NAME = re.compile(r"([^:\[]*)(?:\[([^:]*)\])?:([^\[(]*)")
_GENERATED_CLASS = re.compile(r"\+(?:<|VB\$|_Closure\$|[^+]*@)")
_ARGUMENTS = re.compile(r"\[[^\[\]]*\]")
_ACCESSOR = re.compile(r"^get_")
_CONSTRUCTORS = {".ctor": "constructor", ".cctor": "static constructor"}
_STATE_MACHINE = re.compile(r">d(?:__\d*)?(?:`\d+)?$")
_ARITY = re.compile(r"`(\d+)")
_GENERATED = re.compile(
    r"""
      <(?P<outer>.+)> (?: b__\w+ | g__(?P<local>[^|]+)\|\w+ | d(?:__\d+)? | \$ )  # C#
    | VB\$StateMachine_\d+_(?P<basic>.+)
    | (?P<binding>.+)@\d+[-\dDT]*                                                # F#
    """,
    re.VERBOSE,
)


def source_names(name: str) -> list[str]:
    """Each is `Class:Method` as in the source. Nothing tells the signature."""
    parts = _NAME.match(name) if _SIGNS_OF_ONE.search(name) else None
    if parts is None:
        return []
    owner, arguments, own = parts.groups("")
    holder = own
    if own in BODIES or own.startswith(FINALLY_BLOCK):
        holder = _ARITY.sub("", owner.rpartition("+")[2])
    owner = _GENERATED_CLASS.split(owner)[0]
    # A nested class has the type arguments of the outer ones, and then its own.
    if arity := sum(map(int, _ARITY.findall(owner))):
        owner += f"[{_first_arguments(arguments, arity)}]"
    return [f"{owner}:{method}" for method in methods_named_in(holder)]


def short_name(name: str) -> str:
    """As one speaks of it: `List<T>.Add` is List.Add, and a lambda is one in its method."""
    if ":" not in name:
        return _short_type(name)
    owner, _, own = _without_arguments(name).partition(":")
    whole, own = f"{owner}:{own}", own.partition("(")[0]
    if _STATE_MACHINE.search(owner):
        whole, own = f"{owner}:MoveNext", "MoveNext"  # its other methods only serve that one
    if written := source_names(whole):
        members = [each.partition(":")[2] for each in written[:-1]]
        local = [each for each in reversed(members) if not _GENERATED.fullmatch(each)]
        method = ".".join([short_name(written[-1]), *local])
        if ">b__" in whole:
            method = f"a lambda in {method}"
        return f"the state machine of {method}" if own == "MoveNext" else method
    if own in _CONSTRUCTORS:
        return f"the {_CONSTRUCTORS[own]} of {_short_type(owner)}"
    return f"{_short_type(owner)}.{_ACCESSOR.sub('', own)}"


def without_generics(text: str) -> str:
    """For all names in it."""
    return _ARITY.sub("", _without_arguments(text))


def _short_type(name: str) -> str:
    return without_namespaces(without_generics(name)).replace("+", ".")


def _without_arguments(name: str) -> str:
    removed = 1
    while removed:
        name, removed = _ARGUMENTS.subn("", name)
    return name


def methods_named_in(generated: str) -> Iterator[str]:
    """`<<Load>g__Parse|0_0>d` is the state machine of Parse, a local function of Load."""
    while found := _GENERATED.fullmatch(generated):
        if found["local"]:
            yield found["local"]
        generated = found["outer"] or found["basic"] or found["binding"]
        # A class's name has hyphens for the dots of an explicit implementation.
        yield generated.replace("-", ".")


def _first_arguments(arguments: str, count: int) -> str:
    depth = 0
    for at, character in enumerate(arguments):
        depth += (character == "[") - (character == "]")
        count -= character == "," and not depth
        if not count:
            return arguments[:at]
    return arguments
