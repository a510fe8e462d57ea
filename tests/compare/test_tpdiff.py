"""Measuring what the JIT itself costs."""

import os
import shutil
from pathlib import Path

import pytest
from support import require, spmi_json

from spmi.engines.replay_types import ReplaySetup
from spmi.mch.collection import CollectionFile
from spmi.ops.workspace import Workspace
from spmi.support.stats import paired_change

REPEAT = ["-diff_jit_option", "JitOptRepeat=*"]


def test_tpdiff_by_time_reports_an_interval(small):
    result = spmi_json("tpdiff", "-mch_files", small, *REPEAT, "-measure", "time", "-repeat", 3)
    assert (result["metric"], result["measured_with"]) == ("cpu_time_ns", "time")
    assert result["interval"][0] < result["percent"] < result["interval"][1]
    assert "3 rounds" in Path(result["reports"]["markdown"]).read_text()


def test_tpdiff_by_valgrind_is_exact(small, runtime):
    require(shutil.which("valgrind"), "valgrind is not installed")
    shutil.copy(runtime.jit, "copy.so")
    arguments = ["tpdiff", "-mch_files", small, "-compile", "1-40", "-measure", "valgrind"]
    same = spmi_json(*arguments, "-diff_jit_path", "copy.so")
    slower = spmi_json(*arguments, *REPEAT)
    assert (same["metric"], same["significant"], slower["significant"]) == (
        "instructions",
        False,
        True,
    )
    assert slower["percent"] > 5
    assert slower["base"] == pytest.approx(same["base"], rel=1e-4)


def test_a_kernel_counter_runs_only_inside_the_jit(small, runtime):
    engine, collection = Workspace().engine, CollectionFile.open(small)
    setup = ReplaySetup(jit=engine.jit(), meter="task-clock")
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    if not paranoid.exists() or (int(paranoid.read_text()) > 2 and os.geteuid() != 0):
        pytest.skip("this kernel offers no counters")
    costs = [
        outcome.cost for outcome in engine.replayer.replay(collection, collection.numbers, setup)
    ]
    assert all(0 < cost < 2**40 for cost in costs)  # a span left open would wrap around


@pytest.mark.parametrize(
    ("diff", "significant"),
    [
        ([110, 111, 109, 110, 110], True),
        ([130, 80, 120, 90, 115], False),  # too noisy
        ([100.5, 100.5, 100.4, 100.6, 100.5], False),  # steady, but below the floor
        ([100] * 5, False),
    ],
)
def test_significance(diff, significant):
    assert paired_change([100] * 5, diff).exceeds(1.0) == significant
