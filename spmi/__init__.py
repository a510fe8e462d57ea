"""Record the .NET JIT's compilations, and replay them to see what a JIT change does.

Only the names in `__all__` are public. Every module below this one is internal.
"""

import importlib
import sys
import types
from typing import TYPE_CHECKING

from spmi.support.errors import SpmiError

__all__ = [
    "Collection",
    "Diffs",
    "Method",
    "Replayed",
    "SpmiError",
    "__version__",
    "asmdiffs",
    "compare",
    "open_collection",
    "record",
    "replay",
]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from spmi.api import (
        Collection,
        Diffs,
        Method,
        Replayed,
        asmdiffs,
        compare,
        open_collection,
        record,
        replay,
    )
else:

    class _Package(types.ModuleType):
        def __getattr__(self, name: str) -> object:
            """The API is imported on first use, as every command passes through this module."""
            if name not in __all__:
                raise AttributeError(f"module 'spmi' has no attribute {name!r}")
            return getattr(importlib.import_module("spmi.api"), name)

        def __setattr__(self, name: str, value: object) -> None:
            """Importing compare/ or replay/ would hide the function of that name."""
            if not (name in __all__ and isinstance(value, types.ModuleType)):
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package
