"""Real runtimes, programs and collections. Each is made once, and shared between test processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from forked import start_server
from hypothesis import settings
from support import LEAN_BUILDS, LONG, ROOT, require, spmi

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.finder import Finder
from spmi.dotnet.hosting import aspnet_folder
from spmi.dotnet.installation import QUIET
from spmi.dotnet.settings import without_strays
from spmi.support.links import link_tree
from spmi.support.locations import Cache

pytest_plugins = ["azurite", "benchmark_projects", "core_roots", "packages", "wine"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100
)
settings.load_profile("seeded")

CACHE = Path(os.environ.get("SPMI_TEST_CACHE") or ROOT / ".tools" / "cache")

# A test that uses none of these, and is not marked slow, is a quick one.
SLOW_FIXTURES = {"sdk", "older_runtime", "foreign_runtime", "azurite", "signed_azurite", "go"}
SLOW_FIXTURES |= {"source", "standin", "tools"}


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="Only tests that need no .NET, tool or server."
    )
    parser.addoption("--windows", action="store_true", help="Only the tests for Windows.")


def pytest_collection_modifyitems(config, items):
    def is_quick(item):
        return not (SLOW_FIXTURES & set(item.fixturenames) or item.get_closest_marker("slow"))

    items[:] = [i for i in items if ("windows" in i.fixturenames) == config.getoption("windows")]
    items[:] = [item for item in items if LONG or not item.get_closest_marker("long")]
    if config.getoption("quick"):
        items[:] = filter(is_quick, items)


@pytest.fixture(scope="session", autouse=True)
def _environment(pytestconfig, tmp_path_factory):
    """Nothing of the developer's own set-up reaches a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            own = name.startswith(("SPMI_", "SUPERPMI_", "AZURE", "DOTNET_ROOT"))
            if (own and not name.startswith("SPMI_TEST_")) or without_strays({name: ""})[1]:
                patch.delenv(name)
        # Or each start of a copy of spmi, as in a work item, would compile it again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        folders = os.environ["PATH"].split(os.pathsep)
        patch.setenv("PATH", os.pathsep.join(f for f in folders if not Path(f, "dotnet").exists()))
        for name, value in {**QUIET, **LEAN_BUILDS, "SUPERPMI_CACHE_DIRECTORY": str(CACHE)}.items():
            patch.setenv(name, value)
        if pytestconfig.getoption("quick"):  # so that a test which does need .NET fails
            patch.setenv("SUPERPMI_CACHE_DIRECTORY", str(tmp_path_factory.mktemp("cache")))
            patch.setenv("SPMI_OFFLINE", "1")
        if sys.platform != "win32":
            start_server()  # before a test changes the environment
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """once(name, build) calls build(folder) in whichever test process asks first."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def get(name, build):
        folder = shared / name
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (shared / f"{name}.done").touch()
        return folder

    return get


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    require(folder.is_dir(), "../shared/data, which holds files from other tools, is absent")
    return folder


@pytest.fixture(scope="session")
def tools_cache():
    """For downloads that outlive a test run."""
    return CACHE


@pytest.fixture(scope="session")
def upstream(shared_data):
    return shared_data / "upstream-net31"


@pytest.fixture(scope="session")
def sdk(_environment):
    finder = Finder(Cache(CACHE))
    return finder.sdk(finder.runtime(with_sdk=True))


@pytest.fixture(scope="session")
def runtime(sdk):
    return sdk.runtime


@pytest.fixture(scope="session")
def older_runtime(_environment):
    return Finder(Cache(CACHE), version="10.0.0").runtime()


@pytest.fixture(scope="session")
def foreign_runtime(_environment):
    """One of another JIT-EE version than the usual."""
    return Finder(Cache(CACHE)).sdk(None, "9.0").runtime


@pytest.fixture(scope="session")
def runtime_with_aspnet(once, runtime):
    """The folder of a .NET whose ASP.NET has another patch version than its runtime."""

    def build(folder):
        framework = aspnet_folder(Finder(Cache(CACHE)), runtime).parent
        link_tree(runtime.root.parent.parent, folder / "net")
        link_tree(framework, folder / "net/lib/dotnet/shared" / framework.name)

    return once("with-aspnet", build) / "net" / "lib" / "dotnet"


@pytest.fixture(scope="session")
def workload(once, sdk):
    """tests/programs/Workload.cs, compiled."""

    def build(folder):
        shutil.copytree(ROOT / "tests" / "programs", folder, dirs_exist_ok=True)
        copy_references(sdk, folder)
        compile_program(sdk, folder, "plugin/Plugin.dll", ["Plugin.cs"])
        compile_program(sdk, folder, "bin/Workload.dll", ["Workload.cs", "-r:plugin/Plugin.dll"])
        compile_program(sdk, folder, "shapes/Shapes.dll", ["Shapes.cs"])
        compile_program(sdk, folder, "lib/Library.dll", ["Library.cs", "-r:plugin/Plugin.dll"])

    return once("workload", build) / "bin" / "Workload.dll"


@pytest.fixture(scope="session")
def shapes(workload):
    return workload.parent.parent / "shapes" / "Shapes.dll"


@pytest.fixture(scope="session")
def program(once, sdk):
    """program(name) is tests/programs/NAME.cs, compiled. A second word is a symbol to define."""

    def get(name, *symbols):
        def build(folder):
            shutil.copy(ROOT / "tests" / "programs" / f"{name}.cs", folder)
            copy_references(sdk, folder)
            defined = [f"-define:{symbol}" for symbol in symbols]
            compile_program(sdk, folder, f"bin/{name}.dll", [f"{name}.cs", *defined])

        return once("-".join([name, *symbols]), build) / "bin" / f"{name}.dll"

    return get


@pytest.fixture(scope="session")
def bundled(once, sdk):
    """bundled(type, set) is a collection of a bundled payload set."""

    def get(kind, payloads="samples"):
        def build(folder):
            spmi("collect", "-collection_type", kind, "-payload", payloads, cwd=folder)

        return next(once(f"{payloads.replace('/', '-')}-{kind}", build).glob("*.mch"))

    return get


@pytest.fixture(scope="session")
def small(once, workload):
    """A `run` collection of a few hundred contexts."""

    def build(folder):
        arguments = ["-collection_type", "run", "--disable_r2r", "-output_mch_path", "small.mch"]
        spmi("collect", *arguments, "--", "dotnet", workload, "plain", cwd=folder)

    return once("small", build) / "small.mch"


@pytest.fixture(scope="session")
def fault_library(once, runtime):
    def get(name):
        def build(folder):
            source = ROOT / "tests" / "faults" / f"{name}.cpp"
            flags = ["-std=c++17", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
            flags += [f'-DREAL_JIT="{runtime.jit}"', "-static-libstdc++", "-Wl,--exclude-libs,ALL"]
            subprocess.run(["c++", *flags, source, "-o", folder / "fault.so", "-ldl"], check=True)

        return once(name, build) / "fault.so"

    return get


@pytest.fixture(scope="session")
def faulty_jit(fault_library):
    return fault_library("faulty_jit")


@pytest.fixture(scope="session")
def full_disk(fault_library):
    """full_disk(at, after) is the environment in which the disk fills up."""
    library = fault_library("full_disk")
    return lambda at, after: {"LD_PRELOAD": library, "FULL_DISK_AT": at, "FULL_DISK_AFTER": after}
