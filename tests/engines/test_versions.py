""".NET 8 and 9, and how spmi comes to use them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import (
    GUID,
    ROOT,
    collect,
    in_long_run,
    manifest,
    methods,
    payload_file,
    spmi,
    spmi_json,
)

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.finder import Finder
from spmi.dotnet.frameworks import wanted_series
from spmi.engines.builtin.native.table import load_tables
from spmi.listing.x64 import diffable
from spmi.support.locations import Cache

VERSIONS = {"8": "8.0.15", "9": "9.0.4"}
TYPES = {"8": ["run", "run_tiered", "run_pgo"]}
TYPES["9"] = [*TYPES["8"], "run_pgo_optrepeat"]
SOME_SAMPLES = "samples/virtuals samples/simd samples/pinvokes samples/async"

each_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture(scope="session")
def sdk_of(sdk, tools_cache):
    return lambda version: Finder(Cache(tools_cache)).sdk(None, f"{version}.0")


@pytest.fixture(scope="session")
def built_for(once, sdk_of):
    """built_for(version) is a folder with Workload.dll, Shop.dll and Operands.dll."""

    def get(version):
        def build(folder):
            sdk = sdk_of(version)
            shutil.copytree(ROOT / "tests" / "programs", folder, dirs_exist_ok=True)
            copy_references(sdk, folder)
            compile_program(sdk, folder, "plugin/Plugin.dll", ["Plugin.cs"])
            sources = ["Workload.cs", "-r:plugin/Plugin.dll"]
            compile_program(sdk, folder, "bin/Workload.dll", sources)
            compile_program(sdk, folder, "bin/Shop.dll", ["Shop.cs"])
            compile_program(sdk, folder, "bin/Operands.dll", ["Operands.cs"])

        return once(f"programs-{version}", build) / "bin"

    return get


@pytest.fixture(scope="session")
def recorded_on(once, built_for):
    def get(version):
        def build(folder):
            command = ["dotnet", built_for(version) / "Workload.dll", "awkward"]
            shadows = ["-shadow_jit_option", "JitConstCSE=3", "--wide"]
            collect(folder / f"net{version}.mch", "--disable_r2r", *shadows, "--", *command)

        return once(f"awkward-{version}", build) / f"net{version}.mch"

    return get


def test_the_tables_list_only_calls_that_they_have():
    tables = load_tables()
    assert len({table.guid for table in tables}) == 3
    for table in tables:
        assert set(table.unseen) < {call.name for call in table.interfaces["jit_info"]}


@pytest.mark.parametrize(
    ("version", "kind", "payloads"),
    [(version, TYPES[version][-1], SOME_SAMPLES) for version in TYPES]
    + [in_long_run(version, kind, "samples") for version in TYPES for kind in TYPES[version]],
)
def test_the_samples_replay_identically(sdk_of, version, kind, payloads):
    collect("c.mch", "-runtime", version, "-payload", *payloads.split(), kind=kind)
    replayed = spmi_json("replay", "-mch_files", "c.mch")
    assert (manifest("c.mch")["runtime"], manifest("c.mch")["dropped"]) == (VERSIONS[version], 0)
    assert replayed["identical"] == replayed["contexts"] > 2500


@each_version
def test_a_program_runs_and_replays_on_the_version_that_it_asks_for(recorded_on, version):
    collection = recorded_on(version)
    facts = manifest(collection)
    assert (facts["runtime"], facts["dropped"]) == (VERSIONS[version], 0)
    assert len([method for method in methods(collection) if not method["code_bytes"]]) == 2
    assert spmi_json("replay", "-mch_files", collection)["identical"] == facts["contexts"]
    diffs = spmi_json(
        "asmdiffs", "-mch_files", collection, "-diff_jit_option", "JitConstCSE=3", "--exact"
    )
    assert (diffs["outcome"], diffs["missed"], diffs["unsure"]) == ("different", 0, 0)


@each_version
def test_the_code_is_what_the_jit_lists_with_no_shim(sdk_of, built_for, recorded_on, version):
    settings = {"TieredCompilation": "0", "ReadyToRun": "0"}
    settings |= {"JitDisasmSummary": "1", "JitStdOutFile": "listed.txt"}
    environment = os.environ | {f"DOTNET_{name}": value for name, value in settings.items()}
    command = [sdk_of(version).runtime.host, built_for(version) / "Workload.dll", "awkward"]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    pattern = r"JIT compiled ([^\[(]*).* \[(?:Tier-0 switched (?:to )?)?(\w+).*, IL size=(\d+),"
    listed = set(re.findall(pattern, Path("listed.txt").read_text()))

    compiled = [method for method in methods(recorded_on(version)) if method["code_bytes"]]
    # These JITs have other words than spmi for some types, so only the start of a name counts.
    recorded = {(re.split(r"[\[(]", m["name"])[0], m["tier"], str(m["il_bytes"])) for m in compiled}
    racy = re.compile("Finalize|DestroyScout|Gen2GcCallback")
    assert len(listed) > 300
    assert {row for row in recorded ^ listed if not racy.search(row[0])} == set()


@each_version
def test_listings_have_names(recorded_on, version):
    printed = spmi("disasm", recorded_on(version), "-method", "Workload:Main").stdout
    assert re.search(r"call +\[Workload:\w+\(", printed)


@each_version
def test_pmi(sdk_of, version):
    assembly = sdk_of(version).runtime.framework / "System.Collections.Concurrent.dll"
    collect("c.mch", "-runtime", version, "-assemblies", assembly, kind="pmi")
    assert manifest("c.mch")["dropped"] == 0
    assert len(methods("c.mch", "System.Collections.Concurrent.*")) > 300


def test_a_setting_that_the_jit_does_not_read_fails_the_type(sdk_of):
    sdk_of("8")
    refused = spmi("collect", "-collection_type", "run_pgo_optrepeat", "-runtime", 8, code=1).stderr
    assert re.search(r"JitOptRepeat, which the JIT of \.NET 8\.0\.15 .* does not read", refused)
    assert "Recording" not in refused


def test_a_named_runtime_beats_the_programs_own(built_for):
    collect("c.mch", "-runtime", 10, "--", "dotnet", built_for("8") / "Shop.dll")
    assert manifest("c.mch")["jit_ee_version"] == GUID


def test_payloads_for_two_versions_are_refused(built_for):
    programs = {f"on{version}": ["dotnet", built_for(version) / "Shop.dll"] for version in "89"}
    arguments = ["-collection_type", "run", "-payload", payload_file(Path("p.toml"), **programs)]
    assert "-runtime 9.0" in spmi("collect", *arguments, code=2).stderr


def test_a_payload_on_two_versions_fails_unless_one_is_named(sdk_of, built_for, program):
    script = '"$0" "$1" && dotnet "$2"'
    older = [sdk_of("8").runtime.host, built_for("8") / "Shop.dll"]
    command = ["--", "sh", "-c", script, *older, program("Shop")]
    assert "-runtime 8.0" in spmi_json("collect", *command, code=1)["error"]
    spmi("plan", "-output_dir", "plan", *command)
    spmi("run-partition", "plan", "-partition_index", 0, "-output_mch_path", "p.mch", code=1)
    assert "several versions" in manifest("p.mch")["payloads"][0]["reason"]

    notes = spmi_json("collect", "-runtime", 10, *command)["payloads"][0]["notes"]
    assert notes[0].endswith("is that of .NET 8.0")


def test_compare_shows_what_an_upgrade_does(built_for):
    command = ["dotnet", built_for("8") / "Workload.dll", "twins"]
    result = spmi_json("compare", "-base_runtime", 8, "-diff_runtime", 10, "--", *command)
    runtimes = [manifest(result["recordings"][side])["runtime"] for side in ("base", "diff")]
    assert [runtime.split(".")[0] for runtime in runtimes] == ["8", "10"]
    assert result["outcome"] == "different"
    own = [change for change in result["changes"] if change["assembly"] == "Workload"]
    assert {change["il_changed"] for change in own} == {False}
    assert not [name for name in result["added"] + result["removed"] if "Workload:" in name]


def test_two_versions_differ_only_where_real_runs_do(sdk_of, runtime, built_for):
    program = [built_for("8") / "Workload.dll", "twins"]
    settings = {"TieredCompilation": "0", "JitDisasm": "Workload:*", "JitDisasmDiffable": "1"}
    settings |= {"ROLL_FORWARD": "Major", "JitAlignLoops": "0"}
    code = []
    for name, host in (("8.txt", sdk_of("8").runtime.host), ("10.txt", runtime.host)):
        variables = {f"DOTNET_{key}": value for key, value in settings.items()}
        environment = os.environ | variables | {"DOTNET_JitStdOutFile": name}
        subprocess.run([host, *program], env=environment, check=True, capture_output=True)
        listings = Path(name).read_text().split("; Assembly listing for method ")[1:]
        code.append({each.split("(")[0]: re.findall(r"\n {7}(\w.*)", each) for each in listings})
    real = {name: code[0][name] != code[1][name] for name in {*code[0]} & {*code[1]}}
    assert set(real.values()) == {True, False}

    for version in (8, 10):
        collect(f"{version}.mch", "-runtime", version, "--", "dotnet", *program)
    sides = ["-base_mch_files", "8.mch", "-diff_mch_files", "10.mch", "-method", "Workload:*"]
    changed = {each["name"].split("(")[0] for each in spmi_json("asmdiffs", *sides)["changes"]}
    assert {name: name in changed for name in real} == real


@pytest.mark.parametrize("version", [8, 9, 10])
def test_spmi_makes_a_listing_diffable_as_the_jit_does(built_for, version):
    def listings(*flags):
        found = spmi_json("disasm", "c.mch", "-method", "*", *flags)["listings"]
        return [re.sub(r"(?<=\S)  ; .*", "", each["listing"]) for each in found]

    command = ["dotnet", built_for("8") / "Operands.dll"]
    collect("c.mch", "--disable_r2r", "-runtime", version, "--", *command)
    own = listings("--diffable")
    for sign in (
        "+D1FFAB1EH]",
        "[D1FFAB1EH]",
        "[rsp-0x18",
        "FFFFF]",
        ", 0xD1FFAB1E",
        ", 0x3FFFF",
        "- G_M000_IG02",
    ):
        assert any(sign in listing for listing in own), sign
    assert [diffable(each) for each in listings()] == own


@pytest.mark.parametrize("series", ["8", "9"])
def test_heat_on_earlier_runtimes(built_for, series):
    flags = ["-diff_jit_option", "JitConstCSE=3", "-runtime", series, "-payload", "samples/loops"]
    result = spmi_json("compare", *flags)
    assert result["cpu_ms"][0] > result["cpu_ms_outside"][0]
    assert spmi_json("profile", "record", *flags[2:])["samples"] > 0


def test_eventpipe_on_a_runtime_that_marks_samples_wrongly(built_for):
    flags = ["-diff_jit_option", "JitConstCSE=3", "-runtime", 9, "-payload", "samples/loops"]
    assert "as on .NET 9" in spmi_json("compare", *flags, "-sampler", "eventpipe")["unsampled"][0]


def test_a_script_for_another_version_is_told_to_name_it(built_for):
    command = ["--", "env", "dotnet", built_for("9") / "Shop.dll"]
    assert "-runtime VERSION" in spmi_json("collect", "-runtime", 8, *command, code=1)["hint"]


def test_a_profile_is_taken_on_the_programs_version(sdk_of):
    sdk_of("8")
    spmi("pgo", "collect", "-runtime", 8, "-payload", "samples/virtuals", "-output", "p.jit")
    assert "Virtuals" in Path("p.jit").read_text()


def test_all_versions_share_a_store_and_a_replay(recorded_on, small):
    collections = [recorded_on("8"), recorded_on("9"), small]
    contexts = [manifest(each)["contexts"] for each in collections]
    assert spmi_json("replay", "-mch_files", *collections)["identical"] == sum(contexts)
    assert "different JIT-EE" in spmi("asmdiffs", "-mch_files", *collections, code=1).stderr

    spmi("upload", "-store", "store", "-mch_files", *collections)
    for flags, expected in zip((["-runtime", 8], ["-runtime", 9], []), contexts, strict=True):
        assert spmi_json("replay", "-store", "store", *flags)["identical"] == expected
    assert len(spmi_json("download", "-store", "store", "-runtime", 8)["files"]) == 1
    for command in (["list-collections"], ["prune", "-keep", 1], ["download", "-filter", "net8"]):
        assert "of .NET 8.0, 9.0" in spmi(*command, "-store", "store", code=None).stderr


def test_a_jit_of_another_version_is_refused_by_name(recorded_on, runtime):
    refused = spmi(
        "replay", "-mch_files", recorded_on("8"), "-jit_path", runtime.jit, code=1
    ).stderr
    assert re.search(r"\(\.NET 8\.0\).*net8\.mch\n.*\(\.NET 10\.0\).*libclrjit", refused)
    refused = spmi("collect", "-runtime", 8, "-jit_path", runtime.jit, "--", "true", code=1).stderr
    assert "different JIT-EE versions" in refused


@pytest.mark.parametrize(
    ("options", "series"),
    [
        ('"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}', "8.0"),
        ('"frameworks": [{"name": "Microsoft.AspNetCore.App", "version": "9.0.0-rc.1"}]', "9.0"),
        ('"includedFrameworks": [{"name": "Microsoft.NETCore.App", "version": "8.0.4"}]', "8.0"),
        ('"rollForward": "LatestMajor", "framework": {"name": "A", "version": "8.0.0"}', None),
        ('"framework": 7', None),
        ('/* old */ "framework": {"name": "a//b", // why\n "version": "8.0.0"}', "8.0"),
    ],
)
def test_what_a_runtime_config_asks_for(options, series):
    Path("c.json").write_text(f'{{"runtimeOptions": {{{options}}}}}', encoding="utf-8-sig")
    assert wanted_series(Path("c.json")) == series
