"""Core_Roots for tests: the real one in SPMI_TEST_CORE_ROOT, and a stand-in."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
import standin_tools
from support import ROOT, spmi_json

from spmi.dotnet.csharp import compile_program
from spmi.dotnet.images import is_managed

# A payload could set these too. .NET Core 3.1 loads the shim only as an alternative JIT.
OLD_RUNTIME = ["-jitoption", "AltJit=*", "-jitoption", "AltJitName=libsuperpmi-shim-collector.so"]


@attrs.frozen
class Tools:
    root: Path
    app: Path
    recording: list = attrs.Factory(list)

    @property
    def flags(self):
        return ["-core_root", self.root, "-spmi_location", Path("cache").absolute(), "--offline"]

    def run(self, name, *arguments, **settings):
        return spmi_json(name, *self.flags, *arguments, **settings)

    def collect(self, *arguments, output="c.mch", **settings):
        words = [*self.recording, "--disable_r2r", "-output_mch_path", output, *arguments]
        return self.run("collect", "corerun", shlex.quote(str(self.app)), *words, **settings)

    def calls(self, program):
        lines = (self.root / "calls.jsonl").read_text().splitlines()
        return [call[1:] for call in map(json.loads, lines) if call[0] == program]


def make_standin(root):
    for name in ("superpmi", "mcs", "corerun", "crossgen2/crossgen2", "ilc-published/ilc"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        start = shlex.join([sys.executable, "-IS", standin_tools.__file__, Path(name).name])
        places = f'STANDIN_ROOT={shlex.quote(str(root))} STANDIN_PROGRAM="$0"'
        (root / name).write_text(f'#!/bin/sh\n{places} exec {start} "$@"\n')
        (root / name).chmod(0o755)
    for name in ("libclrjit.so", "libsuperpmi-shim-collector.so", "libcoredistools.so", "app.dll"):
        (root / name).write_text("{}")
    (root / "calls.jsonl").touch()
    return Tools(root, root / "app.dll")


def standin_jit(path, **behaviour):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(behaviour))
    return path


@pytest.fixture
def standin(tmp_path):
    return make_standin(tmp_path / "Core Root's $[é]")


@pytest.fixture
def collected(once):
    """c.mch, as a stand-in Core_Root has collected it."""

    def build(folder):
        with contextlib.chdir(folder):
            make_standin(folder / "root").collect(output="out/c.mch")

    for path in once("standin-collection", build).glob("out/c.mch*"):
        shutil.copy(path, ".")


@pytest.fixture
def tools(request, once, monkeypatch):
    """Real tools where there are any."""
    if not os.environ.get("SPMI_TEST_CORE_ROOT"):
        return request.getfixturevalue("standin")
    root = Path(os.environ["SPMI_TEST_CORE_ROOT"])

    def build(folder):
        shutil.copy(ROOT / "tests" / "programs" / "Plugin.cs", folder)
        lines = (f'-r:"{path}"\n' for path in root.glob("System.*.dll") if is_managed(path))
        (folder / "references.rsp").write_text("".join(lines))
        compile_program(request.getfixturevalue("sdk"), folder, "app/Plugin.dll", ["Plugin.cs"])

    monkeypatch.setenv("CORECLR_GLOBAL_INVARIANT", "1")
    is_old = subprocess.run([root / "mcs", "-printJITEEVersion"], capture_output=True).returncode
    return Tools(
        root, once("core-root-app", build) / "app" / "Plugin.dll", OLD_RUNTIME if is_old else []
    )
