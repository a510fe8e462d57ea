"""spmi as pip gets it."""

import os
import shutil
import subprocess
import sys

import pytest
from support import LONG, ROOT


def run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
def wheels(once, source):
    """A folder with spmi's wheel and those of its dependencies."""
    sdist = next(source.glob("*.tar.gz"))
    # Optimizing is most of the build, and all other tests run the checkout's optimized engine.
    flags = os.environ.get("CXXFLAGS", "") + ("" if LONG else " -O0")

    def build(folder):
        environment = os.environ | {"CXXFLAGS": flags}
        run(sys.executable, "-m", "pip", "wheel", sdist, cwd=folder, env=environment)

    return once("wheels", build)


@pytest.fixture(scope="session")
def dependencies(once, wheels):
    """A folder in which those that spmi's wheel declares are installed."""
    files = [path for path in wheels.glob("*.whl") if not path.name.startswith("spmi-")]
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    return once("dependencies", lambda folder: run(*pip, "--target", folder, *files))
