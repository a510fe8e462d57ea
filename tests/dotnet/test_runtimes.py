"""Which .NET spmi uses."""

import os
from pathlib import Path

import pytest
from support import manifest, spmi

from spmi.dotnet.finder import Finder
from spmi.support.locations import CACHE, Cache
from spmi.support.receipts import Receipts

EMPTY_CACHE = ["-spmi_location", "cache", "--offline"]


def version_used(workload, *flags, env=None):
    arguments = ["-collection_type", "run", "-output_mch_path", "c.mch", "--overwrite", *flags]
    spmi("collect", *arguments, "--", "dotnet", workload, "plain", env=env)
    return manifest("c.mch")["runtime"]


def test_the_order_of_choice(workload, runtime, older_runtime, foreign_runtime):
    Path("bin").mkdir()
    Path("bin/dotnet").symlink_to(older_runtime.host)
    on_path = {"PATH": f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}"}
    both = {**on_path, "DOTNET_ROOT": runtime.root}
    unsupported_root = {**on_path, "DOTNET_ROOT": foreign_runtime.root}
    assert version_used(workload) == runtime.version
    assert version_used(workload, *EMPTY_CACHE, env=on_path) == "10.0.0"
    assert version_used(workload, *EMPTY_CACHE, env=both) == runtime.version
    assert version_used(workload, *EMPTY_CACHE, env=unsupported_root) == "10.0.0"
    assert version_used(workload, "-dotnet", older_runtime.root, env=both) == "10.0.0"
    assert (
        version_used(workload, "-runtime", "10.0.0", env={"DOTNET_ROOT": runtime.root}) == "10.0.0"
    )


def test_a_missing_runtime_is_fetched_and_said_so(small):
    arguments = ["replay", "-mch_files", small, "-spmi_location", "cache"]
    assert "Fetching the .NET runtime" in spmi(*arguments).stderr
    assert "Fetching" not in spmi(*arguments, "--offline").stderr


@pytest.mark.parametrize(("flags", "env"), [(["--offline"], {}), ([], {"SPMI_OFFLINE": "1"})])
def test_offline_forbids_fetching(flags, env):
    arguments = ["collect", "-collection_type", "run", "-spmi_location", "cache", *flags]
    assert "offline mode forbids" in spmi(*arguments, env=env, code=1).stderr
    assert not Path("cache/dotnet").exists()


def test_an_unsupported_runtime_is_refused(tools_cache, sdk):
    unsupported = Finder(Cache(tools_cache), version="7.0.20").runtime()
    arguments = ["collect", "-collection_type", "run", "-dotnet"]
    assert "JIT-EE version" in spmi(*arguments, unsupported.root, code=1).stderr
    assert "no `dotnet` host" in spmi(*arguments, ".", code=1).stderr


def test_the_bundled_sets_run_on_a_runtime_with_no_sdk(sdk, older_runtime):
    spmi("collect", "-collection_type", "run", "-payload", "samples/loops", "-runtime", "10.0.0")
    assert manifest(next(Path().glob("*.mch")))["runtime"] == "10.0.0"


def test_a_prune_leaves_a_fetched_runtime_that_was_found_on_the_path(monkeypatch):
    root = Path("cache/dotnet/runtime-10.0.12/lib/dotnet").absolute()
    (root / "shared/Microsoft.NETCore.App/10.0.12").mkdir(parents=True)
    (root / "dotnet").touch(mode=0o755)
    Receipts(Path("cache")).note(Path("cache/dotnet/runtime-10.0.12"), CACHE)
    monkeypatch.setenv("PATH", str(root), prepend=os.pathsep)
    assert Finder(Cache(Path("cache").absolute())).installed_runtime().root == root
    spmi("cache", "--prune", "--all", "-spmi_location", "cache")
    assert root.is_dir()
