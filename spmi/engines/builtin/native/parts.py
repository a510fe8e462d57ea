"""The names of what a build makes."""

from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).parent
UNAVAILABLE = "unavailable.txt"
USUAL_TABLE = "net10"  # every install builds its parts


class Parts(NamedTuple):
    loader: str
    shim: str
    replayer: str


PARTS = {
    "linux": Parts("libspmi-preload.so", "libspmi-shim.so", "spmi-replay"),
    "windows": Parts("spmi-loader.dll", "spmi-shim.dll", "spmi-replay.exe"),
}
