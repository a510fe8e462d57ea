"""BenchmarkDotNet projects. benchmark_projects.py says how to run these on the real one."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from benchmark_projects import GOOD, REAL_PROJECT
from support import manifest, methods, spmi, spmi_json

from spmi.mch.collection import CollectionFile
from spmi.mch.header import ContextInfo, Trait
from spmi.support.processes import Command, run_command
from spmi.workloads.benchmarkdotnet import cases, names, output
from spmi.workloads.benchmarkdotnet.harness import Harness, coverage
from spmi.workloads.benchmarkdotnet.performance import COLLECTIONS, performance_projects
from spmi.workloads.payload import Case, Payload

CLASSES = [
    "Bench/Bench.Lookup",
    "Bench/Bench.OneCall",
    "Bench/Bench.Outer.Nested",
    "Bench/Bench.Pair<Int32, Int64>",
    "Bench/Bench.Pair<Int32, Outer.Nested>",
    "Bench/Bench.Sums",
    "Bench/Bench.Text",
    "Bench/Bench.Variables",
]
stand_in_only = pytest.mark.skipif(REAL_PROJECT is not None, reason="it injects a fault")


@pytest.fixture(autouse=True)
def _variables(benchmark_projects, monkeypatch):
    for name, value in benchmark_projects.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def witness(tmp_path, monkeypatch):
    """Returns what each process of the project said of itself."""
    (tmp_path / "witness").mkdir()
    monkeypatch.setenv("BENCH_WITNESS", str(tmp_path / "witness"))
    return lambda: sorted(path.read_text() for path in (tmp_path / "witness").iterdir())


@pytest.fixture
def assembly(built_benchmarks):
    return built_benchmarks


def collect(project, *filters, kind="run", flags=(), **settings):
    arguments = ["-collection_type", kind, "-benchmark_project", project, *flags]
    return spmi_json("collect", *arguments, "-benchmark_filter", *filters, **settings)


@pytest.fixture
def main_job(once, benchmark_projects):
    """The result of run_pgo_optrepeat on the project file, and what its processes said."""

    def build(folder):
        project = benchmark_projects.write(folder / "project" / "Bench.csproj")
        (folder / "witness").mkdir()
        flags = ["-partition_count", 2, "-log_dir", "logs"]
        env = {"BENCH_WITNESS": folder / "witness"}
        globs = [*GOOD, "*.Lookup.*", "*.OneCall.*"]
        kind = "run_pgo_optrepeat"
        result = collect(project, *globs, kind=kind, flags=flags, env=env, cwd=folder)
        (folder / "result.json").write_text(json.dumps(result))

    folder = once("benchmarks-main-job", build)
    return json.loads((folder / "result.json").read_text()) | {"folder": folder}


def test_each_class_has_its_outcome_and_duration(main_job):
    assert [payload["name"] for payload in main_job["payloads"]] == CLASSES
    assert all(each["status"] == "ok" and each["seconds"] > 0 for each in main_job["payloads"])


def test_the_manifest_has_the_assemblies_that_ran_in_a_copy(main_job):
    assert "Bench" in [each["name"] for each in manifest(main_job["mch"])["assemblies"]]


def test_the_benchmarks_own_methods_reach_tier1_with_profile_data(main_job):
    contexts = CollectionFile.open(Path(main_job["mch"])).describe()
    profiled = {
        context.name
        for context in contexts
        if context.tier == "Tier1" and context.traits & Trait.DYNAMIC_PROFILE
    }
    assert {"Bench.Text:Words()", "Bench.Sums:Loop()", "Bench.Pair`2[int,long]:Count()"} <= profiled
    assert "Bench.OneCall:Largest()" in profiled  # it gets one quick call in each iteration
    assert not [note for each in main_job["payloads"] for note in each["notes"]]


def test_a_benchmark_is_optimized_for_its_own_types_and_not_the_harnesss(main_job):
    """The harness has dictionaries too, and all those of classes share their code and profile."""
    flags = ["-method", "Bench.Lookup:Strings", "-tier", "Tier1"]
    listing = spmi("disasm", main_job["mch"], *flags).stdout
    assert "NonRandomizedStringEqualityComparer" in listing
    assert "BenchmarkDotNet" not in listing


def test_no_tier1_code_names_a_type_of_the_harness_or_of_our_hook(main_job):
    flags = ["-tier", "Tier1", "-grep", "BenchmarkDotNet|Perfolizer|Pragmastat|SpmiPace"]
    assert "no listing matches" in spmi("methods", main_job["mch"], *flags, code=1).stderr


def test_a_case_ends_when_tiering_has_settled(main_job):
    (log,) = (main_job["folder"] / "logs").glob("*.Lookup.stdout.log")
    assert log.read_text().endswith("// spmi: tiering has settled\n")


@pytest.mark.long
def test_a_slow_case_ends_once_its_own_code_is_optimized(assembly):
    result = collect(assembly, "*.Slow.*", kind="run_pgo", flags=["-log_dir", "logs"])
    (log,) = Path("logs").glob("*.Slow.stdout.log")
    assert log.read_text().count("WorkloadActual") < 85
    assert "Tier1" in {each["tier"] for each in methods(result["mch"], "*.Slow:Nap")}


def test_the_harness_is_stripped_and_the_rest_replays_identically(main_job):
    text = json.dumps(methods(main_job["mch"]))
    assert not any(name in text for name in ("BenchmarkDotNet", "Perfolizer", "Pragmastat"))
    assert "SpmiPace" not in text
    assert manifest(main_job["mch"])["stripped"] > 0
    replayed = spmi_json("replay", "-mch_files", main_job["mch"])
    assert replayed["identical"] == replayed["contexts"] == main_job["contexts"]


def test_only_the_cases_get_the_shim_and_the_settings(main_job):
    said = {path.read_text() for path in (main_job["folder"] / "witness").iterdir()}
    in_cases = {f"{who} 1 True" for who in ("Text", "Sums10", "Sums1000", "cleanup")}
    assert said == {"host - False", *in_cases}


def test_one_build_serves_every_class_and_leaves_nothing_in_the_project(main_job):
    logs = (main_job["folder"] / "logs").glob("*.host-*.log")
    assert sum(log.read_text().count("exe(s) in Parallel: Start") for log in logs) == 1
    assert not [path for path in main_job["folder"].rglob(".spmi-*") if path.is_dir()]


def test_every_recorded_context_is_accounted_for(main_job):
    counts = manifest(main_job["mch"])
    assert counts["recorded"] > 4 * counts["contexts"]  # each case starts up again
    assert counts["recorded"] == sum(
        counts[name] for name in ("contexts", "duplicates", "dropped", "stripped")
    )


def test_partitions_that_run_at_once_each_record_their_own_class(assembly):
    """Both classes name their job, so their hosts give their programs the same name."""

    def partition(index):
        flags = ["-partition_count", 2, "-partition_index", index]
        result = collect(assembly, "*.Text.*", "*.Sums.*", flags=flags)
        found = {method["name"] for method in methods(result["mch"], "Bench.*")}
        return result["payloads"][0]["name"], found & {"Bench.Text:Words()", "Bench.Sums:Loop()"}

    with ThreadPoolExecutor(2) as pool:
        assert dict(pool.map(partition, [0, 1])) == {
            "Bench/Bench.Sums": {"Bench.Sums:Loop()"},
            "Bench/Bench.Text": {"Bench.Text:Words()"},
        }


def test_a_filter_on_parameters_runs_only_those(assembly, witness):
    collect(assembly, "*Loop(Size: 10)")
    assert [text for text in witness() if not text.startswith("host")] == ["Sums10 - True"]


def test_a_filter_that_matches_nothing(assembly):
    assert "lists no benchmark" in collect(assembly, "*Absent*", code=1)["error"]


@pytest.mark.parametrize(
    ("glob", "variable", "cause"),
    [
        ("*.Throwing.*", "", "Throwing.Bad:\n  | System.InvalidOperationException: the input"),
        ("*.Invalid.*", "", '\n  | Only 1 benchmark method in a group can have "Baseline'),
        ("*.Inside.*", "", "runs in BenchmarkDotNet's own process"),
        ("*.Text.*", "BENCH_BREAKS_BUILD", "error NU1100: Unable to resolve"),
        ("*.Text.*", "BENCH_IGNORES_ARGUMENTS", "the Main of Bench.dll ignores its arguments"),
        pytest.param(
            "*.Text.*",
            "BENCH_SKIPS_THE_METHOD",
            "the method of Bench.Text.Words was not recorded",
            marks=stand_in_only,
        ),
    ],
)
def test_each_failure_has_its_own_cause(assembly, glob, variable, cause):
    result = collect(assembly, glob, env={variable or "NONE": 1}, code=1)
    assert cause in result["error"]
    assert not any(" | " in each["reason"] for each in result.get("payloads", ()))
    assert not list(Path().glob("*.mch"))


def test_a_project_that_does_not_compile(benchmark_projects, tmp_path):
    project = benchmark_projects.write(tmp_path / "Bench.csproj")
    Path("Broken.cs").write_text("#warning noise\nclass Broken { Absent field; }")
    error = collect(project, "*", code=1)["error"]
    assert "cannot build Bench.csproj" in error
    assert "CS0246" in error
    assert "noise" not in error


def test_a_bad_class_costs_only_itself(assembly):
    filters = ["*.Text.*", "*.Invalid.*", "*.Throwing.*", "*.Inside.*", "*.Hanging.*"]
    result = collect(assembly, *filters, flags=["--allow_partial", "-timeout", 6])
    assert {each["name"].rpartition(".")[2]: each["status"] for each in result["payloads"]} == {
        "Hanging": "timeout",
        "Inside": "failed",
        "Invalid": "failed",
        "Text": "ok",
        "Throwing": "failed",
    }


def test_a_class_that_cannot_run_stops_the_others_before_they_start(assembly, witness):
    assert "1 of 2 payloads failed" in collect(assembly, "*.Text.*", "*.Invalid.*", code=1)["error"]
    assert set(witness()) == {"host - False"}


def test_a_pgo_collection_with_no_optimized_benchmark_fails(assembly):
    flags = ["-jitoption", "TC_CallCounting=0"]
    error = collect(assembly, "*.Text.*", kind="run_pgo", flags=flags, code=1)["error"]
    assert "tiering optimized none of the benchmarks' own code" in error


def test_an_assembly_that_was_copied_away_starts_in_the_current_folder(assembly, tmp_path):
    copy = shutil.copytree(assembly.parent, tmp_path / "elsewhere" / "copy") / assembly.name
    flags = ["-output_mch_path", tmp_path / "c.mch"]
    collect(copy, "*.Text.*", flags=flags, cwd=assembly.parents[3])
    assert methods("c.mch", "Bench.Text:Words")


def test_a_plan_needs_neither_the_project_nor_an_sdk(benchmark_projects, older_runtime, tmp_path):
    project = benchmark_projects.write(tmp_path / "project" / "Bench.csproj")
    flags = ["-benchmark_project", project, "-benchmark_filter", "*.Variables.*", "*.Sums.*"]
    flags += ["-collection_type", "run", "-partition_count", 2, "-dotnet", older_runtime.root]
    first, second = (spmi_json("plan", *flags, "-output_dir", name) for name in ("plan", "again"))
    assert first["id"] == second["id"]  # so that an interrupted run on Dask resumes
    shutil.rmtree("project")
    bare = ["-dotnet", older_runtime.root, "-spmi_location", "empty", "--offline"]
    for index in (0, 1):
        spmi("run-partition", "plan", "-partition_index", index, *bare)
    merged = spmi_json("merge-mch", "-plan", "plan", "-pattern", "*.mch", "-output_dir", "all")
    assert len(methods(merged["mch"], "Bench.Variables:Needed", "Bench.Sums:Loop")) == 2
    assert manifest(merged["mch"])["stripped"] > 0


def test_planning_refuses_a_class_that_cannot_run(assembly):
    flags = ["-collection_type", "run", "-benchmark_project", assembly, "-benchmark_filter"]
    flags += ["*.Text.*", "*.Invalid.*"]
    assert "Only 1 benchmark method" in spmi("plan", *flags, code=1).stderr
    spmi("plan", *flags, "--allow_partial", "-partition_count", 1)
    assert spmi_json("run-partition", "plan", "-partition_index", 0, code=1)["missing"] == [
        "Bench/Bench.Invalid"
    ]


def test_a_performance_checkout(benchmark_projects, tmp_path):
    benchmark_projects.write(tmp_path / "performance/src/benchmarks/micro/MicroBenchmarks.csproj")
    flags = ["-collection_type", "run", "-performance_directory", "performance"]
    flags += ["-benchmark_filter", "*.Text.*"]
    Path("performance/global.json").write_text('{"sdk": {"version": "99.0.100"}}')
    Path("performance/global.net10.json").write_text("{}")
    assert "global.net10.json over global.json" in spmi_json("collect", *flags, code=1)["hint"]
    shutil.copy("performance/global.net10.json", "performance/global.json")
    assert spmi_json("collect", *flags)["mch"].endswith("/benchmarks.run.linux.x64.release.mch")


def test_only_the_demos_that_have_a_category_are_run(tmp_path):
    for name in COLLECTIONS["realworld"]:
        path = tmp_path / "src" / "benchmarks" / f"{name}.csproj"
        path.parent.mkdir(parents=True)
        path.touch()
    demos = performance_projects(tmp_path, "realworld", [], tmp_path)[0].filters
    assert names.matches_any("DemoBenchmarks.OneBodyConstraintBenchmarks.Contact1", demos)
    assert not names.matches_any("DemoBenchmarks.OneBodyConstraintBenchmarksDeep.Contact1", demos)
    assert not names.matches_any("DemoBenchmarks.ConvexCollisionTesterBenchmarks.Box", demos)


def test_the_real_listing_is_read_whole(shared_data):
    listing = (shared_data / "benchmarkdotnet" / "listing.txt").read_text()
    assert output.listed_benchmarks(f"Version 1.2\n[120.590 ns ; 136.0)\n{listing}") == (
        listing.splitlines()
    )


@pytest.mark.parametrize(
    ("name", "assembly_name", "is_owned"),
    [
        ("Pragmastat.Sample:.ctor(double[])", None, True),
        (
            "System.Collections.Generic.List`1[BenchmarkDotNet.Reports.Measurement]:Add(int)",
            "",
            True,
        ),
        ("System.Linq.Enumerable:ToArray[Perfolizer.Horology.TimeInterval](int)", "", True),
        ("<PrivateImplementationDetails>:ComputeStringHash(int)", "BenchmarkDotNet", True),
        ("Mine.Lists:Fill(BenchmarkDotNet.Engines.Consumer)", "Mine", False),
        ("Mine.BenchmarkDotNet.Lists:Fill()", "Mine", False),
        ("BenchmarkDotNet.Samples.IntroBasic:Sleep()", "BenchmarkDotNet.Samples", False),
    ],
)
def test_what_belongs_to_the_harness(name, assembly_name, is_owned):
    case = Case(name="BenchmarkDotNet.Samples.IntroBasic.Sleep", program="a.dll", arguments=[])
    payload = Payload(name="IntroBasic", command=["dotnet"], directory=Path(), cases=[case])
    assert Harness.of([payload]).owns(ContextInfo(1, name, assembly_name)) == is_owned


@pytest.mark.parametrize(
    ("tiers", "is_named"),
    [
        (["Tier0"], True),
        (["InstrumentedTier0"], True),  # where a method with a loop starts
        (["InstrumentedTier0", "OSR"], True),
        (["InstrumentedTier0", "Tier1"], False),
        (["FullOpts"], False),
        (["MinOpts"], False),  # it is marked NoOptimization
    ],
)
def test_which_benchmarks_are_named_for_not_reaching_tier1(tiers, is_named):
    Path("Bench.dll").touch()
    case = Case(name="Sums.Loop(Size: 10)", program="a.dll", arguments=[])
    payload = Payload(name="Sums", command=["dotnet"], directory=Path(), cases=[case])
    contexts = [ContextInfo(1, "Sums:Loop()", "Bench", tier) for tier in tiers]
    assert coverage(payload, contexts).unoptimized == (["Sums.Loop"] if is_named else [])


@pytest.mark.parametrize(
    ("printed", "is_stopped"), [("WorkloadActual   1: 1 op", True), ("", False)]
)
def test_a_slow_case_is_stopped_only_after_a_whole_iteration(printed, is_stopped, monkeypatch):
    monkeypatch.setattr(cases, "_SECONDS_PER_CASE", 0.2)
    Path("bin/out").mkdir(parents=True)
    case = Case(name="Slow.Call", program="bin/out/a.dll", arguments=[])
    payload = Payload(name="slow", command=["dotnet"], directory=Path.cwd(), cases=[case])
    log = Path("log").absolute()
    script = ["sh", "-c", f"echo '{printed}'; sleep 60"]
    command = Command(arguments=script, environment=os.environ, stdout=log, stderr=log, timeout=2)
    end = cases.drive(payload, command, run_command)
    assert end.ending.end == ("exited" if is_stopped else "timeout")
    assert bool(end.notes) == is_stopped


@pytest.mark.parametrize(
    ("iterations", "seconds", "goes_on"),
    [(50, 30, True), (69, 55, True), (70, 30, False), (30, 30, False), (69, 61, False)],
)
def test_a_slow_case_gets_more_time_only_if_that_takes_it_to_tier1(iterations, seconds, goes_on):
    assert cases.is_close_to_tier1(iterations, seconds) == goes_on


def test_a_users_startup_hook_is_loaded_with_ours():
    Path("bin/out").mkdir(parents=True)
    Path("bin/out/SpmiPace.dll").touch()
    hooks = {"DOTNET_STARTUP_HOOKS": "/theirs.dll"}
    case = Case(name="Text.Words", program="bin/out/a.dll", arguments=[], env=hooks)
    payload = Payload(name="text", command=["dotnet"], directory=Path.cwd(), cases=[case])
    log = Path("log").absolute()
    script = ["sh", "-c", "echo $DOTNET_STARTUP_HOOKS"]
    command = Command(arguments=script, environment=os.environ, stdout=log, stderr=log)
    cases.drive(payload, command, run_command)
    assert log.read_text() == f"/theirs.dll:{Path.cwd()}/bin/out/SpmiPace.dll\n"
