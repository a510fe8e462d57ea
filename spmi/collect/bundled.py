"""The payload sets that ship with spmi. They are built once, with the SDK, into the cache."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from spmi import __version__
from spmi.collect.payloads import Payload, PayloadFile, read_payload_file
from spmi.console import count, log
from spmi.dotnet.csharp import compile_program, copy_references, write_runtime_config
from spmi.dotnet.installation import Sdk
from spmi.errors import UnavailableError
from spmi.files import build_once
from spmi.locations import Cache, data_folder
from spmi.processes import cpu_count

DEFAULT_SET = "samples"


def _build_samples(sdk: Sdk, folder: Path) -> None:
    def build(program: str) -> None:
        compile_program(sdk, folder, f"bin/{program}.dll", [f"{program}.cs", "Harness.cs"])

    programs = sorted({path.stem for path in folder.glob("*.cs")} - {"Harness"})
    log.info("Compiling %s, once", count(len(programs), "sample"))
    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(build, programs))
    shutil.rmtree(folder / "ref")


def _copy_compilers(sdk: Sdk, folder: Path) -> None:
    for name, source in (("csc", sdk.csc.parent), ("fsc", sdk.folder / "FSharp")):
        if not (source / f"{name}.dll").is_file():
            raise UnavailableError(
                f"the SDK in {sdk.folder} has no {name}.dll",
                "Use a complete SDK, or leave out -dotnet to have one fetched.",
            )
        (folder / name).mkdir()
        for file in [*source.glob("*.dll"), *source.glob(f"{name}.deps.json")]:
            shutil.copy(file, folder / name)
        # Their own configuration asks for the SDK's patch release, which -runtime may be below.
        write_runtime_config(folder / name / f"{name}.runtimeconfig.json", sdk.runtime.series)


def _build_helper(sdk: Sdk, folder: Path) -> None:
    (source,) = folder.glob("*.cs")
    compile_program(sdk, folder, f"bin/{source.stem}.dll", [source.name])
    shutil.rmtree(folder / "ref")


_BUILDERS: dict[str, Callable[[Sdk, Path], None]] = {
    "samples": _build_samples,
    "compilers": _copy_compilers,
    "pmi": _build_helper,
    "hook": _build_helper,
}
SETS = ("samples", "compilers")


def read_set(name: str) -> PayloadFile:
    return read_payload_file(data_folder("payloads") / name / "payloads.toml")


def stage_set(
    name: str, payloads: Sequence[Payload], sdk: Sdk, cache: Cache, folder: Path
) -> list[Payload]:
    """Make `payloads` ready to run in `folder`, a private copy that they may write to."""
    if not folder.exists():
        shutil.copytree(built(name, sdk, cache), folder, copy_function=_link_or_copy)
    # With precompiled code in use, the JIT would see little of the framework.
    return [
        attrs.evolve(payload, directory=folder, env={"DOTNET_ReadyToRun": "0", **payload.env})
        for payload in payloads
    ]


def built(name: str, sdk: Sdk, cache: Cache) -> Path:
    sources = sorted(p for p in (data_folder("payloads") / name).iterdir() if p.is_file())
    inputs = hashlib.sha256(f"{__version__} {sdk.version} {sdk.pack_version}".encode())
    for source in sources:
        inputs.update(source.name.encode() + b"\0" + source.read_bytes())

    def build(folder: Path) -> None:
        for source in sources:
            shutil.copyfile(source, folder / source.name)
        copy_references(sdk, folder)
        _BUILDERS[name](sdk, folder)

    return build_once(cache.root / "payloads" / f"{name}-{inputs.hexdigest()[:16]}", build)


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy(source, destination)
