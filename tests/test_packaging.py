"""spmi installed outside the checkout, in each of the ways that pip offers."""

import json
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from support import AWKWARD, ROOT


def run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(once):
    """A git repository with the checkout's files, and an sdist made from it."""

    def build(folder):
        listed = run(
            "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
        )
        for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
            (folder / "git" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "git" / name)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Source"]):
            run("git", *words, cwd=folder / "git")
        run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, folder / "git")

    return once("source", build)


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


@pytest.mark.parametrize("origin", ["wheel", "sdist", "git"])
def test_an_installed_spmi_collects_and_replays(source, sdk, origin):
    requirement = (
        f"git+file://{source / 'git'}" if origin == "git" else next(source.glob("*.tar.gz"))
    )
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", requirement)
        requirement = next(Path().glob("spmi-*-py3-none-linux_x86_64.whl"))
    installed = install(requirement)
    assert all(AWKWARD in kind["file"] for kind in installed("types")["types"])
    collected = installed("collect", "-collection_type", "run_pgo", "-payload", "samples/loops")
    assert installed("replay", "-mch_files", collected["mch"])["identical"] == collected["contexts"]


def test_with_no_compiler_the_install_succeeds_and_collect_says_why(source, small):
    installed = install(next(source.glob("*.tar.gz")), env={"CXX": "no-such-compiler"})
    refused = installed("collect", "-collection_type", "run", "--offline")
    assert "no-such-compiler did not start" in refused["error"]
    assert "-core_root" in refused["hint"]
    assert installed("info", small)["contexts"] > 0
