"""Which .NET a project is for. That decides the SDK, so it is read before MSBuild can be asked."""

import re
from pathlib import Path

from spmi.dotnet.releases import RELEASES, series_of
from spmi.support.userfiles import read_text

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_TARGETS = re.compile(r"<TargetFrameworks?\b[^>]*>([^<]*)")
_SDK_VERSION = re.compile(r'"sdk"\s*:[^}]*"version"\s*:\s*"(\d[^"]*)"')


def target_frameworks(project: Path) -> list[str]:
    """Such as net8.0-windows. It does not follow properties or imports."""
    for file in (project, _nearest(project.parent, "Directory.Build.props")):
        text = _COMMENT.sub("", read_text(file)) if file else ""
        if targets := _TARGETS.findall(text):
            return list(dict.fromkeys(re.findall(r"\bnet[\w.-]+", ";".join(targets))))
    return []


def series_of_framework(framework: str) -> str:
    return framework.removeprefix("net").partition("-")[0]


def target_series(project: Path) -> list[str]:
    """Those that spmi can fetch, the newest first."""
    named = set(map(series_of_framework, target_frameworks(project)))
    return [series for series in RELEASES if series in named]


def global_json(folder: Path) -> str:
    """The text of the one that applies there. It may have comments, and so is not parsed."""
    file = _nearest(folder, "global.json")
    return read_text(file) if file else ""


def pinned_sdk_series(folder: Path) -> str | None:
    pin = _SDK_VERSION.search(global_json(folder))
    return series_of(pin[1]) if pin else None


def _nearest(folder: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (each / name for each in (folder, *folder.parents))), None)
