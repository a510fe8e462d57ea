"""Before .NET 10, the JIT has other names for some types and helpers. spmi uses .NET 10's."""

import functools
import re

from spmi.listing.helpers import purpose

_HEADER = re.compile(r"; Emitting .*")
_OLD_SYSTEM = re.compile(r" - \w+\s*$")  # later, "on Unix"
_OLD_TYPES = {
    "bool": "ubyte",
    "byte": "ubyte",
    "sbyte": "byte",
    "char": "ushort",
    "nint": "long",
    "nuint": "ulong",
    "ptr": "ulong",
}
_TYPE = re.compile(r"(?<=[\[(,])[a-z]+(?=[\[\]),])")
_RENAMED_HELPER = re.compile(r"CORINFO_HELP_(GET\w*STATIC_BASE|CLASSINIT|INITCLASS|NEWARR_1)")


def has_old_spelling(listing: str) -> bool:
    header = _HEADER.search(listing)
    return header is not None and _OLD_SYSTEM.search(header[0]) is not None


@functools.lru_cache(maxsize=1 << 14)
def common_spelling(name: str, *, is_old: bool) -> str:
    """What all versions agree in. An old listing cannot tell `char` from `ushort`, nor can this."""
    if _RENAMED_HELPER.match(name):
        return purpose(name) or name
    types = {"bool": "ubyte"} if is_old else _OLD_TYPES  # .NET 8 has bool, and .NET 9 does not
    return _TYPE.sub(lambda found: types.get(found[0], found[0]), name)
