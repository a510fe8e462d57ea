"""Record the .NET JIT's compilations, and replay them to see what a JIT change does.

Only the names in `__all__` are public. Every module below this one is internal.
"""

from spmi.errors import SpmiError

__all__ = ["SpmiError", "__version__"]
__version__ = "0.1.0"
