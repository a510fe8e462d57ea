"""spmi on Windows: the checkout's own there, and elsewhere the Windows wheel under Wine."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from packages import run
from support import ROOT

# Python 3.12 calls a function that Wine 8 lacks.
PYTHON = "python=3.11"
RELEASES = {"10": "10.0.100", "9": "9.0.203", "8": "8.0.408"}

# All of .NET's libraries prefer one address. Wine 8 gives it to the first, and puts the runtime
# below 2 GB, where Windows never does. The JIT then silently gives up on optimizing most methods.
HOST_BASES = {"hostfxr.dll": 0x6_0000_0000, "hostpolicy.dll": 0x6_1000_0000}


class Windows:
    def __init__(self, python, environment):
        self.python = python
        self.environment = environment

    def run(self, *arguments, code=0, env=None):
        """Python with these arguments. Under Wine 8 it starts only if its output is a pipe."""
        done = subprocess.run(
            [*self.python, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | self.environment | (env or {}),
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def spmi(self, name, *arguments, **settings):
        return json.loads(
            self.run("-P", "-m", "spmi", name, "--json", *arguments, **settings).stdout
        )


def install_for_windows(prefix, *specs):
    from rattler import Subdir, install, solve

    async def fetch():
        records = await solve(["conda-forge"], specs, platforms=["win-64", "noarch"])
        await install(records, prefix, platform=Subdir("win-64"), show_progress=False)

    asyncio.run(fetch())


def move_the_host_away(dotnet):
    import pefile

    for name, base in HOST_BASES.items():
        for path in list(dotnet.rglob(name)):
            image = pefile.PE(data=path.read_bytes(), fast_load=True)  # or it breaks the imports
            image.relocate_image(base)
            path.unlink()  # it may be a link into a package cache
            image.write(str(path))


def make_prefix(folder):
    """With mscoree off, Wine offers no download of Mono. .NET needs it afterwards."""
    overrides = {"WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe="}
    environment = os.environ | overrides | {"WINEPREFIX": str(folder), "WINEDEBUG": "-all"}
    for command in (
        ["wineboot", "--init"],
        ["wine", "winecfg", "-v", "win10"],
        ["wineserver", "-w"],
    ):
        run(*command, env=environment)
    # Wine 8 lacks this library, and packages that are written in Rust want one function of it.
    source = folder / "random.c"
    source.write_text(
        "unsigned char SystemFunction036(void*, unsigned);\n"
        "__declspec(dllexport) int ProcessPrng(void* to, unsigned long long size) "
        "{ return SystemFunction036(to, size); }\n"
    )
    library = folder / "drive_c/windows/system32/bcryptprimitives.dll"
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu"]
    if not library.exists():
        run(*compiler, "-shared", source, "-o", library)


@pytest.fixture(scope="session")
def windows(tools_cache, tmp_path_factory):
    if sys.platform == "win32":
        return Windows([sys.executable], {})
    from spmi.support.locks import build_once

    def install_sdk(version):
        def build(folder):
            install_for_windows(folder, f"dotnet-sdk=={version}")
            move_the_host_away(folder)

        build_once(bed / "cache" / "dotnet" / f"sdk-{version}", build)

    bed = tools_cache / "wine"
    prefix = build_once(bed / "prefix", make_prefix)
    python = build_once(bed / "python", lambda folder: install_for_windows(folder, PYTHON))
    for version in RELEASES.values():
        install_sdk(version)
    packages = tmp_path_factory.mktemp("site packages é")
    wheel = max((ROOT / "dist").glob("spmi-*-win_amd64.whl"), key=os.path.getmtime)
    target = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:"]
    run(sys.executable, "-m", "pip", "install", "--target", packages, *target, wheel)
    environment = {
        "WINEPREFIX": str(prefix),
        "WINEPATH": f"Z:{python}",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mshtml=;winemenubuilder.exe=;winedbg.exe=",
        "PYTHONPATH": f"Z:{packages}",
        "SUPERPMI_CACHE_DIRECTORY": f"Z:{bed / 'cache'}",
        "SPMI_OFFLINE": "1",
    }
    return Windows(["wine", str(Path(python, "python.exe"))], environment)
