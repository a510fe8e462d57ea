"""How a JIT's C++ was built, which its file states."""

import re
from pathlib import Path
from typing import NamedTuple

_STATEMENT = re.compile(rb"RyuJIT built by ([ -~]+?) targeting [ -~]+")


class JitBuild(NamedTuple):
    compiler: str | None  # older JITs do not say
    has_native_pgo: bool


def build_of(jit: Path) -> JitBuild:
    found = _STATEMENT.search(jit.read_bytes())
    if found is None:
        return JitBuild(None, False)
    return JitBuild(found[1].decode(), b"(with native PGO)" in found[0])
