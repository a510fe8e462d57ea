"""Collections that need no download: those of superpmi.py, and those in the cache."""

import contextlib
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from spmi.mch.framing import EngineName
from spmi.store import choosing, downloads
from spmi.store.catalog import Published
from spmi.store.packing import PackingError, stated_size
from spmi.support.locations import Cache
from spmi.support.platforms import Target

_END_OF_A_ZIP = 1 << 16  # bytes, which hold its list of files


def of_the_script(caches: Sequence[Path], target: Target) -> dict[str, Path]:
    """By name. superpmi.py takes its folder for complete, so spmi only ever reads there."""
    folders = (cache / "mch" / downloads.folder_name(target) for cache in reversed(caches))
    return {file.stem: file for folder in folders for file in sorted(folder.glob("*.mch"))}


def is_a_copy(file: Path, published: Published) -> bool:
    """What upstream's script uploads has no checksum, so the size must do."""
    if published.record or ".mch" not in published.blobs:
        return False
    blob = published.blobs[".mch"]
    if not blob.name.endswith(".zip"):
        return file.stat().st_size == blob.size
    with tempfile.TemporaryDirectory(prefix="spmi-") as folder, contextlib.suppress(PackingError):
        with Path(folder, "end.zip").open("wb") as end:
            end.writelines(
                published.store.stream(blob, end.seek(max(0, blob.size - _END_OF_A_ZIP)))
            )
        return file.stat().st_size == stated_size(Path(end.name), "zip", file.name)
    return False


def cached(
    cache: Cache,
    locations: Collection[str],
    target: Target,
    engine: EngineName,
    others: dict[str, Path],
    filters: Sequence[str],
) -> list[Path]:
    """Of each name that came from those stores, the version used last. `others` are by name too."""
    newest, versions = dict(others), {}
    for folder, entry, origin in downloads.by_last_use(cache):
        kind = (entry.jit_ee_version, entry.platform, entry.engine)
        is_wanted = origin.store in locations and kind == (target.guid, target.platform, engine)
        if is_wanted:
            newest[entry.name] = versions[entry.name, origin.version] = folder / f"{entry.name}.mch"
    chosen = []
    for text, version in map(choosing.split_version, filters or ["*"]) if newest else ():
        for name in choosing.matching(list(newest), text, is_exact=version is not None):
            chosen.append(newest[name] if version is None else versions.get((name, version)))
    files = [cache.claim(file) for file in dict.fromkeys(chosen) if file]
    is_whole = all(chosen) and all(
        downloads.is_intact(file, cache) for file in files if file not in others.values()
    )
    return files if is_whole else []
