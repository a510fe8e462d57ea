"""-details files: reading superpmi's, and writing spmi's own."""

import csv
from pathlib import Path

import pytest
from stores import stored_copy

from spmi.engines.replay_types import DAMAGED, Compilation
from spmi.mch.collection import CollectionFile
from spmi.replay import details


def written(collection, contexts):
    assert list(details.with_details(contexts, collection, Path("d.csv"))) == contexts
    with Path("d.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("crashes", [1, 3, 4])
def test_crashes_at_the_start_cost_no_column(monkeypatch, crashes):
    monkeypatch.setattr(details, "_ROWS_AT_A_TIME", 2)
    contexts = [(Compilation(number + 1, "failed"),) for number in range(crashes)]
    contexts += [(Compilation(4, "succeeded", metrics={"PerfScore": 1.5}),)] * (4 - crashes)
    rows = written(CollectionFile.open(stored_copy("c.mch")), contexts)
    assert [row["Result"] for row in rows] == ["Error"] * crashes + ["Success"] * (4 - crashes)
    assert [row["PerfScore"] for row in rows[crashes:]] == ["1.5"] * (4 - crashes)


def test_a_crash_of_the_base_keeps_the_metrics_of_the_diff():
    sides = Compilation(1, "failed"), Compilation(1, "succeeded", metrics={"PerfScore": 1.5})
    (row,) = written(CollectionFile.open(stored_copy("c.mch")), [sides])
    assert (row["Base PerfScore"], row["Diff PerfScore"]) == ("0", "1.5")


def test_a_damaged_header_costs_only_a_name():
    collection = CollectionFile.open(stored_copy("c.mch"))
    with collection.path.open("r+b") as file:
        file.seek(collection.bounds[1])
        file.write(bytes(20))
    contexts = [(Compilation(1, "succeeded"),), (Compilation(2, "failed", DAMAGED),)]
    names = [row["Method full name"] for row in written(collection, contexts)]
    assert names == [next(collection.describe()).name, ""]
