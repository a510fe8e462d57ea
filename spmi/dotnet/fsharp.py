"""fsc ignores PathMap for the file that an incomplete match names in its exception."""

import os
import re
from pathlib import Path


def make_paths_relative(assembly: Path, copy: Path, root: Path) -> None:
    """Shortens, in place, the string literals that name an F# source below `copy`."""
    image = assembly.read_bytes()
    # A literal is its size, its text and a flag byte (ECMA-335 II.24.2.4).
    starts = rb"(?s)([\x80-\xbf].|[\x00-\x7f])" + re.escape(str(copy).encode("utf-16-le"))
    for match in re.finditer(starts, image):
        end = match.end(1) + (int.from_bytes(match[1], "big") & 0x3FFF) - 1
        source = image[match.end(1) : end].decode("utf-16-le", "replace")
        if end >= len(image) or not source.endswith((".fs", ".fsx")):
            continue
        relative = Path(os.path.relpath(source, root)).as_posix()
        # Not as PathMap spells it: a replay cannot tell two literals with one text apart.
        literal = _literal(f"./{relative}" if relative.startswith("../") else relative)
        room = end + 1 - match.start()
        if len(literal) <= room:
            with assembly.open("r+b") as file:
                file.seek(match.start())
                file.write(literal.ljust(room, b"\0"))


def _literal(text: str) -> bytes:
    data = text.encode("utf-16-le") + b"\1"
    size = len(data)
    return (bytes([size]) if size < 0x80 else (0x8000 | size).to_bytes(2, "big")) + data
