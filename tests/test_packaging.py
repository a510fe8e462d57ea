"""spmi installed outside the checkout, in each of the ways that pip offers."""

import json
import os
import site
import subprocess
import sys
from pathlib import Path

import pytest
from packages import run
from support import AWKWARD, in_long_run


def install(requirement, env=None):
    """Installs at an awkward path, and returns a function that runs spmi from there."""
    target = Path(AWKWARD).absolute()
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-cache-dir"]
    run(*pip, "--target", target, requirement, env=os.environ | (env or {}))
    assert {path.name for path in target.iterdir() if "dist-info" not in path.name} == {
        "bin",
        "spmi",
    }
    # With -S the checkout's editable install is out of sight, but its dependencies are not.
    paths = [str(target), *site.getsitepackages()]
    start = f"import sys; sys.path[:0] = {paths!r}; from spmi.cli.main import main; main()"

    def installed(*arguments):
        command = [sys.executable, "-S", "-P", "-c", start, *map(str, arguments), "--json"]
        return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)

    return installed


# pip made the wheel from the sdist, and that from a git repository.
@pytest.mark.parametrize("origin", ["wheel", in_long_run("git")])
def test_an_installed_spmi_collects_and_replays(source, wheels, sdk, origin):
    requirement = f"git+file://{source / 'git'}"
    if origin == "wheel":
        requirement = next(wheels.glob("spmi-*-py3-none-linux_x86_64.whl"))
    installed = install(requirement)
    assert {AWKWARD in kind["file"] for kind in installed("types")["types"]} == {True}
    collected = installed("collect", "-collection_type", "run_pgo", "-payload", "samples/loops")
    assert installed("replay", "-mch_files", collected["mch"])["identical"] == collected["contexts"]


def test_with_no_compiler_the_install_succeeds_and_collect_says_why(source, small):
    installed = install(next(source.glob("*.tar.gz")), env={"CXX": "no-such-compiler"})
    refused = installed("collect", "-collection_type", "run", "--offline")
    assert "no-such-compiler did not start" in refused["error"]
    assert "-core_root" in refused["hint"]
    assert installed("info", small)["contexts"] > 0
