"""The native parts: those that the install left in bin/, and those that are built on first use."""

import contextlib
import hashlib
import os
from pathlib import Path

from spmi.engines.builtin.native.parts import PARTS, SOURCES, UNAVAILABLE, USUAL_TABLE
from spmi.engines.builtin.native.table import TABLES, Version, load_table, versions
from spmi.support.console import log
from spmi.support.errors import UnavailableError
from spmi.support.locations import Cache, is_plain, plain_folder
from spmi.support.platforms import host_os
from spmi.support.processes import read_log

FOLDER = Path(__file__).absolute().with_name("bin")
NAMES = PARTS.get(host_os(), PARTS["linux"])


def version_with(guid: str | None) -> Version | None:
    return next((version for version in versions() if version.guid == guid), None)


def version_of(series: str) -> Version | None:
    return next((version for version in versions() if version.series == series), None)


def usual_version() -> Version:
    return next(version for version in versions() if version.name == USUAL_TABLE)


def is_built() -> bool:
    return (FOLDER / NAMES.loader).is_file()


def check_built() -> None:
    if is_built():
        return
    reason = read_log(FOLDER / UNAVAILABLE) or "its native parts are not built"
    raise UnavailableError(
        f"the built-in engine is unavailable: {reason}",
        "On x64 Linux or Windows, mend that and install spmi again (pip install --no-cache-dir "
        "--force-reinstall). Elsewhere, use the tools of a dotnet/runtime build: -core_root DIR.",
    )


def folder_of(version: Version, cache: Cache) -> Path:
    """That with its shim and its replayer."""
    check_built()
    if (FOLDER / version.guid).is_dir():
        return FOLDER / version.guid
    built = cache.root / "engines" / f"{version.name}-{_sources_digest()}"
    return cache.build_once(built, lambda staged: _build(version, staged)) / version.guid


def _sources_digest() -> str:
    digest = hashlib.sha256(host_os().encode())
    sources = [path for suffix in ("cpp", "h", "py") for path in SOURCES.rglob(f"*.{suffix}")]
    for path in sorted([*sources, *TABLES.glob("*.toml")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _build(version: Version, folder: Path) -> None:
    from spmi.engines.builtin.native.build import build
    from spmi.engines.builtin.native.compilers import ZIGLANG, BuildError, find_compiler

    log.info("Building the engine for .NET %s, once", version.series)
    try:
        build(folder, [load_table(version.name)], find_compiler(), with_loader=False)
    except BuildError as error:
        raise UnavailableError(
            f"cannot build the engine for .NET {version.series}: {error}",
            f"Install a C++ compiler, or one from PyPI: pip install '{ZIGLANG}'",
        ) from None


def preloadable_folder() -> Path:
    """LD_PRELOAD splits at spaces and colons, so an awkward path is reached through a link."""
    if is_plain(FOLDER):
        return FOLDER
    link = plain_folder() / f"engine-{hashlib.sha256(os.fsencode(FOLDER)).hexdigest()[:16]}"
    with contextlib.suppress(FileExistsError):
        link.symlink_to(FOLDER)
    return link
