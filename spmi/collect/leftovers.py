"""`collect` with nothing to run: a collection from recordings that something else has made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import attrs

from spmi.collect.clean import Cleaner
from spmi.collect.finish import Finished, Target, finish
from spmi.collect.merging import Inputs
from spmi.console import log
from spmi.engines.interface import Engine
from spmi.errors import InputError
from spmi.mch.framing import EMPTY_SENTINEL, ContextFile
from spmi.mch.manifest import CollectionType
from spmi.mch.writer import write_sentinel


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
        write_sentinel(target.path)
        return None
    engine, cleaner = tools()
    inputs = Inputs.check(leftovers.files, allow_partial=target.allow_partial, ci=leftovers.ci)
    kind = leftovers.collection_type or inputs.provenance.collection_type
    return finish(
        inputs.files,
        target,
        attrs.evolve(inputs.provenance, collection_type=kind),
        engine,
        cleaner,
        remove_duplicates=leftovers.remove_duplicates,
        earlier=inputs.removed,
    )


def _holds_something(path: Path) -> bool:
    with ContextFile(path) as file:
        return any(True for _ in file.scan()) or not all(damage.is_normal for damage in file.damage)
