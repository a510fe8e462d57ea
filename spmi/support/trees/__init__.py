"""All the processes that the guard's command starts. These use the standard library alone."""

import sys

if sys.platform == "win32":
    from .windows import Tree
else:
    from .posix import Tree

__all__ = ["Tree"]
