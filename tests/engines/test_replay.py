import re
import shlex
import shutil
from pathlib import Path

import pytest
from stores import stored_copy
from support import GUID, methods, spmi, spmi_json

from spmi.mch.collection import CollectionFile


@pytest.mark.parametrize("fault", ["crash", "hang", "error"])
def test_a_fault_costs_one_context_and_its_command_reproduces_it(small, faulty_jit, fault):
    listed = methods(small)
    sizes = [method["il_bytes"] for method in listed]
    victim = next(m for m in listed[len(listed) // 2 :] if sizes.count(m["il_bytes"]) == 1)
    environment = {"FAULT": fault, "FAULT_IL_BYTES": victim["il_bytes"]}
    shutil.copy(small, "second.mch")
    arguments = ["-mch_files", small, "second.mch", "-jit_path", faulty_jit, "-timeout", 2]
    result = spmi_json("replay", *arguments, env=environment, code=1)
    assert (result["failed"], result["identical"]) == (2, 2 * len(listed) - 2)
    failure = result["failures"][0]
    assert (failure["context"], failure["name"]) == (victim["context"], victim["name"])
    assert {"crash": "SIGSEGV", "hang": "hung", "error": "0x80000003"}[fault] in failure["reason"]

    again = spmi_json(*shlex.split(failure["repro"])[1:], env=environment, code=1)
    assert (again["contexts"], again["failed"]) == (1, 1)


def test_a_guid_mismatch_stops_before_replay_and_prints_both(small, foreign_runtime):
    done = spmi("replay", "-mch_files", small, "-jit_path", foreign_runtime.jit, code=1)
    guids = set(re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", done.stderr))
    assert GUID in guids
    assert len(guids) == 2
    assert done.stdout == ""


def test_what_is_no_jit_is_refused(small, runtime):
    Path("text.so").write_text("not a library")
    for path in ("text.so", runtime.framework / "libSystem.Native.so", "absent.so"):
        assert "JIT" in spmi("replay", "-mch_files", small, "-jit_path", path, code=1).stderr


def test_a_jit_may_print_when_it_starts(faulty_jit):
    arguments = ["-mch_files", stored_copy("c.mch"), "-c", 1, "-jit_path", faulty_jit]
    assert spmi_json("replay", *arguments, env={"FAULT_GREETING": "hello"})["succeeded"] == 1


def test_upstreams_format_needs_a_core_root(upstream, runtime):
    assert "-core_root" in spmi("replay", "-mch_files", upstream / "merged.mch", code=1).stderr


def test_the_number_of_workers_changes_nothing(small):
    arguments = ["replay", "-mch_files", small, "-jitoption", "JitNoInline=1"]
    results = [spmi_json(*arguments, *flags) for flags in (["--sequential"], ["--parallelism", 5])]
    assert results[0] == results[1]
    assert results[0]["missed"] + results[0]["approximate"] > 0


def test_choosing_contexts(small):
    def count(*arguments):
        return spmi_json("replay", "-mch_files", small, *arguments)["contexts"]

    Path("some.mcl").write_bytes("3\r\n\r\n7\r\n".encode("utf-16"))
    assert count("-compile", "5,10-19,12") == 11
    assert count("-c", "some.mcl") == 2
    assert count("-method", "Workload:*") == len(methods(small, "Workload:*")) > 1
    assert (
        "numbered 1 to" in spmi("replay", "-mch_files", small, "-c", "1-999999999", code=1).stderr
    )
    spmi("replay", "-mch_files", small, "-compile", "9-5", code=2)


def test_a_users_option_beats_the_recorded_one(bundled):
    arguments = ["-mch_files", bundled("run_pgo_optrepeat"), "-method", "System.Linq*"]
    result = spmi_json("replay", *arguments, "-jitoption", "JitOptRepeat=")
    assert result["identical"] < result["succeeded"]


def test_an_option_that_the_jit_never_reads_is_reported(small):
    done = spmi("replay", "-mch_files", small, "-c", 1, "-jitoption", "JitNoInlin=1")
    assert "Did you mean JitNoInline?" in done.stderr
    spmi("replay", "-mch_files", small, "-jitoption", "JitNoInline=yes", code=2)


def test_a_flipped_byte_fails_its_context_alone(small, tmp_path):
    shutil.copytree(small.parent, tmp_path, dirs_exist_ok=True)
    data = bytearray(small.read_bytes())
    data[CollectionFile.open(small).bounds[5] - 20] ^= 1
    Path(small.name).write_bytes(data)
    result = spmi_json("replay", "-mch_files", small.name, code=1)
    assert [failure["context"] for failure in result["failures"]] == [5]
    assert result["identical"] == result["contexts"] - 1
    assert "context 5 is damaged" in spmi("info", small.name, code=1).stderr
