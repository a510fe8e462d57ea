"""How a payload's processes end: with a code of their own, or in the JIT."""

import re
from pathlib import Path

import pytest
from support import follow, manifest, payload_file, spmi, spmi_json

COLLECT = ["collect", "-collection_type", "run_tiered", "-output_mch_path", "c.mch"]
COUNT = "Shop.Till+Drawer:Count"
HIDDEN = ["sh", "-c", 'dotnet "$0"; true']


@pytest.fixture
def fault(monkeypatch):
    def inject(kind, program):
        for name, value in {"FAULT": kind, "FAULT_IN": program, "FAULT_IL_BYTES": "6"}.items():
            monkeypatch.setenv(name, value)

    return inject


@pytest.mark.parametrize("start", [["dotnet"], HIDDEN])
@pytest.mark.parametrize("kind", ["crash", "abort"])
def test_a_crash_blames_the_jit_and_leaves_its_context(program, faulty_jit, fault, start, kind):
    fault(kind, "dotnet")
    flags = ["-jit_path", faulty_jit, "-log_dir", "logs"]
    result = spmi_json(*COLLECT, *flags, "--", *start, program("Shop"), code=1)
    assert f"the JIT did not finish compiling {COUNT}, as its process was killed" in result["error"]
    assert result["hint"].startswith("Fix the JIT")
    (saved,) = Path("logs").glob("*.mc")
    assert [each["name"] for each in spmi_json("methods", saved)["methods"]] == [COUNT]


@pytest.mark.parametrize(
    ("flag", "culprit"), [("-jit_path", "the JIT"), ("-shadow_jit_path", "the shadow JIT")]
)
def test_the_printed_command_crashes_with_no_runtime(program, faulty_jit, fault, flag, culprit):
    fault("crash", "")
    error = spmi(*COLLECT, flag, faulty_jit, "--", *HIDDEN, program("Shop"), code=1).stderr
    assert f"{culprit} did not finish compiling {COUNT}. On replay, the JIT crashed" in error
    repeated = follow(re.findall("spmi replay .*", error))
    assert "crashed" in repeated["failures"][0]["reason"]


def test_an_exception_of_the_jits_own_is_a_crash(program, faulty_jit, fault):
    fault("throw", "")
    error = spmi(*COLLECT, "-jit_path", faulty_jit, "--", *HIDDEN, program("Shop"), code=1).stderr
    assert f"the JIT did not finish compiling {COUNT}. On replay, the JIT crashed" in error


@pytest.mark.parametrize("how", ["throw", "fail-fast"])
def test_a_program_that_aborts_by_itself_is_not_the_jits_fault(program, faulty_jit, how):
    hang = {"FAULT": "hang", "FAULT_IN": "dotnet", "FAULT_IL_BYTES": 63}
    command = ["dotnet", program("Bystander"), how]
    flags = ["-jit_path", faulty_jit, "-timeout", 30]
    result = spmi_json(*COLLECT, *flags, "--", *command, env=hang, code=1)
    assert "Bystander was killed by SIGABRT" in result["error"]
    assert result["hint"].startswith("Fix the payload")


def test_a_server_that_is_stopped_while_it_compiles_is_no_error(program, faulty_jit, fault):
    fault("hang", "dotnet")
    flags = ["-jit_path", faulty_jit, "-duration", 2, "-timeout", 1.9]
    (payload,) = spmi_json(*COLLECT, *flags, "--", "dotnet", program("Shop"))["payloads"]
    assert (payload["status"], payload["exit_code"]) == ("ok", None)


@pytest.mark.parametrize("flag", ["-jit_path", "-shadow_jit_path"])
def test_a_hang_names_the_method(program, faulty_jit, fault, flag):
    fault("hang", "dotnet")
    flags = [flag, faulty_jit, "-timeout", 3]
    error = spmi(*COLLECT, *flags, "--", "dotnet", program("Shop"), code=1).stderr
    assert f"did not finish compiling {COUNT}, as its process timed out" in error


def test_a_process_that_is_stopped_while_it_compiles_is_no_error(program, faulty_jit, fault):
    fault("hang", "dotnet")
    script = 'timeout -s KILL 2 dotnet "$0"; [ $? = 137 ]'
    spmi(*COLLECT, "-jit_path", faulty_jit, "--", "sh", "-c", script, program("Shop"))
    assert manifest("c.mch")["payloads"][0]["status"] == "ok"


def test_a_command_can_state_its_success_code(program):
    flags = ["-expect_exit", 100, "--", "dotnet", program("Shop")]
    assert "code 0, and not with 100" in spmi(*COLLECT, *flags, code=1).stderr
    assert spmi_json(*COLLECT, *flags, 100)["payloads"][0]["exit_code"] == 100
    spmi("bench", "-runs", 3, "-warmup", 0, *flags, 100)


def test_a_payload_file_can_too_and_a_plan_keeps_it(program):
    passing = {"command": ["dotnet", program("Shop"), "100"], "exit_codes": [0, 100]}
    spmi("plan", "-collection_type", "run", "-payload", payload_file(Path("p.toml"), shop=passing))
    assert spmi_json("run-partition", "plan", "-partition_index", 0)["contexts"] > 0


@pytest.mark.parametrize("codes", [100, ["100"], [True]])
def test_exit_codes_are_a_list_of_numbers(codes):
    file = payload_file(Path("p.toml"), shop={"command": ["true"], "exit_codes": codes})
    assert "list of whole numbers" in spmi(*COLLECT, "-payload", file, code=1).stderr
