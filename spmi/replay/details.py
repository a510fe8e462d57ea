"""-details: a CSV file with a row for each context, in the columns of upstream's."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from spmi.engines.replay_types import Compilation
from spmi.mch.collection import CollectionFile
from spmi.mch.header import UNOPTIMIZED_TIERS
from spmi.mch.names import public_name
from spmi.support.errors import UsageError
from spmi.support.files import StagedFile

Sides = TypeVar(
    "Sides", bound=Sequence[Compilation]
)  # of one context: one, or the base and the diff

_RESULTS = {"succeeded": "Success", "missed": "Miss", "failed": "Error"}
_ROWS_AT_A_TIME = 2000
_FORMULA_SIGNS = tuple("=+-@\t\r")


def details_files(named: Path, collections: Sequence[str]) -> list[Path]:
    """One for each collection."""
    if named.is_dir():
        return [named.absolute() / f"{name}.mch.csv" for name in collections]
    if len(collections) > 1:
        raise UsageError(
            f"-details names one file for {len(collections)} collections", "Name a folder."
        )
    return [named.absolute()]


def with_details(
    contexts: Iterable[Sides], collection: CollectionFile, path: Path
) -> Iterator[Sides]:
    """Passes them on, and puts the file in place after the last."""
    waiting = iter(contexts)
    with StagedFile(path, durable=False) as file:
        table = _Table(file)
        while batch := list(itertools.islice(waiting, _ROWS_AT_A_TIME)):
            names = _names(batch, collection)
            for sides in batch:
                table.add(_row(sides, collection, names), has_all_columns=_any_ran(sides))
            table.write()
            yield from batch
        table.finish()


class _Table:
    """A context that crashed has no metrics, so rows wait for one that shows the columns."""

    def __init__(self, file: StagedFile) -> None:
        self._file = file
        self._titles: list[str] = []
        self._rows: list[Mapping[str, object]] = []

    def add(self, row: Mapping[str, object], *, has_all_columns: bool) -> None:
        self._rows.append(row)
        if has_all_columns and not self._titles:
            self._take_titles(row)

    def write(self) -> None:
        if self._titles:
            text = io.StringIO()
            writer = csv.DictWriter(text, self._titles, extrasaction="ignore", lineterminator="\n")
            writer.writerows(self._rows)
            self._file.write(text.getvalue().encode(errors="replace"))
            self._rows.clear()

    def finish(self) -> None:
        if self._rows:
            self._take_titles(self._rows[0])
            self.write()
        self._file.commit()

    def _take_titles(self, row: Mapping[str, object]) -> None:
        self._titles = list(row)
        self._rows.insert(0, {title: title for title in row})


def _any_ran(sides: Sequence[Compilation]) -> bool:
    return any(each.status != "failed" for each in sides)


def _names(batch: Sequence[Sequence[Compilation]], collection: CollectionFile) -> dict[int, str]:
    if not collection.flavor.has_names:
        return {sides[0].number: sides[0].name for sides in batch}
    infos = collection.describe([sides[0].number for sides in batch if not sides[0].is_damaged])
    return {info.number: public_name(info) or "" for info in infos}


def _row(
    sides: Sequence[Compilation], collection: CollectionFile, names: Mapping[int, str]
) -> dict[str, object]:
    first, name = sides[0], names.get(sides[0].number, "")
    named = dict(zip(["Base ", "Diff "] if len(sides) == 2 else [""], sides, strict=True))
    row: dict[str, object] = {
        "Context": first.number,
        "Context size": collection.size_of(first.number),
        "Method full name": f"'{name}" if name.startswith(_FORMULA_SIGNS) else name,
        "Tier name": first.tier,
    }
    row |= {f"{side}result".capitalize(): _RESULTS[each.status] for side, each in named.items()}
    row["MinOpts"] = first.tier in UNOPTIMIZED_TIERS
    if len(sides) == 2:
        have_code = all(each.status == "succeeded" for each in sides)
        row["Has diff"] = have_code and first.code_digest != sides[1].code_digest
    row |= {f"{side}instructions".capitalize(): each.cost for side, each in named.items()}
    metrics = {side: each.all_metrics for side, each in named.items()}
    reporting = next((each for each in sides if each.metrics is not None), first)
    for metric in reporting.all_metrics:
        row |= {side + metric: f"{own.get(metric, 0):.15g}" for side, own in metrics.items()}
    return row
