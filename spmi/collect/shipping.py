"""The payloads of Helix work items: spmi, a runtime and the plan. They need no pip or network."""

import importlib.util
import json
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from spmi.collect.plan import Plan
from spmi.engines.core_root.layout import COMPILERS
from spmi.engines.interface import Engine
from spmi.engines.shipper import Shipment
from spmi.support.errors import InputError
from spmi.support.files import write_file
from spmi.support.links import copy_following_links
from spmi.support.locations import data_folder
from spmi.workloads.payload import Payload
from spmi.workloads.programs import started_assemblies

# All that a work item imports. Each is pure Python.
_PACKAGES = (
    "spmi",
    "attr",
    "attrs",
    "cattrs",
    "click",
    "colorama",
    "filelock",
    "tqdm",
    "typing_extensions",
)
_SDK_VERBS = ("run", "build", "test", "publish", "restore", "msbuild", "fsi", "tool")
_PYTHONS = ("bin/python3", "python.exe")


def ship(
    folder: Path, plan: Plan, engine: Engine, release: Path | None, python: Path | None
) -> None:
    """`folder` has the plan in correlation/plan already."""
    correlation = folder / "correlation"
    payloads = [payload.unpacked(correlation / "plan" / "files") for payload in plan.payloads]
    for payload in payloads:
        _refuse_sdk_commands(payload)
    ship_spmi(correlation)
    shipment = Shipment(
        folder=correlation,
        assemblies=[assembly for payload in payloads for assembly in started_assemblies(payload)],
        bundles=sorted({payload.directory for payload in payloads}),
        compilers=sorted({COMPILERS[each.driver] for each in payloads if each.driver in COMPILERS}),
        has_own_jit=plan.jit is not None,
        release_core_root=release,
    )
    flag, place = engine.shipper.ship(shipment)
    _make_work_items(folder, plan)
    outputs = [plan.file_name(index) for index in range(len(plan.partitions))]
    ship_starter(correlation, (flag, place), python, {"outputs": outputs})


def ship_spmi(correlation: Path) -> None:
    lib = correlation / "lib"
    lib.mkdir(parents=True, exist_ok=True)
    skipped = shutil.ignore_patterns("__pycache__", "*.cpp", "*.h", "data")
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        assert spec is not None
        assert spec.origin is not None
        if spec.submodule_search_locations:
            shutil.copytree(Path(spec.origin).parent, lib / name, ignore=skipped)
        else:
            shutil.copy(spec.origin, lib)


def ship_starter(
    correlation: Path,
    runtime: tuple[str, Path] | None,
    python: Path | None,
    work: Mapping[str, object],
) -> None:
    """run.py and its settings. They come last, as those list all programs of the folder."""
    settings = {"runtime_flag": None, "runtime": None, "python": None, **work}
    if runtime:
        flag, folder = runtime
        settings |= {"runtime_flag": flag, "runtime": folder.relative_to(correlation).as_posix()}
    if python:
        settings["python"] = _ship_python(python, correlation)
    settings["executables"] = _executables(correlation)
    write_file(correlation / "settings.json", json.dumps(settings, indent=2))
    shutil.copyfile(data_folder("helix") / "run.py", correlation / "run.py")


def _executables(correlation: Path) -> list[str]:
    """A zip loses their permission. The plan restores that of its own files."""
    return sorted(
        path.relative_to(correlation).as_posix()
        for path in correlation.rglob("*")
        if path.is_file() and not path.suffix and path.stat().st_mode & 0o100
        if not path.is_relative_to(correlation / "plan")
    )


def _refuse_sdk_commands(payload: Payload) -> None:
    program, *arguments = payload.command
    if program == "dotnet" and arguments and arguments[0] in _SDK_VERBS:
        raise InputError(
            f"the payload {payload.name!r} runs `dotnet {payload.command[1]}`, and work items "
            "get no SDK",
            "Build it beforehand, and start its assembly.",
        )


def _ship_python(source: Path, correlation: Path) -> str:
    program = next((name for name in _PYTHONS if (source / name).is_file()), None)
    if program is None:
        raise InputError(
            f"{source} has no {' or '.join(_PYTHONS)}",
            "Name a Python that can be moved, such as a conda environment.",
        )
    unneeded = ("__pycache__", "site-packages", "test", "include", "*.a")
    copy_following_links(source, correlation / "python", without=unneeded)
    return f"python/{program}"


def _make_work_items(folder: Path, plan: Plan) -> None:
    """Files that one partition alone needs go only to its machine."""
    needs = [
        {payload.bundle for payload in plan.members(index)} for index in range(len(plan.partitions))
    ]
    users = Counter(bundle for bundles in needs for bundle in bundles)
    for index, bundles in enumerate(needs):
        item = folder / "workitems" / str(index)
        names = "".join(f"{payload.name}\n" for payload in plan.members(index))
        write_file(item / "payloads.txt", names, durable=False)  # Helix loses an empty folder
        for bundle in bundles:
            if users[bundle] == 1:
                (item / "files").mkdir(exist_ok=True)
                (folder / "correlation" / "plan" / "files" / bundle).rename(item / "files" / bundle)
