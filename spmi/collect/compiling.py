"""Payloads for upstream's drivers, which compile inputs without running them."""

from __future__ import annotations

import itertools
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect.payloads import Payload
from spmi.collect.pmi import Assemblies, relative_names
from spmi.dotnet.images import is_managed
from spmi.dotnet.installation import executable_name
from spmi.engines.core_root.layout import SHIM, CoreRoot
from spmi.errors import InputError
from spmi.userfiles import read_text

_REFERENCES = ("System.*.dll", "Microsoft.*.dll", "mscorlib.dll", "netstandard.dll")


@attrs.frozen(kw_only=True)
class Compiling:
    """What a driver needs, beside its inputs."""

    core_root: CoreRoot
    jit: Path
    settings: Mapping[str, str]
    folder: Path  # for response files and outputs
    _serial: Iterator[int] = attrs.Factory(itertools.count)

    def payload(self, name: str, program: Path, lines: Sequence[str], weight: float) -> Payload:
        folder = self.new_folder()
        options = {**self.settings, "EnableExtraSuperPmiQueries": "1"}
        lines = [*lines, f"--jitpath:{self.core_root.require(SHIM)}"]
        lines += [f"--codegenopt:{key}={value}" for key, value in options.items()]
        if self.core_root.build.is_cross:
            system, arch = self.core_root.build.target
            lines += [
                f"--targetarch:{arch}",
                f"--targetos:{system}",
                *["--obj-format:wasm"] * (arch == "wasm"),
            ]
        (folder / "arguments.rsp").write_text("\n".join(lines) + "\n", encoding="utf-8")
        # The compiler may run on this very JIT, and a library is loaded only once.
        copy = self.folder / f"{self.jit.stem}_superpmi{self.jit.suffix}"
        if not copy.exists():
            shutil.copy(self.jit, copy)
        # Empty values switch off the shim for the compiler's own code.
        env = {"SuperPMIShimPath": str(copy), "DOTNET_JitName": "", "DOTNET_JitPath": ""}
        return Payload(
            name=name,
            command=[str(program), "@arguments.rsp"],
            directory=folder,
            env=env,
            weight=weight,
        )

    def new_folder(self) -> Path:
        folder = self.folder / str(next(self._serial))
        folder.mkdir()
        return folder


def find_pmi(core_root: CoreRoot, named: Path | None) -> Path | None:
    if named and not named.is_file():
        raise InputError(f"there is no pmi.dll at {named}", "Check -pmi_location.")
    on_path = (Path(folder, "pmi.dll") for folder in os.get_exec_path())
    return (
        named
        or next((path for path in on_path if path.is_file()), None)
        or core_root.find("pmi.dll")
    )


def pmi_payloads(inputs: Assemblies, pmi: Path, how: Compiling) -> Iterator[Payload]:
    env = (
        {"PMIPATH": ";".join(str(folder.absolute()) for folder in inputs.probe)}
        if inputs.probe
        else {}
    )
    for name, file in relative_names(inputs.find()).items():
        command = ["dotnet", str(pmi.absolute()), "DRIVEALL", str(file)]
        # It writes marker files where it runs.
        yield Payload(
            name=name,
            command=command,
            directory=how.new_folder(),
            env=env,
            weight=file.stat().st_size,
        )


def crossgen2_payloads(inputs: Assemblies, how: Compiling) -> Iterator[Payload]:
    program = how.core_root.require(f"crossgen2/{executable_name('crossgen2')}")
    references = (inputs.references or how.core_root.root).absolute()
    # More threads would write to one .mc file at once.
    common = [
        "-o:out.dll",
        *(f"-r:{references / pattern}" for pattern in _REFERENCES),
        "--parallelism:1",
    ]
    files = inputs.find()
    if not inputs.composite:
        for name, file in relative_names(files).items():
            yield how.payload(name, program, [str(file), *common], file.stat().st_size)
        return
    names = {file.stem.casefold() for file in files}
    if len(names) < len(files):
        raise InputError("a composite image needs assemblies with distinct names", "Use -exclude.")
    others = (
        f
        for f in sorted(references.glob("*.dll"))
        if f.stem.casefold() not in names and is_managed(f)
    )
    lines = [*map(str, files), *common, "--composite", *(f"-u:{file}" for file in others)]
    yield how.payload("composite", program, lines, 1)


def nativeaot_payloads(inputs: Assemblies, how: Compiling) -> Iterator[Payload]:
    root = how.core_root.root
    program = how.core_root.require(f"ilc-published/{executable_name('ilc')}")
    for name, file in relative_names(inputs.files(inputs.ilc_rsps, ".ilc.rsp")).items():
        lines = [*_moved(file), "-o:out.obj", f"-r:{root / 'aotsdk' / 'System.*.dll'}"]
        lines += [f"-r:{root / pattern}" for pattern in _REFERENCES]
        if how.core_root.build.os == "windows":
            lines.append(f"--directpinvokelist:{root / 'build' / 'WindowsAPIs.txt'}")
        yield how.payload(name, program, lines, 1)


def _moved(file: Path) -> Iterator[str]:
    """The lines of <test>/<out>/native/NAME.ilc.rsp, with its build machine's paths made ours."""
    homes = dict.fromkeys(("--exportsfile", "--sourcelink"), file.parent)
    homes |= dict.fromkeys(("--descriptor", "--substitution"), file.parent.parent.parent)
    for line in filter(None, map(str.strip, read_text(file).splitlines())):
        flag, _, value = line.partition(":") if line.startswith("-") else ("", "", line)
        name = re.split(r"[\\/]", value.strip('"'))[-1]
        if not flag:
            yield str(file.parent.parent / name)
        elif flag in homes:
            yield f"{flag}:{homes[flag] / name}"
        elif flag not in ("-r", "-o", "--directpinvokelist"):
            yield line
