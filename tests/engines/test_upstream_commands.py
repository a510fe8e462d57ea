"""What needs today's tools, a Checked JIT or a fault, and so meets only the stand-in."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from core_roots import make_standin, standin_jit
from standin_tools import GUID
from stores import part_of
from support import files_in, manifest, spmi, spmi_json

from spmi.engines.core_root.layout import GUID_HEADER
from spmi.engines.core_root.results import explanations

REPLAY = ["replay", "-mch_files", "c.mch"]
DIFF = ["-mch_files", "c.mch", "-diff_jit_option", "TailCallOpt=0"]


@pytest.mark.parametrize(
    ("flags", "name", "tiers"),
    [
        ([], "untyped", {"FullOpts"}),
        (["--tiered_compilation"], "run_tiered", {"Tier0"}),
        (
            ["--tiered_pgo", "--jitoptrepeat_all"],
            "run_pgo_optrepeat",
            {"Tier0", "InstrumentedTier0", "Tier1"},
        ),
    ],
)
def test_upstreams_flags_choose_the_type(standin, flags, name, tiers):
    standin.collect(*flags, "--clean")
    info = standin.run("info", "c.mch")
    assert (info["manifest"]["collection_type"]["name"], set(info["tiers"])) == (name, tiers)
    assert info["jit_options"] == ({"JitOptRepeat": "*"} if "optrepeat" in name else {})
    assert info["jit_ee_version"] == GUID


@pytest.mark.parametrize(
    ("lost", "message"),
    [("-u DOTNET_JitOptRepeat", "did not reach"), ("DOTNET_TieredPGO=0", "PGO was off")],
)
def test_lost_settings_are_caught(standin, lost, message):
    words = ["env", *lost.split(), standin.root / "corerun", standin.app]
    assert (
        message
        in standin.run("collect", "-collection_type", "run_pgo_optrepeat", "--", *words, code=1)[
            "error"
        ]
    )


def test_the_argument_string_is_split_as_a_shell_would(standin):
    standin.run("collect", "corerun", f"{shlex.quote(str(standin.app))} -x 'a b'")
    assert standin.calls("corerun") == [[str(standin.app), "-x", "a b"]]
    assert Path("app.untyped.linux.x64.checked.mch").exists()


def test_the_script_of_upstreams_benchmark_runs(standin):
    launch = shlex.join([str(standin.root / "corerun"), str(standin.app)])
    Path("collect.sh").write_text(f"#!/bin/sh\nDOTNET_TieredCompilation=1 {launch}\n")
    Path("collect.sh").chmod(0o755)
    flags = [
        "--clean",
        "-log_file",
        "x.log",
        "-output_mch_path",
        "x_all.mch",
        "-log_level",
        "debug",
    ]
    assert standin.run("collect", *flags, "collect.sh")["contexts"] == 600


def test_the_bundled_payloads_run_under_corerun(standin, sdk):
    flags = ["-core_root", standin.root, "-collection_type", "run", "-payload", "samples/loops"]
    assert spmi_json("collect", *flags)["contexts"] == 200
    assert standin.calls("corerun") == [["bin/Loops.dll"]]


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"STANDIN_GIVES_UP_AFTER": 50}, "read 50 of 200"), ({"STANDIN_ABORTS": 1}, "SIGKILL")],
)
def test_an_mcs_that_loses_contexts_leaves_no_collection(standin, fault, message):
    env = fault | {"TMPDIR": Path.cwd()}
    assert message in standin.collect(output="out/c.mch", env=env, code=1)["error"]
    assert files_in(Path("out")) == []


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_fault_costs_one_context(standin, collected, fault):
    jit = standin_jit("jit.so", **{fault: ["Method2"]})
    result = standin.run(*REPLAY, "-jit_path", jit, "-compile", "1-4", "-timeout", 1, code=1)
    assert (result["succeeded"], [failure["context"] for failure in result["failures"]]) == (3, [3])
    assert spmi_json(*shlex.split(result["failures"][0]["repro"])[1:], code=1)["failed"] == 1


def test_a_crash_on_one_side_of_a_diff(standin, collected):
    jit = standin_jit("jit.so", crash=["Method77"])
    result = standin.run("asmdiffs", "-mch_files", "c.mch", "-diff_jit_path", jit, code=1)
    assert (result["compared"], result["failed"], len(result["failures"])) == (199, 1, 1)
    assert "jit.so" in result["failures"][0]["repro"]


def test_a_collection_that_always_crashes_is_given_up_and_the_others_still_run(standin, collected):
    part_of(Path("c.mch"), slice(150, None), "d.mch")
    jit = standin_jit("jit.so", crash=[f"Method{number}" for number in range(150)])
    before = len(standin.calls("superpmi"))
    words = ["-jit_path", jit, "--sequential", "--produce_repro", "-output_dir", "out"]
    result = standin.run(*REPLAY, "d.mch", *words, code=1)
    assert [(each["succeeded"], each["failed"]) for each in result["collections"]] == [
        (0, 200),
        (50, 0),
    ]
    assert all(text in result["error"] for text in ("c.mch", "crashed", "spmi replay"))
    assert len(standin.calls("superpmi")) - before < 60
    assert len(result["repros"]) == 20 + 100  # there is a limit for each reason


def test_cleaning_counts_what_it_drops_with_the_reasons(standin):
    standin_jit(
        standin.root / "libclrjit.so",
        crash=["Method1"],
        miss=["Method2"],
        **{"assert": ["Method3"]},
    )
    assert "dropped 3 of 200" in standin.collect(code=1)["error"]
    assert standin.collect("-max_dropped_percent", 2)["contexts"] == 197
    assert manifest("c.mch")["dropped_percent"] == 1.5
    reasons = " ".join(context["reason"] for context in manifest("c.mch")["dropped_contexts"])
    assert all(word in reasons for word in ("crashed", "ResolveToken", "a < b"))


def test_asserts_are_grouped_and_kept(standin, collected):
    jit = standin_jit("jit.so", **{"assert": ["Method4", "Method8", "Method9"]})
    result = standin.run(*REPLAY, "-jit_path", jit, "-output_dir", "out", code=1)
    assert result["error"].count("morph.cpp:42: a < b") == 1
    assert "The same in contexts 9, 10" in result["error"]
    assert "a < b" in Path("out/repro.c/5.txt").read_text()
    assert (
        standin.run("replay", "-mch_files", "out/repro.c/5.mc", "-jit_path", jit, code=1)["failed"]
        == 1
    )
    assert (
        "-error_limit" in standin.run(*REPLAY, "-jit_path", jit, "-error_limit", 2, code=1)["hint"]
    )


@pytest.mark.parametrize("name", ["replay", "asmdiffs", "tpdiff", "metricdiff"])
@pytest.mark.parametrize(
    ("behaviour", "message"),
    [({"no_csv": True}, "no whole -details"), ({"guid": "other"}, "Actual: other")],
)
def test_a_tool_that_did_not_work_is_a_failure(standin, collected, name, behaviour, message):
    standin_jit(standin.root / "libclrjit.so", **behaviour)
    assert message in standin.run(name, *(DIFF[:2] if name == "replay" else DIFF), code=1)["error"]


def test_a_users_option_beats_the_recorded_one(standin):
    standin.collect("-jitoption", "TailCallOpt=1")
    assert standin.run("asmdiffs", *DIFF, "-top", 0)["diffs"] == 50


def test_a_checked_jits_metrics_and_dumps(standin, collected):
    flags = [
        "--diff_jit_dump",
        "--gcinfo",
        "-tag",
        "mine",
        "-metrics",
        "PerfScore",
        "-top",
        1,
        "--altjit",
    ]
    result = standin.run("asmdiffs", *DIFF, *flags)
    assert (
        result["metrics"]["PerfScore"]["diff"] - result["metrics"]["PerfScore"]["base"] == 50 * 2.5
    )
    assert "| PerfScore |" in Path(result["reports"]["markdown"]).read_text()
    (listing,) = Path("cache/asm.mine.c/diff").iterdir()
    assert "JitGCDump" in listing.read_text()
    assert "JitDump" in Path("cache/jitdump.mine.c/base", f"{listing.stem}.txt").read_text()
    dumps = [Path("cache/jitdump.mine.c", side, f"{listing.stem}.txt") for side in ("base", "diff")]
    assert ["JitEnablePhaseChecks" in dump.read_text() for dump in dumps] == [False, False]
    paired = next(call for call in standin.calls("superpmi") if "-a" in call)
    assert paired.count("JitAlignLoops=0") == paired.count("AltJit=*") == 2
    assert paired.count("JitEnablePhaseChecks=0") == 1
    assert (
        "the code differs" in standin.run("asmdiffs", *DIFF, "--diff_with_release", code=1)["error"]
    )
    assert "-ignoreStoredConfig" in standin.calls("superpmi")[-1]


def test_metricdiff_and_summarize(standin, collected):
    shutil.copy("c.mch", "d.mch")
    for name in "cd":
        result = standin.run(
            "metricdiff",
            "-mch_files",
            f"{name}.mch",
            *DIFF[2:],
            "-output_dir",
            name,
            "--summary_as_json",
        )
    assert result["verdict"].startswith("2 of 2 metrics changed")
    reports = ["-summaries", "c/metricdiff_summary.json", "d/metricdiff_summary.json"]
    joined = standin.run(
        "summarize", "-summary_type", "metricdiff", *reports, "-output_long_summary_path", "all.md"
    )
    assert "400 of 400 contexts" in joined["verdict"]
    assert "ActualCodeBytes" in Path("all.md").read_text()
    assert (
        "report of metricdiff"
        in standin.run("summarize", "-summary_type", "tpdiff", *reports, code=1)["error"]
    )


def test_a_summary_hides_nothing(standin, collected):
    def summarize(kind, *folders, **settings):
        reports = [next(Path(folder).glob("*_summary.json")) for folder in folders]
        return standin.run("summarize", "-summary_type", kind, "-summaries", *reports, **settings)

    standin.run("metricdiff", *DIFF, "-output_dir", "moved")
    report = json.loads(Path("moved/metricdiff_summary.json").read_text())
    for name, shown in (("still", []), ("wrong", ["NoSuchMetric"])):
        Path(name).mkdir()
        Path(name, "x_summary.json").write_text(json.dumps(report | {"shown_metrics": shown}))
    assert summarize("metricdiff", "still", "moved")["verdict"].startswith("2 of 2 metrics")
    assert "twice" in summarize("metricdiff", "moved", "moved", code=1)["error"]
    assert "damaged" in summarize("metricdiff", "wrong", code=1)["error"]
    jit = standin_jit("jit.so", crash=["Method77"])
    standin.run(
        "asmdiffs", *DIFF, "-diff_jit_path", jit, "-top", 0, "-output_dir", "failed", code=1
    )
    assert "1 compilation failed" in summarize("asmdiffs", "failed", code=1)["error"]


def test_cross_targeting(standin, collected):
    standin_jit(standin.root / "libclrjit_universal_arm64_x64.so")
    standin.run(*REPLAY, "-target_arch", "arm64", "-target_os", "windows")
    call = standin.calls("superpmi")[-1]
    assert call[call.index("-target") + 1] == "arm64"
    assert call[-2].endswith("libclrjit_universal_arm64_x64.so")
    flags = [
        "-log_level",
        "DEBUG",
        "-arch",
        "x64",
        "-target_os",
        "windows",
        "-target_arch",
        "arm64",
        "-build_type",
        "Checked",
    ]
    standin.collect("-target_arch", "arm64", "-target_os", "windows", output="d.mch")
    standin.run("upload", *flags, "-mch_files", "d.mch", "-store", "store")
    assert Path("store", GUID, "windows/arm64/d.mch.zip").exists()


def test_a_collection_is_published_for_its_own_platform(standin):
    standin.collect("-arch", "x86")
    upload = ["-mch_files", "c.mch", "-store", "store"]
    refused = standin.run("upload", *upload, "-target_arch", "x64", code=2)
    assert "is for linux-x86, not for linux-x64" in refused["error"]
    standin.run("upload", *upload)
    assert Path("store", GUID, "linux/x86/c.mch.zip").exists()


@pytest.mark.slow
def test_inside_a_checkout_the_core_root_and_the_baseline_are_found(tmp_path):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    def commit(path, text):
        standin_jit(path)
        Path(path).write_text(text)
        git("add", path)
        git("commit", "-qm", "Change")
        return git("rev-parse", "HEAD")

    git("init", "-q")
    header = f"constexpr GUID JITEEVersionIdentifier = {{ /* {GUID.replace('1', '9')} */\n"
    commit("src/coreclr/inc/jiteeversionguid.h", header)
    built, unbuilt = (commit("src/coreclr/jit/morph.cpp", text) for text in "12")
    git("update-ref", "refs/remotes/origin/main", commit("README.md", ""))
    mine = commit("src/coreclr/jit/morph.cpp", "3")
    for name, growth in ((built, 1), (mine, 50)):
        standin_jit(f"rolling/builds/{name}/linux/x64/Checked/libclrjit.so", grow=growth)
    tools = make_standin(tmp_path / "artifacts/tests/coreclr/linux.x64.Checked/Tests/Core_Root")
    os.chdir("src")
    common = ["-spmi_location", tmp_path / "cache", "--offline"]
    done = spmi("collect", "corerun", tools.app, "-output_mch_path", "c.mch", *common)
    assert f"the build has the JIT-EE version {GUID}" in done.stderr
    assert manifest("c.mch")["jit_ee_version"] == GUID

    arguments = ["asmdiffs", "-mch_files", "c.mch", "-top", 0, *common]
    assert "-jit_store" in spmi(*arguments, code=1).stderr
    done = spmi(*arguments, "-jit_store", tmp_path / "rolling")
    assert f"{unbuilt} has no rolling build" in done.stderr
    assert "200 diffs, -200 bytes" in done.stdout
    assert "-200 bytes" in spmi(*arguments, "-base_git_hash", built[:10]).stdout  # from the cache
    assert "linux.x64.Release" in spmi("tpdiff", *arguments[1:3], *common, code=1).stderr


def test_skipping_the_collection_needs_no_tools_when_there_is_nothing():
    Path("temp").mkdir()
    flags = [
        "--skip_collection_step",
        "--clean",
        "-temp_dir",
        "temp",
        "-output_mch_path",
        "c.mch",
        "-core_root",
        "temp",
    ]
    assert "no recordings" in spmi("collect", *flags, code=1).stderr
    Path("c.mch.mct").touch()
    spmi("collect", *flags, "--ci")
    assert Path("c.mch").read_bytes() == b"ZEROLENGTH"
    assert files_in(Path()) == ["c.mch"]


def test_a_checkout_that_is_not_built_stops_only_what_needs_its_tools(small):
    header = Path(GUID_HEADER)
    header.parent.mkdir(parents=True)
    header.touch()
    assert spmi_json("info", small)["engine"] == "builtin"
    assert "Build it" in spmi("replay", "-mch_files", small, "--offline", code=1).stderr


def test_a_checkout_with_only_the_product_replays_but_does_not_record(tmp_path, standin, collected):
    Path(standin_jit(GUID_HEADER)).touch()
    tools = make_standin(tmp_path / "artifacts/bin/coreclr/linux.x64.Checked")
    common = ["-spmi_location", "cache", "--offline"]
    assert spmi_json(*REPLAY, "-method", "*:Method1", *common)["succeeded"] == 1
    base = ["-base_jit_path", tools.root / "libclrjit.so", "-top", 0]
    assert spmi_json("asmdiffs", *DIFF, *base, *common)["diffs"] == 50
    refused = spmi_json("collect", "corerun", tools.app, *common, code=1)
    assert refused["error"].endswith("linux.x64.Checked/Tests/Core_Root")
    statuses = {check["name"]: check["status"] for check in spmi_json("doctor", *common)["checks"]}
    assert (statuses["Core_Root"], statuses["superpmi"]) == ("absent", "ok")
    elsewhere = ["-build_type", "Debug", "-product_location", standin.root]
    assert spmi_json(*REPLAY, *elsewhere, *common)["succeeded"] == 200


def test_a_broken_dumpmap_hides_no_result(standin, collected):
    broken = {"STANDIN_MAP_ABORTS_AT": 3}
    jit = standin_jit("jit.so", **{"assert": ["Method4"]})
    before = len(standin.calls("superpmi"))
    failed = standin.run(*REPLAY, "-jit_path", jit, "--sequential", env=broken, code=1)
    assert ":Method4(int,long)): the JIT asserted" in failed["error"]
    assert len(standin.calls("superpmi")) == before + 1
    diffs = standin.run("asmdiffs", *DIFF, "-top", 1, env=broken)
    assert diffs["diffs"] == 50
    assert diffs["changes"][0]["name"].endswith(":Method3(int,long)")
    found = standin.run("methods", "c.mch", "-method", "*:Method150", env=broken)["methods"]
    assert [method["context"] for method in found] == [151]
    assert standin.run("info", "c.mch", env=broken)["methods"] is None


def test_contexts_that_no_tool_names_have_numbers(standin):
    broken = {"STANDIN_MAP_ABORTS_AT": 1}
    standin_jit(standin.root / "libclrjit.so", release=True, miss=["Method199"])
    assert standin.collect(env=broken)["dropped"] == 1
    done = spmi("asmdiffs", *standin.flags, *DIFF, "-top", 1, "--json", env=broken)
    assert json.loads(done.stdout)["changes"][0]["name"] == "context 4"
    assert done.stderr.count("left out 199 contexts") == 1


def test_both_forms_of_a_miss_name_their_call(standin, collected):
    result = standin.run(*REPLAY, "-jitoption", "EnableAVX=0")
    assert result["missed_calls"] == {"ResolveToken": 10, "GetFieldType": 10}


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("""'IsFieldStatic != nullptr' failed ("Didn't find anything for 1")""", "IsFieldStatic"),
        ("'GetClassAttribs->GetIndex(CastHandle(cls)) != -1' failed", "GetClassAttribs"),
        ("""'this != nullptr' failed ("There is no such LWM")""", "an unnamed call"),
        ("failed (missing map GetMethodSig)", "GetMethodSig"),
    ],
)
def test_the_misses_of_other_versions(text, call):
    printed = f"MISSING: Method context 7 failed to replay: SuperPMI assertion {text}\n"
    assert explanations(printed) == {(7, "missed"): call}


def test_coredistools_is_brought_to_superpmi(standin, collected):
    library = standin.root / "libcoredistools.so"
    (standin.root / "R2RDump").mkdir()
    library = library.rename(standin.root / "R2RDump" / library.name)
    assert standin.run("asmdiffs", *DIFF, "-top", 0)["diffs"] == 50
    assert not (standin.root / library.name).exists()
    library.unlink()
    refusal = standin.run("asmdiffs", *DIFF[2:], "-store", "absent", code=1)  # before any download
    assert "Microsoft.NETCore.CoreDisTools" in refusal["hint"]


@pytest.mark.parametrize("name", ["tpdiff", "metricdiff"])
def test_every_diff_saves_its_failures_when_asked(standin, collected, name):
    jit = standin_jit("jit.so", crash=["Method2"])
    words = ["-mch_files", "c.mch", "-compile", "1-4", "-diff_jit_path", jit, "-output_dir", "out"]
    words += ["-repeat", 2] if name == "tpdiff" else []
    standin.run(name, *words, "--produce_repro", code=1)
    assert files_in(Path("out/repro.c")) == ["3.mc", "3.txt"]


def test_collect_takes_upstreams_error_limit(standin):
    assert standin.collect("--clean", "-error_limit", 1)["contexts"] == 200


def test_the_command_of_a_failed_mcs_can_be_run_again(standin):
    failed = standin.collect(env={"STANDIN_ABORTS": 1, "TMPDIR": Path.cwd()}, code=1)
    command = shlex.split(failed["hint"].removeprefix("The command was: "))
    assert subprocess.check_output(command, text=True, env={}) == "Loaded 200, Saved 200\n"


def test_merge_mch_files(standin, collected):
    standin.collect(output="d.mch")
    flags = ["--merge_mch_files", "--skip_collection_step", "-mch_files", "c.mch", "d.mch"]
    assert standin.run("collect", *flags, "-output_mch_path", "both.mch")["contexts"] == 400


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["asmdiffs", "--git_diff"], "does not support --git_diff"),
        (["replay", "--altjit"], "-altjit needs the tools"),
        (["replay", "-target_arch", "arm64"], "another platform needs the tools"),
        (["collect", "--crossgen2", "-assemblies", "."], "needs the tools"),
        (["collect", "--tiered_pgo", "--tiered_compilation", "x"], "do not go"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(words, message):
    assert message in spmi(*words, "--offline", code=2).stderr


def test_doctor_with_no_core_root(runtime):
    checks = {check["name"]: check for check in spmi_json("doctor")["checks"]}
    assert runtime.version in checks["runtime"]["detail"]
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert (
        "missing: runtime" in spmi("doctor", "-spmi_location", "empty", "--offline", code=1).stderr
    )
