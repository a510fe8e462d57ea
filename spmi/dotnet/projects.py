"""Which .NET a project is for. That decides the SDK, so it is read before MSBuild can be asked."""

import re
from pathlib import Path

from spmi.dotnet.releases import RELEASES, series_of
from spmi.support.userfiles import read_text

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_TARGETS = re.compile(r"<TargetFrameworks?\b[^>]*>([^<]*)")
_SDK_VERSION = re.compile(r'"sdk"\s*:[^}]*"version"\s*:\s*"(\d[^"]*)"')


def target_series(project: Path) -> list[str]:
    """Those that spmi can fetch, the newest first. It does not follow properties or imports."""
    for file in (project, _nearest(project, "Directory.Build.props")):
        text = _COMMENT.sub("", read_text(file)) if file else ""
        if targets := _TARGETS.findall(text):
            named = re.findall(r"\bnet(\d+\.\d+)", ";".join(targets))
            return [series for series in RELEASES if series in named]
    return []


def pinned_sdk_series(project: Path) -> str | None:
    file = _nearest(project, "global.json")
    pin = _SDK_VERSION.search(read_text(file)) if file else None
    return series_of(pin[1]) if pin else None


def _nearest(project: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (folder / name for folder in project.parents)), None)
