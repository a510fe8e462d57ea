"""`collect` as a driver: failures, limits, interruptions and awkward input."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    AWKWARD,
    command,
    files_in,
    manifest,
    methods,
    payload_file,
    processes_with,
    spmi,
    spmi_json,
    wait_until,
)

RUN = ["-collection_type", "run", "-output_mch_path", "out/c.mch"]
# The grandchild leaves both the process group and its parent.
SLEEPERS = ["sh", "-c", "(setsid sleep 600 &); touch started; sleep 600"]


@pytest.fixture
def four(workload, tmp_path):
    """Four payloads, of which one fails."""
    good = {name: ["dotnet", workload, name] for name in ("plain", "twins", "awkward")}
    return payload_file(tmp_path / "four.toml", **good, bad=["dotnet", workload, "fail"])


def test_a_failed_payload_shows_its_stderr_and_leaves_no_collection(four):
    done = spmi("collect", *RUN, "-payload", four, code=1)
    assert "bad exited with code 3" in done.stderr
    assert "the workload's own complaint" in done.stderr
    assert files_in(Path("out")) == []


@pytest.mark.parametrize("flags", [["--allow_partial"], ["-max_failed_percent", "25"]])
def test_a_partial_collection_names_what_is_missing(four, flags):
    result = spmi_json("collect", *RUN, "-payload", four, *flags)
    assert [payload["status"] for payload in result["payloads"]] == ["ok", "ok", "ok", "failed"]
    assert (manifest("out/c.mch")["partial"], manifest("out/c.mch")["missing"]) == (True, ["bad"])
    assert "nothing from bad" in spmi("info", "out/c.mch").stdout


def test_the_limit_on_failures_beats_allow_partial(four):
    flags = ["--allow_partial", "-max_failed_percent", "24"]
    assert "allows 24%" in spmi("collect", *RUN, "-payload", four, *flags, code=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["true"], "started no .NET process"),
        (["no-such-program"], "could not start"),
        (["sh", "-c", "kill -SEGV $$"], "killed by SIGSEGV"),
    ],
)
def test_nothing_recorded_is_never_a_success(runtime, words, message):
    assert message in spmi("collect", *RUN, "--allow_partial", "--", *words, code=1).stderr
    assert files_in(Path("out")) == []


def test_a_crashed_workload(workload):
    done = spmi("collect", *RUN, "--", "dotnet", workload, "crash", code=1)
    assert "SIGABRT" in done.stderr
    assert "on purpose" in done.stderr


def test_a_timeout_ends_the_whole_tree_and_keeps_the_others(workload, tmp_path):
    stuck = {"command": SLEEPERS, "timeout": 1, "env": {"MARK": tmp_path}}
    file = payload_file(tmp_path / "p.toml", stuck=stuck, good=["dotnet", workload, "plain"])
    result = spmi_json("collect", *RUN, "-payload", file, "--allow_partial")
    assert [payload["status"] for payload in result["payloads"]] == ["timeout", "ok"]
    assert result["payloads"][0]["seconds"] >= 1
    assert Path("started").exists()
    assert processes_with(f"MARK={tmp_path}") == []


def test_a_process_left_behind_is_ended_and_reported(workload, tmp_path):
    words = ["sh", "-c", 'setsid sleep 600 & dotnet "$0" plain', workload]
    done = spmi("collect", *RUN, "--", *words, env={"MARK": tmp_path})
    assert "left processes running" in done.stderr
    assert processes_with(f"MARK={tmp_path}") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_no_process_and_no_file(runtime, tmp_path, number):
    arguments = command("collect", *RUN, "-temp_dir", "temp", "--", *SLEEPERS)
    environment = os.environ | {"MARK": str(tmp_path)}
    with subprocess.Popen(
        arguments,
        env=environment,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        wait_until(Path("started").exists)
        os.killpg(driver.pid, number)
        stderr = driver.communicate()[1].decode()
    if number == signal.SIGKILL:
        wait_until(lambda: not processes_with(f"MARK={tmp_path}"))
    else:
        assert (driver.returncode, stderr.splitlines()[-1]) == (1, "error: interrupted")
        assert processes_with(f"MARK={tmp_path}") == []
        assert [path.suffix for path in Path("temp").iterdir()] in ([], [".lock"])
    assert files_in(Path("out")) == []


def test_an_existing_output_is_kept_unless_asked(workload):
    Path("out").mkdir()
    Path("out/c.mch").write_text("mine")
    words = ["--", "dotnet", workload, "plain"]
    assert "--overwrite" in spmi("collect", *RUN, *words, code=1).stderr
    spmi("collect", *RUN, "--overwrite", "--", "false", code=1)
    assert Path("out/c.mch").read_text() == "mine"
    spmi("collect", *RUN, "--overwrite", *words)
    assert files_in(Path("out")) == ["c.mch", "c.mch.json", "c.mch.mct"]


def test_stray_settings_are_removed_and_reported(workload):
    strays = {"DOTNET_JitNoInline": "1", "COMPlus_TieredPGO": "0", "DOTNET_EnableAVX2": "0"}
    kept = {"DOTNET_ENVIRONMENT": "Staging", "DOTNET_gcServer": "0", "TOKEN": "hunter2"}
    words = ["sh", "-c", 'env > seen; dotnet "$0" plain hunter2', workload]
    done = spmi("collect", *RUN, "--", *words, env=strays | kept)
    seen = dict(line.partition("=")[::2] for line in Path("seen").read_text().splitlines())
    assert all(name in done.stderr and name not in seen for name in strays)
    assert kept.items() <= seen.items()
    assert spmi_json("info", "out/c.mch")["jit_options"] == {}
    assert "hunter2" not in Path("out/c.mch.json").read_text() + done.stderr + done.stdout


@pytest.mark.parametrize(
    ("kind", "override", "message"),
    [
        ("run_pgo_optrepeat", "-u DOTNET_JitOptRepeat", "JitOptRepeat=* did not reach the JIT"),
        ("run_pgo_optrepeat", "DOTNET_TieredCompilation=0", "tiering was off"),
        ("run_pgo", "DOTNET_TieredPGO=0", "PGO was off"),
        ("run_tiered", "-u DOTNET_TieredPGO", "PGO was on"),
        ("run", "-u DOTNET_TieredCompilation", "tiering was on"),
    ],
)
def test_a_setting_lost_in_one_process_fails_the_type_check(workload, kind, override, message):
    script = f'dotnet "$0" plain && env {override} dotnet "$0" twins'
    done = spmi("collect", "-collection_type", kind, "--", "sh", "-c", script, workload, code=1)
    assert message in done.stderr
    assert files_in(Path()) == []


def test_a_run_too_short_to_tier_up_gets_the_cure(workload):
    done = spmi("collect", "-collection_type", "run_pgo", "--", "dotnet", workload, "plain")
    assert "repeat its work" in done.stderr
    assert Path("Workload.run_pgo.linux.x64.release.mch").exists()


def test_a_user_adds_a_type_with_one_file(workload, tmp_path):
    Path("plain_calls.toml").write_text(
        '[settings]\nTieredCompilation = "0"\nJitNoInline = "1"\n'
        '[expect]\njit_options = { JitNoInline = "1" }\n'
    )
    environment = {"SPMI_TYPE_PATH": tmp_path}
    assert "DOTNET_JitNoInline=1" in spmi("types", env=environment).stdout
    words = ["--", "dotnet", workload, "plain"]
    result = spmi_json("collect", "-collection_type", "plain_calls", *words, env=environment)
    assert spmi_json("info", result["mch"])["jit_options"] == {"JitNoInline": "1"}


@pytest.mark.parametrize("fault", ["crash", "error"])
def test_cleaning_saves_what_it_drops(workload, small, faulty_jit, fault):
    size = methods(small, "Workload:Main")[0]["il_bytes"]
    arguments = [*RUN, "-jit_path", faulty_jit, "-log_dir", "logs"]
    words = ["--", "dotnet", workload, "plain"]
    environment = {"FAULT": fault, "FAULT_IL_BYTES": size}

    refused = spmi("collect", *arguments, *words, env=environment, code=1)
    assert "The limit is 1%" in refused.stderr
    assert files_in(Path("out")) == []
    shutil.rmtree("logs")

    result = spmi_json("collect", *arguments, "--disable_r2r", *words, env=environment)
    dropped = manifest("out/c.mch")["dropped_contexts"]
    assert result["dropped"] == len(dropped) > 0
    assert result["recorded"] == result["contexts"] + result["duplicates"] + result["dropped"]
    assert spmi("methods", "out/c.mch", "-method", "Workload:Main", code=1).stdout == ""
    (main,) = [context for context in dropped if context["name"].startswith("Workload:Main")]
    repro = Path("logs/dropped", main["repro"])
    assert main["reason"] in repro.with_suffix(".txt").read_text()
    assert spmi_json("replay", "-mch_files", repro)["identical"] == 1


def test_awkward_text_in_every_path_and_argument(older_runtime, workload, tmp_path):
    folder = tmp_path / AWKWARD
    shutil.copytree(workload.parent, folder / "bin")
    shutil.copytree(older_runtime.root, folder / "dotnet")
    shutil.copy(older_runtime.jit, folder / "jit.so")
    (folder / "tmp").mkdir()
    words = [AWKWARD, "", "-x", "$HOME", "*"]
    program = ["dotnet", "bin/Workload.dll", "echo", "echoed", *words]
    file = payload_file(folder / f"{AWKWARD}.toml", **{AWKWARD: program})
    output = folder / f"{AWKWARD}.mch"
    places = ["-dotnet", folder / "dotnet", "-spmi_location", folder / "cache"]
    places += ["-jit_path", folder / "jit.so"]
    settings = {"env": {"TMPDIR": folder / "tmp"}, "cwd": folder}
    arguments = ["-collection_type", "run", "-payload", file, "-output_mch_path", output]
    result = spmi_json("collect", *arguments, *places, **settings)
    assert (folder / "echoed").read_text().splitlines() == words
    assert result["payloads"][0]["name"] == AWKWARD

    merged = folder / "merged" / "all.mch"
    spmi("merge-mch", "-pattern", folder / "*.mch", "-output_mch_path", merged, **settings)
    replayed = spmi_json("replay", "-mch_files", merged, *places, **settings)
    assert replayed["identical"] == result["contexts"]


@pytest.mark.parametrize("name", ["jitnoinline", "JitNoInlin", "TieredCompilaton"])
def test_a_misspelt_setting_in_a_type_is_refused(runtime, name):
    Path("t.toml").write_text(f'[settings]\n{name} = "1"')
    done = spmi("collect", "-collection_type", "t.toml", "--", "true", code=1)
    assert f"reads the setting {name}\nDid you mean" in done.stderr


def test_flags_beat_a_payloads_environment(workload, small, tmp_path):
    entry = {"command": ["dotnet", workload, "plain"], "env": {"DOTNET_ReadyToRun": "1"}}
    file = payload_file(tmp_path / "p.toml", plain=entry)
    result = spmi_json("collect", *RUN, "-payload", file, "--disable_r2r")
    assert result["contexts"] > manifest(small)["contexts"] / 2


def test_an_output_that_appears_during_the_run_is_kept(workload):
    script = 'dotnet "$0" plain; echo mine > out/c.mch'
    assert (
        "already exists" in spmi("collect", *RUN, "--", "sh", "-c", script, workload, code=1).stderr
    )
    assert Path("out/c.mch").read_text() == "mine\n"
