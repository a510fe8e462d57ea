"""The workflows in examples/."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml
from support import ROOT


def test_the_example_workflows_pass_their_schema():
    files = sorted((ROOT / "examples").glob("*.yml"))
    assert len(files) == 2
    subprocess.run(
        [
            sys.executable,
            "-m",
            "check_jsonschema",
            "--builtin-schema",
            "vendor.github-workflows",
            *files,
        ],
        check=True,
    )


def test_the_steps_that_measure_a_pull_request_run(sdk):
    properties = "<OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework>"
    files = {
        "App.csproj": f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{properties}'
        "</PropertyGroup></Project>",
        "App.cs": "class App { static void Main() { var end = System.DateTime.UtcNow"
        ".AddSeconds(0.05); while (System.DateTime.UtcNow < end) { } } }",
        "nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>",
    }
    for side in ("base", "head"):
        Path(side, "src/App").mkdir(parents=True)
        for name, text in files.items():
            Path(side, "src/App", name).write_text(text)
    content = {"regular_expression": "App.Main", "percent": 100, "error_margin": 90}
    expected = {"stacks": [{"profile-type": "cpu", "stack-content": [content]}]}
    Path("head/expected_profile.json").write_text(json.dumps(expected))

    workflow = yaml.safe_load((ROOT / "examples" / "pull-request.yml").read_text())
    scripts = [step["run"] for step in workflow["jobs"]["measure"]["steps"] if "name" in step]
    environment = os.environ | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "DOTNET_ROOT": str(sdk.runtime.root),
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    subprocess.run(["bash", "-e", "-c", "\n".join(scripts)], env=environment, check=True)
    assert "App" in Path("summary.md").read_text()
