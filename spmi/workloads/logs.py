"""The log folder of a run: what its payloads printed, and the contexts that it set aside."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from spmi.support.locations import Cache, file_name
from spmi.support.outputs import Outputs, output_folder

DROPPED = "dropped"
_LABEL = "[0-9][0-9][0-9][0-9]*-*"
_PATTERNS = (f"{_LABEL}.std???.*", f"{_LABEL}.unfinished.*.mc", "*.host-[0-9]*.log")


@contextlib.contextmanager
def log_folder(
    cache: Cache, named: Path | None, name: str, *, overwrite: bool = False
) -> Iterator[Outputs]:
    """Unless the user has named one, it is a new one in the cache, called after `name`."""
    folder = named or cache.new_folder("logs", name)
    folder.mkdir(parents=True, exist_ok=True)
    with output_folder(folder, "collect", overwrite=overwrite) as logs:
        for place in (logs.folder, *logs.folder.glob("partition-[0-9]*")):
            logs.check(path for pattern in _PATTERNS for path in place.glob(pattern))
        logs.numbered(DROPPED).check()
        yield logs


def log_label(number: int, name: str) -> str:
    return f"{number + 1:04}-{file_name(name)}"


def log_files(folder: Path, number: int, name: str) -> tuple[Path, Path]:
    """A payload's stdout and stderr."""
    label = log_label(number, name)
    return folder / f"{label}.stdout.log", folder / f"{label}.stderr.log"


def load_logs(stdout: Path, stderr: Path) -> tuple[Path, Path]:
    """Those of the load of the server that has these."""
    return stdout.with_suffix(".load.log"), stderr.with_suffix(".load.log")


def start_log(logs: Outputs, path: Path) -> Path:
    """A program appends to its log, so that of an earlier run must go."""
    logs.reserve(path).unlink(missing_ok=True)
    return path
