"""The releases of .NET that spmi fetches unless told otherwise, and is tested with."""

import sys
from typing import NamedTuple


class Release(NamedTuple):
    runtime: str
    sdk: str  # which comes with that runtime


DEFAULT_SERIES = "10.0"

# The newest first. conda-forge has no later .NET 10 for Windows.
RELEASES = {
    "10.0": Release("10.0.12", "10.0.401"),
    "9.0": Release("9.0.4", "9.0.203"),
    "8.0": Release("8.0.15", "8.0.408"),
}
if sys.platform == "win32":
    RELEASES["10.0"] = Release("10.0.0", "10.0.100")


def series_of(version: str) -> str:
    """Such as "8.0", for "8" or "8.0.15"."""
    return ".".join([*version.partition("-")[0].split("."), "0"][:2])


def is_too_new(series: str) -> bool:
    """Whether it came after all that spmi knows. An older program can be rolled forward."""
    major = series.partition(".")[0]
    return major.isdecimal() and int(major) > max(map(float, RELEASES))
