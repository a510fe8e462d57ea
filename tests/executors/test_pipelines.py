"""The generated pipelines, run step by step by the stand-in services of tests/services."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from benchmark_projects import GOOD
from core_roots import make_standin
from packages import run
from services.helix import add_sdk
from services.pipelines import Tools, run_pipeline
from support import AWKWARD, LEAN_BUILDS, LONG, manifest, methods, payload_file, spmi, spmi_json

from spmi.engines.core_root.layout import GUID_HEADER


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")
    return Path.cwd()


@pytest.fixture
def start(repository, wheels, dependencies, runtime, signed_azurite, tmp_path):
    """Commits the generated pipeline and all beside it, and runs it."""

    def run_committed(file, environment=(), **settings):
        shutil.copy(file, "pipeline.yml")
        shutil.rmtree(Path(file).parent)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Collect"]):
            run("git", *words)
        variables = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_COMPILE": "0"}
        variables |= {"REQUESTS_CA_BUNDLE": str(signed_azurite.certificate), "SPMI_OFFLINE": "1"}
        variables |= LEAN_BUILDS
        tools = Tools(
            dotnet=runtime.root,
            azure_cli=signed_azurite.azure_cli,
            dependencies=None if LONG else dependencies,
            environment=variables | dict(environment),
        )
        parameters = {
            "spmi": str(next(wheels.glob("spmi-*.whl"))),
            **settings.pop("parameters", {}),
        }
        return run_pipeline(
            repository, "pipeline.yml", tmp_path / "agents", tools, parameters, **settings
        )

    return run_committed


@pytest.fixture
def store(signed_azurite, tmp_path):
    """Runs a command on the pipeline's store."""
    environment = {
        "PATH": f"{signed_azurite.azure_cli}{os.pathsep}{os.environ['PATH']}",
        "REQUESTS_CA_BUNDLE": signed_azurite.certificate,
    }
    flags = ["-store", signed_azurite.store, "-spmi_location", tmp_path / "cache"]
    return lambda *arguments: spmi_json(*arguments, *flags, env=environment)


def generate(*arguments, **settings):
    return spmi_json("helix", "generate", *arguments, **settings)


def plan_arguments(files):
    """For each job of the Helix pipeline, as bash reads them."""
    jobs = yaml.safe_load(Path(files["pipeline"]).read_text())["jobs"]
    steps = [step for job in jobs for step in job["steps"] if step.get("displayName") == "Plan"]
    printing = "spmi() { printf '%s\\0' \"$@\"; exit; }\n"
    return [run("bash", "-c", printing + step["bash"]).split("\0")[:-1] for step in steps]


def value(arguments, flag):
    return arguments[arguments.index(flag) + 1]


def test_the_main_job_from_helix_to_a_diff(
    start, store, repository, benchmark_projects, signed_azurite, small, runtime, tmp_path
):
    globs, classes = (GOOD, 6) if LONG else (["*.Text.*", "*.Variables.*"], 2)
    name = "benchmarks.run_pgo_optrepeat.linux.x64.release"
    store("upload", "-mch_files", shutil.copy(small, tmp_path / f"{name}.mch"))
    (tmp_path / "feed").mkdir()
    add_sdk(repository, tmp_path / "feed")
    project = benchmark_projects.write(repository / "bench" / "Bench.csproj")
    Path(".gitignore").write_text("bin\nobj\n")
    flags = ["-collection_type", "run_pgo_optrepeat", "-collection_name", "benchmarks"]
    flags += ["-benchmark_project", project, "-benchmark_filter", *globs, "-partition_count", 2]
    files = generate(*flags, "-store", signed_azurite.store, env=benchmark_projects.environment)

    done = start(files["pipeline"], benchmark_projects.environment, parameters={"keep": 1})
    assert done.succeeded, done.log
    listed = store("list-collections", "--versions")["collections"]
    assert [(each["name"], each["version"]) for each in listed] == [(name, 2)]
    (collection,) = store("download")["files"]
    assert len(manifest(collection)["payloads"]) == classes
    assert "Tier1" in {method["tier"] for method in methods(collection, "Bench.Text:Words")}
    diffs = store(
        "asmdiffs", "-dotnet", runtime.root, "-diff_jit_option", "JitOptRepeat=", "-top", 0
    )
    assert diffs["diffs"] > 0
    assert diffs["contexts"] == manifest(collection)["contexts"]


def test_a_diff_on_helix_equals_the_local_one(start, repository, small, tmp_path):
    (tmp_path / "feed").mkdir()
    add_sdk(repository, tmp_path / "feed")
    shutil.copytree(small.parent, "collections")
    flags = ["-mch_files", "collections", "-diff_jit_option", "JitOptRepeat=*", "-top", 3]
    local = spmi_json("asmdiffs", *flags)
    files = generate(*flags, "-partition_count", 2, "--fail_on_diffs")
    done = start(files["pipeline"])
    failed = [step for step in done.jobs[0].steps if step.status == "Failed"]
    assert [step.name for step in failed] == ["Join the partitions"], done.log
    assert local["verdict"] in failed[0].output
    assert "Report_Attempt1" in done.artifacts


def test_a_pipeline_that_sends_nothing_fails_at_that_step(start, repository, tmp_path):
    (tmp_path / "feed").mkdir()
    add_sdk(repository, tmp_path / "feed")
    files = generate("-collection_type", "run", "--", "true")
    done = start(files["pipeline"], variables={"System.TeamProject": "internal"})
    failed = [step for step in done.jobs[0].steps if step.status == "Failed"]
    assert [step.name for step in failed] == ["Send to Helix and wait"], done.log
    assert "Nothing was sent" in failed[0].output


def test_without_helix_an_x86_core_root_and_a_partition_that_runs_again(
    start, store, repository, signed_azurite
):
    tools = make_standin(repository / "core_root")
    shutil.copy(tools.app, repository)
    script = '"$CORE_ROOT/corerun" app.dll; [ "$SYSTEM_JOBATTEMPT" = 2 ]'
    flaky = {"command": ["sh", "-c", script], "files": ["app.dll"]}
    steady = {"command": ["dotnet", "app.dll"], "files": ["app.dll"]}
    payload_file(repository / "mine.toml", flaky=flaky, steady=steady)
    flags = ["-collection_type", "run", "-payload", "mine.toml", "-store", signed_azurite.store]
    files = generate(*flags, "-core_root", "core_root", "-arch", "x86")

    done = start(files["matrix_pipeline"], retries=1)
    assert done.succeeded, done.log
    assert sum(name.startswith("partition-") for name in done.artifacts) == 3
    (stored,) = store("list-collections", "--all")["collections"]
    assert (stored["name"], stored["platform"]) == ("mine.run.linux.x86.checked", "linux-x86")
    assert (stored["contexts"], stored["partial"]) == (200, False)


@pytest.mark.parametrize("key", ["pipeline", "matrix_pipeline"])
def test_pipelines_pass_the_schema(standin, key):
    flags = [*standin.flags, "-collection_type", "run", "-trigger_path", "src/jit"]
    files = generate(*flags, "-matrix", "more,run_pgo,linux-x64,a.queue", "--", "true", AWKWARD)
    checker = [sys.executable, "-m", "check_jsonschema", "--regex-variant", "nonunicode"]
    run(*checker, "--builtin-schema", "vendor.azure-pipelines", files[key])


def test_the_users_words_stay_words(standin):
    words = ["--", "true", AWKWARD, "$(Secret)", "${{ x }}", "a: b\n# c", "\x1b\u2028😀", "[[ x ]]"]
    files = generate(*standin.flags, "-collection_type", "run", *words)
    text = Path(files["pipeline"]).read_text()
    assert "$(Secret)" not in text
    assert "${{ x" not in text
    assert plan_arguments(files)[0][-len(words) :] == words


def test_each_row_gets_a_core_root_for_its_platform(tmp_path):
    make_standin(tmp_path / "bin/linux.x64.Checked")
    rows = ["-matrix", "a,run_pgo,windows-x86,Windows.10", "-matrix", "b,run,linux-x64,q,own"]
    flags = ["-core_root", "bin/linux.x64.Checked", "--tiered_compilation", *rows]
    first, derived, named = plan_arguments(generate(*flags, "--", "true"))
    assert "--tiered_compilation" in first
    assert "--tiered_compilation" not in derived
    assert value(derived, "-core_root") == "bin/windows.x86.Checked"
    assert value(named, "-core_root") == "own"


@pytest.mark.parametrize(
    ("flags", "row", "message"),
    [
        ([], "a,run,windows-x86,Windows.10", "needs a Core_Root"),
        (["-core_root", "root"], "a,run,windows-x64,Windows.10", "is not for windows-x64"),
        (["-core_root", "root"], "a,run,linux-arm64,q,arm-root", "-merge_core_root"),
    ],
)
def test_a_row_that_cannot_work_is_refused(runtime, tmp_path, flags, row, message):
    make_standin(tmp_path / "root")
    words = ["-collection_type", "run", *flags, "-matrix", row, "--", "true"]
    assert message in spmi("helix", "generate", *words, code=2).stderr


def test_another_architecture_is_merged_with_other_tools(standin, tmp_path):
    arm = make_standin(tmp_path / "arm").root
    (arm / "mcs").write_text("no program of this machine")
    flags = ["-collection_type", "run", "-core_root", arm, "-arch", "arm64"]
    assert generate(*flags, "-output_dir", "without", "--", "true")["pipeline"] is None
    assert generate(*flags, "-merge_core_root", standin.root, "--", "true")["pipeline"]
    assert Path("helix-job/merge/mcs").read_text() == (standin.root / "mcs").read_text()


def test_the_agent_gets_the_named_dotnet(older_runtime):
    flags = ["-collection_type", "run", "-dotnet"]
    (absolute,) = plan_arguments(generate(*flags, older_runtime.root, "--", "true"))
    assert value(absolute, "-runtime") == "10.0.0"
    Path("mine").symlink_to(older_runtime.root)
    (relative,) = plan_arguments(generate(*flags, "mine", "-output_dir", "b", "--", "true"))
    assert value(relative, "-dotnet") == "mine"


def test_only_in_dotnet_runtime_does_the_trigger_wait_for_a_new_guid(standin):
    def trigger(name, *flags):
        words = [*standin.flags, "-collection_type", "run", "-output_dir", name, *flags]
        return yaml.safe_load(Path(generate(*words, "--", "true")["pipeline"]).read_text())[
            "trigger"
        ]

    assert "paths" not in trigger("plain")
    assert trigger("named", "-trigger_path", "src")["paths"] == {"include": ["src"]}
    GUID_HEADER.parent.mkdir(parents=True)
    GUID_HEADER.touch()
    assert trigger("checkout")["paths"] == {"include": [GUID_HEADER.as_posix()]}


def test_no_secret_goes_into_a_pipeline():
    flags = ["-collection_type", "run", "-store", "https://127.0.0.1:1/a/c?sig=hunter2"]
    refused = spmi("helix", "generate", *flags, code=2).stderr
    assert "with no SAS" in refused
    assert "hunter2" not in refused
