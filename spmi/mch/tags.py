"""A 24-bit tag of a method's own name. With these in the index, finding it reads few headers.

A tag only rules contexts out, so a name or a pattern of an unusual form gets none.
"""

import re
import zlib

NONE = 0

# The class; the method, in ASCII; its instantiation or signature.
_NAME = re.compile(rb"[^:(]*:([^:(\[\x80-\xff]*)(?:[(\[][^:]*)?")
_GLOB = re.compile(rb"[^:]*:([^:(\[*?\x80-\xff]*)(?:[(\[][^:]*)?|([^:(\[*?\x80-\xff]*)")


def of_name(name: bytes) -> int:
    return _tag(_NAME.fullmatch(name))


def of_own_name(own: str) -> int:
    return of_name(f":{own}".encode(errors="surrogatepass"))


def of_glob(glob: str) -> int:
    """The tag of every tagged name that `glob` matches, if they must all have the same."""
    return _tag(_GLOB.fullmatch(glob.encode(errors="surrogatepass")))


def _tag(match: re.Match[bytes] | None) -> int:
    return zlib.crc32(match[match.lastindex or 0].lower()) >> 8 if match else NONE
