"""The payload sets that ship with spmi. They are built once, with the SDK, into the cache."""

import hashlib
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from spmi import __version__
from spmi.dotnet.csharp import compile_program, copy_references, write_runtime_config
from spmi.dotnet.hosting import ASPNET
from spmi.dotnet.installation import Sdk, versions_in
from spmi.dotnet.settings import variables
from spmi.engines.options import NO_PRECOMPILED_CODE
from spmi.support.console import count, log
from spmi.support.errors import UnavailableError, UsageError, suggest
from spmi.support.links import link_tree
from spmi.support.locations import Cache, data_folder
from spmi.support.processes import cpu_count
from spmi.workloads.payload import Payload
from spmi.workloads.payload_files import PayloadFile, read_payload_file
from spmi.workloads.source import Listed, Stage

DEFAULT_SET = "samples"
# With precompiled code in use, the JIT would see little of the framework.
WITHOUT_PRECOMPILED_CODE = variables(NO_PRECOMPILED_CODE)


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
        compile_program(sdk, folder, f"{name}/Repeat.dll", ["Repeat.cs"])


def _build_service(sdk: Sdk, folder: Path) -> None:
    packs = sdk.runtime.root / "packs" / f"{ASPNET}.Ref"
    versions = versions_in(packs, sdk.runtime.series)
    if not versions:
        raise UnavailableError(
            f"the SDK in {sdk.folder} cannot compile for ASP.NET, as {packs} is missing",
            "Use a complete SDK, or leave out -dotnet to have one fetched.",
        )
    references = sorted(packs.glob(f"{versions[0]}/ref/*/*.dll"))
    for file in references:
        shutil.copy(file, folder / "ref")
    flags = [f"-r:ref/{file.name}" for file in references]
    compile_program(sdk, folder, "bin/Service.dll", ["Service.cs", *flags])
    write_runtime_config(folder / "bin/Service.runtimeconfig.json", sdk.runtime.series, ASPNET)
    compile_program(sdk, folder, "bin/Load.dll", ["Load.cs"])
    shutil.rmtree(folder / "ref")


def _build_helper(sdk: Sdk, folder: Path) -> None:
    (source,) = folder.glob("*.cs")
    compile_program(sdk, folder, f"bin/{source.stem}.dll", [source.name])
    shutil.rmtree(folder / "ref")


def _build_for_any_runtime(sdk: Sdk, folder: Path) -> None:
    """A benchmark's job can name an older runtime, which must still be able to load the hook."""
    shutil.copy(sdk.folder / "ref" / "netstandard.dll", folder / "ref")
    (folder / "references.rsp").write_text("-r:ref/netstandard.dll", encoding="utf-8")
    _build_helper(sdk, folder)


_BUILDERS: dict[str, Callable[[Sdk, Path], None]] = {
    "samples": _build_samples,
    "compilers": _copy_compilers,
    "aspnet": _build_service,
    "pmi": _build_helper,
    "hook": _build_helper,
    "benchmark_hook": _build_for_any_runtime,
    "benchmark_pace": _build_for_any_runtime,
}
SETS = ("samples", "compilers", "aspnet")


def read_set(name: str) -> PayloadFile:
    return read_payload_file(data_folder("payloads") / name / "payloads.toml")


def bundled_set(text: str) -> Listed:
    """`text` is SET or SET/PAYLOAD."""
    name, _, member = text.lower().partition("/")
    payloads = {payload.name: payload for payload in read_set(name).members}
    if member and member not in payloads:
        raise UsageError(
            f"the set {name} has no payload {member!r}",
            f"{suggest(member, payloads)}`spmi payloads` lists them.",
        )
    members = [payloads[member]] if member else list(payloads.values())
    return _BundledSet(name=name, labels=[text], needs_sdk=True, members=members)


class _BundledSet(Listed):
    def payloads(self, stage: Stage) -> list[Payload]:
        folder = staged_copy(self.name, stage)
        return [
            attrs.evolve(payload, directory=folder, env={**WITHOUT_PRECOMPILED_CODE, **payload.env})
            for payload in self.members
        ]


def staged_copy(name: str, stage: Stage) -> Path:
    """A private copy of what was built, which payloads may write to."""
    folder = stage.folder / name
    if not folder.exists():
        link_tree(built(name, stage.engine.sdk(), stage.cache), folder)
    return folder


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

    return cache.build_once(cache.root / "payloads" / f"{name}-{inputs.hexdigest()[:16]}", build)
