"""The payloads of Helix work items: spmi, a runtime and the plan. They need no pip or network."""

from __future__ import annotations

import importlib.util
import json
import re
import shutil
from collections import Counter
from pathlib import Path

from spmi.collect.plan import Plan
from spmi.dotnet.installation import Runtime
from spmi.engines.core_root.layout import CoreRoot
from spmi.errors import InputError
from spmi.files import write_file
from spmi.locations import data_folder

# All that running a partition imports. Each is pure Python.
_PACKAGES = ("spmi", "attr", "attrs", "click", "colorama", "filelock", "tqdm")
_CONDA_LIBRARY = re.compile(r"lib(icu(uc|i18n|data)|stdc\+\+|gcc_s)\.so\.\d+")
_PYTHONS = ("bin/python3", "python.exe")


def ship(
    folder: Path, plan: Plan, runtime: Runtime | CoreRoot, release: Path | None, python: Path | None
) -> None:
    """`folder` has the plan in correlation/plan already."""
    correlation = folder / "correlation"
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        assert spec is not None
        assert spec.origin is not None
        skipped = shutil.ignore_patterns("__pycache__", "*.cpp", "*.h", "data")
        shutil.copytree(Path(spec.origin).parent, correlation / "lib" / name, ignore=skipped)
    if isinstance(runtime, Runtime):
        flag = "-dotnet"
        place = _ship_runtime(runtime, correlation / "runtime")
    else:
        flag = "-core_root"
        place = _ship_core_root(runtime, release, correlation / "core_root")
    settings = {
        "runtime_flag": flag,
        "runtime": place.relative_to(correlation).as_posix(),
        "python": python and _ship_python(python, correlation),
        "outputs": [plan.file_name(index) for index in range(len(plan.partitions))],
        "executables": sorted(
            path.relative_to(correlation).as_posix()
            for path in correlation.rglob("*")
            if path.is_file() and not path.suffix and path.stat().st_mode & 0o100
        ),
    }
    write_file(correlation / "settings.json", json.dumps(settings, indent=2))
    shutil.copyfile(data_folder("helix") / "run.py", correlation / "run.py")
    _make_work_items(folder, plan)


def _ship_runtime(runtime: Runtime, target: Path) -> Path:
    """With no SDK. A conda package finds ICU and libstdc++ one folder up."""
    root = target / "dotnet"
    shutil.copytree(runtime.root / "host", root / "host")
    for framework in runtime.root.glob(f"shared/*/{runtime.version}"):
        shutil.copytree(framework, root / framework.relative_to(runtime.root))
    shutil.copy(runtime.host, root)
    if (runtime.root.parent.parent / "conda-meta").is_dir():
        for library in runtime.root.parent.iterdir():
            if _CONDA_LIBRARY.fullmatch(library.name):
                shutil.copy(library, target)
    return root


def _ship_core_root(checked: CoreRoot, release: Path | None, target: Path) -> Path:
    """A Release runtime is far quicker to run, and only the JIT has to be Checked."""
    if release and not release.is_dir():
        raise InputError(f"{release} is not a folder", "Check -release_core_root_directory.")
    shutil.copytree(
        release or checked.root, target, ignore=shutil.ignore_patterns("*.pdb", "*.dbg")
    )
    for path in checked.root.iterdir() if release else ():
        is_tool = (
            re.match(r"(lib)?(superpmi|mcs)\b", path.name) and not (target / path.name).exists()
        )
        if path.is_file() and (
            is_tool or re.fullmatch(r"(lib)?clrjit\w*\.(dll|so|dylib)", path.name)
        ):
            shutil.copy(path, target)
    return target


def _ship_python(source: Path, correlation: Path) -> str:
    program = next((name for name in _PYTHONS if (source / name).is_file()), None)
    if program is None:
        raise InputError(
            f"{source} has no {' or '.join(_PYTHONS)}",
            "Name a Python that can be moved, such as a conda environment.",
        )
    skipped = shutil.ignore_patterns("__pycache__", "site-packages", "test", "include", "*.a")
    shutil.copytree(source, correlation / "python", ignore=skipped, ignore_dangling_symlinks=True)
    return f"python/{program}"


def _make_work_items(folder: Path, plan: Plan) -> None:
    """Files that one partition alone needs go only to its machine."""
    needs = [
        {payload.bundle for payload in plan.members(index)} for index in range(len(plan.partitions))
    ]
    users = Counter(bundle for bundles in needs for bundle in bundles)
    for index, bundles in enumerate(needs):
        item = folder / "workitems" / str(index)
        # Helix loses an empty folder.
        write_file(
            item / "payloads.txt",
            "".join(f"{payload.name}\n" for payload in plan.members(index)),
            durable=False,
        )
        for bundle in bundles:
            if users[bundle] == 1:
                (item / "files").mkdir(exist_ok=True)
                (folder / "correlation" / "plan" / "files" / bundle).rename(item / "files" / bundle)
