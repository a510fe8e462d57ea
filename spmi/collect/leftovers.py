"""`collect` with nothing to run: a collection from recordings that something else has made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import attrs

from spmi.collect.clean import Cleaner
from spmi.collect.finish import Finished, Target, finish
from spmi.console import log
from spmi.engines.interface import Engine
from spmi.errors import InputError
from spmi.files import write_file
from spmi.mch.framing import EMPTY_SENTINEL, ContextFile
from spmi.mch.manifest import CollectionType, Provenance


@attrs.frozen(kw_only=True)
class Leftovers:
    files: Sequence[Path]
    collection_type: CollectionType | None
    ci: bool
    remove_duplicates: bool


def finish_leftovers(
    leftovers: Leftovers, target: Target, tools: Callable[[], tuple[Engine | None, Cleaner | None]]
) -> Finished | None:
    """None if there was nothing, and `ci` allows that. `tools` is called only if there is work."""
    target.check()
    if not any(map(_holds_something, leftovers.files)):
        if not leftovers.ci:
            raise InputError(
                "there are no recordings to merge", "Check -temp_dir, or pass --ci to allow that."
            )
        log.warning(
            "there are no recordings, so %s only says %s", target.path, EMPTY_SENTINEL.decode()
        )
        write_file(target.path, EMPTY_SENTINEL)
        return None
    engine, cleaner = tools()
    provenance = Provenance(collection_type=leftovers.collection_type)
    return finish(
        leftovers.files,
        target,
        provenance,
        engine,
        cleaner,
        remove_duplicates=leftovers.remove_duplicates,
    )


def _holds_something(path: Path) -> bool:
    with ContextFile(path) as file:
        return any(True for _ in file.scan()) or not all(damage.is_normal for damage in file.damage)
