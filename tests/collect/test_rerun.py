"""The flags with which a user, or a pipeline's agent, records a workload again."""

from pathlib import Path

import attrs
import pytest

from spmi.collect.pipeline_rows import CommandLine, for_an_agent
from spmi.collect.request import Recording
from spmi.collect.rerun import rerun_of
from spmi.engines.request import EngineRequest
from spmi.support.console import command_line, split_command
from spmi.workloads.request import WorkloadRequest


def test_there_are_none_for_what_only_compare_records():
    workload = WorkloadRequest(project=Path("App"))
    assert rerun_of(Recording(workload=workload), EngineRequest())
    driven = attrs.evolve(workload, driver_file=Path("Driver.cs"))
    assert rerun_of(Recording(workload=driven), EngineRequest()) is None
    assert rerun_of(Recording(only_assemblies=["App"]), EngineRequest()) is None


@pytest.mark.parametrize("start", [[], ["sh"]])
def test_an_agent_gets_each_word_of_a_load(start):
    for name in ("my load.sh", "load.sh"):
        Path(name).touch()
    load = command_line(*start, Path("my load.sh").absolute(), "http://h:5000/")
    plain = command_line(*start, Path("load.sh").absolute(), "http://h:5000/")
    given = CommandLine([["-load", load], ["-load", plain]], [])
    assert [split_command(text) for _, text in for_an_agent(given, None)] == [
        [*start, name, "http://h:5000/"] for name in ("./my load.sh", "./load.sh")
    ]
