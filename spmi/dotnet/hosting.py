"""Gives a program a .NET that it starts on: with ASP.NET if it needs that, and rolled forward."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.frameworks import Framework, required_frameworks
from spmi.dotnet.installation import FRAMEWORK, Runtime, version_order, versions_in
from spmi.dotnet.releases import DEFAULT_SERIES
from spmi.support.console import log
from spmi.support.errors import InputError, UnavailableError
from spmi.support.links import link_folder

ASPNET = "Microsoft.AspNetCore.App"
# It runs on every later patch release. conda-forge has the first one of the other series.
_OLDEST_ASPNET = {"9.0": "9.0.3"}
_LINKED = "dotnet-"  # how the name of a root that is made of links starts


@attrs.frozen
class Hosting:
    runtime: Runtime
    rolls_forward: bool = False


def hosting(finder: Finder, runtime: Runtime, assembly: Path, scratch: Path) -> Hosting:
    """`runtime` itself where that will do. Otherwise links in `scratch`, as it is not ours."""
    config = assembly.with_suffix(".runtimeconfig.json")
    try:
        needed = required_frameworks(config)
    except InputError:  # .NET's host says best what is wrong with it
        return Hosting(runtime)
    older = [each.version for each in needed if _is_older(each, runtime)]
    folders = {runtime.framework}
    if any(each.name == ASPNET for each in needed):
        folders.add(aspnet_folder(finder, runtime))
    if not older and all(folder.is_relative_to(runtime.root) for folder in folders):
        return Hosting(runtime)
    if older:
        log.info("%s is for .NET %s, and runs on %s", assembly.name, older[0], runtime.version)
    return Hosting(_linked(runtime, folders, scratch), rolls_forward=bool(older))


def linked_runtimes(scratch: Path) -> list[Path]:
    """The roots that `hosting` has made there."""
    return list(scratch.glob(f"{_LINKED}*"))


def aspnet_folder(finder: Finder, runtime: Runtime) -> Path:
    """The newest ASP.NET that runs on `runtime`. It is fetched if none is installed."""
    return _aspnet_in(runtime.root, runtime) or _fetched_aspnet(finder, runtime)


def _fetched_aspnet(finder: Finder, runtime: Runtime) -> Path:
    if os.name == "nt" and runtime.series != DEFAULT_SERIES:
        raise UnavailableError(
            f"ASP.NET {runtime.series} is not installed, and conda-forge has none for Windows",
            "Install it from Microsoft.",
        )
    version = _OLDEST_ASPNET.get(runtime.series, f"{runtime.series}.0")
    specs = [f"dotnet-aspnetcore=={version}"]
    fetched = finder.fetch(f"aspnetcore-{version}", f"ASP.NET {version}", specs)
    return fetched.root / "shared" / ASPNET / version


def _aspnet_in(root: Path, runtime: Runtime) -> Path | None:
    folder = root / "shared" / ASPNET
    for version in versions_in(folder, runtime.series):
        if version_order(version) <= version_order(runtime.version):
            return folder / version
    return None


def _is_older(needed: Framework, runtime: Runtime) -> bool:
    is_ours = needed.name in (FRAMEWORK, ASPNET)
    return is_ours and version_order(needed.version)[0][:1] < version_order(runtime.version)[0][:1]


def _linked(runtime: Runtime, frameworks: Iterable[Path], scratch: Path) -> Runtime:
    root = Path(tempfile.mkdtemp(prefix=_LINKED, dir=scratch))
    shutil.copy(runtime.host, root)  # it looks for frameworks beside its real path
    link_folder(runtime.root / "host", root / "host")
    for folder in frameworks:
        link = root / "shared" / folder.parent.name / folder.name
        link.parent.mkdir(parents=True)
        link_folder(folder, link)
    return attrs.evolve(runtime, root=root)
