"""All the processes that the guard's command starts. These use the standard library alone."""

import sys

if sys.platform == "win32":
    from .windows import WindowsTree as Tree
else:
    from .posix import PosixTree as Tree

__all__ = ["Tree"]
