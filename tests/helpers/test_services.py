"""The stand-ins for Azure Pipelines and Helix keep those services' rules, and so can fail."""

import os
import subprocess
from pathlib import Path

import pytest
from services.helix import add_sdk
from services.machine import files_in, run_process
from services.pipelines import PipelineError, Tools, run_pipeline
from support import in_long_run

pytestmark = pytest.mark.slow

AWKWARD = "a b'c\"d;e$f%41é"


def run(text, tools=None, **options):
    repository = Path("repository")
    repository.mkdir(exist_ok=True)
    (repository / "pipeline.yml").write_text(text)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a pipeline"]):
        subprocess.run([*git, *command], check=True)
    return run_pipeline(repository, "pipeline.yml", Path("work"), tools or Tools(), **options)


def statuses(job):
    return [step.status for step in job.steps]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("steps: [task: Unheard@1]", "unknown task Unheard@1"),
        ("steps: [{bash: ls, colour: red}]", "unknown key colour"),
        ("steps: [], strategy: {matrix: {one: {system: linux}}}", "system is predefined"),
        ("steps: [], variables: {Build.Reason: mine}", "Build.Reason is predefined"),
        ("steps: [bash: '${{ parameters.absent }}']", "absent"),
        ("steps: [], condition: succeeded('other')", "bad expression"),
    ],
)
def test_wrong_pipeline_is_refused(job, message):
    with pytest.raises(PipelineError, match=message):
        run(f"jobs: [{{job: a, {job}}}]")


def test_values_reach_later_steps_and_jobs():
    result = run(
        """
parameters:
  - {name: flag, type: boolean, default: false}
  - {name: pool, type: object, default: {vmImage: $(inner)}}
pool: ${{ parameters.pool }}
variables: {outer: <$(INNER)>, inner: x}
jobs:
  - job: a
    steps:
      - bash: echo '##vso[task.setvariable variable=v;isOutput=true]$(outer) ${{ parameters.flag }}'
        name: first
      - {bash: exit 1, continueOnError: true}
  - job: b
    dependsOn: a
    condition: and(succeeded(), eq('${{ parameters.flag }}', 'TRUE'))
    variables:
      got: $[ dependencies.a.outputs['first.v'] ]
    steps:
      - bash: false; echo "$GOT $SYSTEM" '$(unknown)'
""",
        parameters={"flag": True},
    )
    assert result.succeeded, result.log
    assert result.jobs[1].steps[1].output == "<x> True build $(unknown)\n"
    assert result.jobs[1].pool == {"vmImage": "x"}


def test_tools_appear_only_when_asked_for(tmp_path):
    (tmp_path / "az").touch(0o755)
    result = run(
        """
jobs:
  - job: a
    steps:
      - bash: "! command -v python python3 pip dotnet az"
      - task: UsePythonVersion@0
      - bash: pip --version && ! python -c 'import yaml'
      - task: AzureCLI@2
        inputs:
          {azureSubscription: x, scriptType: bash, scriptLocation: inlineScript, inlineScript: az}
      - bash: "! command -v az"
      - task: UseDotNet@2
        inputs: {useGlobalJson: true}
""",
        Tools(azure_cli=tmp_path),
    )
    assert statuses(result.jobs[0]) == [*["Succeeded"] * 6, "Failed"], result.log
    assert "no global.json" in result.log


def test_artifacts_lose_modes_and_cannot_be_replaced():
    result = run("""
jobs:
  - job: a
    steps:
      - bash: mkdir -p out/empty && touch out/tool && chmod +x out/tool
      - {publish: out, artifact: one}
      - {publish: out, artifact: one}
      - {bash: exit 0}
      - {publish: absent, artifact: two, condition: always()}
  - job: b
    dependsOn: a
    condition: failed()
    steps:
      - checkout: none
      - {download: current, artifact: one}
      - bash: cd ../one && test -f tool && test ! -x tool && test ! -e empty
      - task: DownloadPipelineArtifact@2
        inputs: {itemPattern: o*/**, targetPath: all}
      - bash: test "$(find . -type f)" = ./all/one/tool
""")
    assert statuses(result.jobs[0])[2:] == ["Succeeded", "Failed", "Skipped", "Failed"]
    assert result.jobs[1].succeeded, result.log
    assert list(result.artifacts) == ["one"]
    assert not result.succeeded


def test_retry_repeats_the_failed_leg_and_what_depends_on_it():
    result = run(
        """
jobs:
  - job: a
    strategy:
      matrix: {steady: {needs: 1}, flaky: {needs: 2}}
    steps:
      - bash: mkdir fresh && test $(System.JobAttempt) -ge $NEEDS
  - {job: b, dependsOn: a, steps: [bash: exit 0]}
""",
        retries=2,
    )
    assert [(job.name, job.attempt, job.status) for job in result.jobs] == [
        ("a.steady", 1, "Succeeded"),
        ("a.flaky", 1, "Failed"),
        ("b", 1, "Skipped"),
        ("a.flaky", 2, "Succeeded"),
        ("b", 2, "Succeeded"),
    ]
    assert result.succeeded


def write_project(folder, command, timeout="0:01"):
    (folder / "shared" / "empty").mkdir(parents=True)
    (folder / "shared" / "tool").touch(0o755)
    (folder / "x.proj").write_text(f"""
<Project Sdk="Microsoft.DotNet.Helix.Sdk">
  <PropertyGroup>
    <HelixTargetQueues>some.queue.open</HelixTargetQueues>
    <HelixType>test</HelixType>
    <Creator>someone</Creator>
  </PropertyGroup>
  <ItemGroup>
    <HelixCorrelationPayload Include="shared" />
    <HelixWorkItem Include="item">
      <PayloadDirectory>shared</PayloadDirectory>
      <Command>{command}</Command>
      <Timeout>{timeout}</Timeout>
      <DownloadFilesFromResults>named;empty</DownloadFilesFromResults>
    </HelixWorkItem>
  </ItemGroup>
</Project>""")


@pytest.fixture
def send(sdk, tmp_path):
    """send(command) runs one work item from a project in a folder with an awkward name."""
    repository = tmp_path / "repository"
    repository.mkdir()
    add_sdk(repository, tmp_path / "feed")

    def get(command, timeout="0:01", **variables):
        write_project(repository / AWKWARD, command, timeout)
        environment = {
            "PATH": os.defpath,
            "HOME": str(tmp_path),
            "HelixResultsDestinationDir": "results",
            "BUILD_SOURCEBRANCH": "main",
            "BUILD_REPOSITORY_NAME": "repository",
            "BUILD_REASON": "Manual",
            "SYSTEM_TEAMPROJECT": "public",
            **variables,
        }
        msbuild = [sdk.runtime.root / "dotnet", "msbuild", "x.proj", "-restore", "-t:Test"]
        return run_process(msbuild, repository / AWKWARD, environment)

    return get


def test_work_item_gets_a_bare_machine_and_returns_only_named_files(send):
    succeeded, output = send(r"""
set -e; test -f tool; test ! -x tool; test ! -e empty; test -z "$BUILD_REASON"
cd "$HELIX_WORKITEM_UPLOAD_ROOT"; touch empty; echo x > unnamed
if "$HELIX_PYTHONPATH" -c 'import pip'; then exit 1; fi
echo 'é%3B%2541' > named""")
    assert succeeded, output
    results = files_in(Path("repository", AWKWARD, "results"))
    returned = {name.split("/", 1)[1]: path.read_text() for name, path in results.items()}
    assert returned == {"item/named": "é;%41\n"}


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("exit 3", {}, "work items failed: item"),
        in_long_run("sleep 60", {"timeout": "0:00:01"}, "Timed out"),
        in_long_run(
            "cd $HELIX_CORRELATION_PAYLOAD; chmod u+w .; touch new", {}, "changed the read-only"
        ),
        in_long_run("true", {"HelixAccessToken": "made-up"}, "exactly one of"),
        in_long_run("true", {"SYSTEM_TEAMPROJECT": "internal"}, "may not use .open"),
    ],
)
def test_helix_job_can_fail(send, command, options, message):
    succeeded, output = send(command, **options)
    assert not succeeded
    assert message in output


def test_sdk_is_found_only_inside_the_repository(sdk, tmp_path):
    write_project(tmp_path / "repository" / "job", "echo x > $HELIX_WORKITEM_UPLOAD_ROOT/named")
    add_sdk(tmp_path / "repository", tmp_path / "feed")
    result = run(
        """
jobs:
  - job: a
    steps:
      - task: UseDotNet@2
        inputs: {useGlobalJson: true}
      - bash: dotnet msbuild job/x.proj -restore -t:Test && ls artifacts/helixresults/*/item/named
      - bash: |
          cp -r job "$AGENT_TEMPDIRECTORY"
          dotnet msbuild "$AGENT_TEMPDIRECTORY/job/x.proj" -restore -t:Test
""",
        Tools(dotnet=sdk.runtime.root),
    )
    assert statuses(result.jobs[0])[2:] == ["Succeeded", "Failed"], result.log
    assert "MSB4236" in result.jobs[0].steps[3].output
