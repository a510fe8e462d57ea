"""-details files: reading superpmi's, and writing spmi's own."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stores import stored_copy

from spmi.engines.core_root.details import read_details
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


@given(
    names=st.lists(st.text('a,"\r\n '), min_size=1, max_size=3),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
)
def test_names_are_read_as_the_csv_module_writes_them(names, quoting):
    with Path("d.csv").open("w", newline="") as file:
        writer = csv.writer(file, quoting=quoting)
        writer.writerow(["Context", "Method full name", "Result", "PerfScore"])
        writer.writerows([1, name, "Success", 2.5] for name in names)
    read = [(each.name, each.metrics) for (each,) in read_details(Path("d.csv"), {}, 1)]
    assert read == [(name, {"PerfScore": 2.5}) for name in names]


@pytest.mark.parametrize("between", ["", "Other,"])
def test_each_side_gets_its_own_cells(between):
    titles = "Context,Base result,Diff result,Has diff,Base instructions,Diff instructions,"
    titles += f"Base A,Diff A,Base B,Diff B,{between}Base C,Diff C"
    starts = ["False,7,7,1,1,,", "False,7,8,1,1,x,x", "True,7,7,1,1,0,0", "False,7,7,1,2,inf,nan"]
    rows = [f"1,Success,Success,{start},{between}0.5,0.5" for start in starts]
    Path("d.csv").write_text("\n".join([titles, *rows]))
    read = [
        [(each.code_digest, each.cost, *each.metrics.values()) for each in sides]
        for sides in read_details(Path("d.csv"), {}, 2)
    ]
    same = (0, 7, 1, 0, 0.5)
    diffs = [same, (0, 8, 1, 0, 0.5), (1, 7, 1, 0, 0.5), (0, 7, 2, 0, 0.5)]
    assert read == [[same, diff] for diff in diffs]


def test_a_name_may_be_longer_than_the_csv_module_allows():
    name = "a," * csv.field_size_limit()
    Path("d.csv").write_text(f'Context,Method full name,Result\n1,"{name}",Success\n')
    assert [each.name for (each,) in read_details(Path("d.csv"), {}, 1)] == [name]
