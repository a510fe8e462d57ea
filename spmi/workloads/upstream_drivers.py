"""Payloads for upstream's pmi, crossgen2 and ilc, which compile inputs without running them.

Such a payload's command holds only its inputs, so that it can travel in a plan. The machine that
runs it adds what depends on its own Core_Root.
"""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.images import is_managed
from spmi.dotnet.installation import executable_name
from spmi.engines.core_root.layout import COMPILERS, SHIM, CoreRoot
from spmi.engines.interface import Engine
from spmi.support.errors import InputError
from spmi.support.userfiles import read_text
from spmi.workloads.assemblies import AssemblySource
from spmi.workloads.payload import Payload
from spmi.workloads.source import Stage

_REFERENCES = ("System.*.dll", "Microsoft.*.dll", "mscorlib.dll", "netstandard.dll")
_OWN_REFERENCES = "--references"  # in a crossgen2 payload's command, in front of their folder
_COMPOSITE = "--composite"


def find_pmi(engine: Engine, named: Path | None) -> Path | None:
    """Upstream's pmi.dll, where it is to be used in place of spmi's own driver."""
    if named:
        engine.core_root_for("-pmi_location")
        if not named.is_file():
            raise InputError(f"there is no pmi.dll at {named}", "Check -pmi_location.")
    return named or engine.recorder.upstream_pmi()


@attrs.frozen(kw_only=True)
class UpstreamPmi(AssemblySource):
    program: Path

    def payloads(self, stage: Stage) -> list[Payload]:
        probe = [folder.absolute() for folder in self.assemblies.probe]
        return [
            Payload(
                name=name,
                command=[self.program.name, str(file), *map(str, probe)],
                directory=self.program.absolute().parent,
                files=[self.program.name],
                weight=file.stat().st_size,
                driver="upstream_pmi",
                inputs=[file.parent, *probe],
            )
            for name, file in self.assemblies.managed().items()
        ]


class Crossgen2(AssemblySource):
    def payloads(self, stage: Stage) -> list[Payload]:
        if not self.assemblies.composite:
            files = self.assemblies.with_code()
            return [self._payload(name, [file], stage) for name, file in files.items()]
        files = self.assemblies.managed()  # facades belong in the image too
        if len({file.stem.casefold() for file in files.values()}) < len(files):
            raise InputError(
                "a composite image needs assemblies with distinct names", "Use -exclude."
            )
        return [self._payload("composite", list(files.values()), stage)]

    def _payload(self, name: str, files: Sequence[Path], stage: Stage) -> Payload:
        command = [str(file) for file in files]
        inputs = [file.parent for file in files]
        if self.assemblies.composite:
            command.append(_COMPOSITE)
        if self.assemblies.references:
            references = self.assemblies.references.absolute()
            command += [_OWN_REFERENCES, str(references)]
            inputs.append(references)
        return Payload(
            name=name,
            command=command,
            directory=stage.folder,
            weight=sum(file.stat().st_size for file in files),
            driver="crossgen2",
            inputs=list(dict.fromkeys(inputs)),
        )


class NativeAot(AssemblySource):
    def payloads(self, stage: Stage) -> list[Payload]:
        payloads = []
        for name, response in self.assemblies.response_files().items():
            test = response.parent.parent.parent
            needed = [response, *(path for _, path in _response_lines(response) if path)]
            files = [path.relative_to(test).as_posix() for path in needed if path.exists()]
            payloads.append(
                Payload(name=name, command=files[:1], directory=test, files=files, driver="ilc")
            )
        return payloads


@attrs.frozen
class Drivers:
    """Turns those payloads into plain commands for this machine."""

    core_root: CoreRoot
    jit: Path
    settings: Mapping[str, str]
    scratch: Path

    def plain(self, payload: Payload) -> Payload:
        # They write their outputs and marker files where they run.
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        if payload.driver == "upstream_pmi":
            pmi, assembly, *probe = (str(payload.directory / word) for word in payload.command)
            command = ["dotnet", pmi, "DRIVEALL", assembly]
            env = {"PMIPATH": ";".join(probe)} if probe else {}
        else:
            lines = (
                self._crossgen2(payload) if payload.driver == "crossgen2" else self._ilc(payload)
            )
            text = "".join(f"{line}\n" for line in [*lines, *self._jit_lines()])
            (folder / "arguments.rsp").write_text(text, encoding="utf-8")
            program = self.core_root.require(executable_name(COMPILERS[payload.driver]))
            command = [str(program), "@arguments.rsp"]
            env = self._compiler_variables(folder)
        return attrs.evolve(payload, command=command, directory=folder, env=env, driver="command")

    def _crossgen2(self, payload: Payload) -> Iterator[str]:
        words = list(payload.command)
        references = self.core_root.root.absolute()
        if _OWN_REFERENCES in words:
            references = payload.directory / words[-1]
            words = words[:-2]
        files = [payload.directory / word for word in words if word != _COMPOSITE]
        yield from map(str, files)
        yield "-o:out.dll"
        yield from (f"-r:{references / pattern}" for pattern in _REFERENCES)
        yield "--parallelism:1"  # more threads would write to one .mc file at once
        if _COMPOSITE in words:
            yield _COMPOSITE
            names = {file.stem.casefold() for file in files}
            for other in sorted(references.glob("*.dll")):
                if other.stem.casefold() not in names and is_managed(other):
                    yield f"-u:{other}"

    def _ilc(self, payload: Payload) -> Iterator[str]:
        root = self.core_root.root
        for start, path in _response_lines(payload.directory / payload.command[0]):
            yield f"{start}{path or ''}"
        yield "-o:out.obj"
        yield f"-r:{root / 'aotsdk' / 'System.*.dll'}"
        yield from (f"-r:{root / pattern}" for pattern in _REFERENCES)
        if self.core_root.build.os == "windows":
            yield f"--directpinvokelist:{root / 'build' / 'WindowsAPIs.txt'}"

    def _jit_lines(self) -> Iterator[str]:
        yield f"--jitpath:{self.core_root.require(SHIM)}"
        for name, value in {**self.settings, "EnableExtraSuperPmiQueries": "1"}.items():
            yield f"--codegenopt:{name}={value}"
        if self.core_root.build.is_cross:
            system, arch = self.core_root.build.target
            yield f"--targetarch:{arch}"
            yield f"--targetos:{system}"
            if arch == "wasm":
                yield "--obj-format:wasm"

    def _compiler_variables(self, folder: Path) -> dict[str, str]:
        # The compiler may run on this very JIT, and a library is loaded only once.
        copy = self.scratch / f"{self.jit.stem}_superpmi{self.jit.suffix}"
        if not copy.exists():
            Path(shutil.copy(self.jit, folder)).replace(copy)  # others may be starting too
        # Empty values switch off the shim for the compiler's own code.
        return {"SuperPMIShimPath": str(copy), "DOTNET_JitName": "", "DOTNET_JitPath": ""}


def _response_lines(file: Path) -> Iterator[tuple[str, Path | None]]:
    """The lines of <test>/<out>/native/NAME.ilc.rsp, each with the local path that ends it.

    The file has the paths of the machine that built it.
    """
    homes = dict.fromkeys(("--exportsfile", "--sourcelink"), file.parent)
    homes |= dict.fromkeys(("--descriptor", "--substitution"), file.parent.parent.parent)
    for line in filter(None, map(str.strip, read_text(file).splitlines())):
        if not line.startswith("-"):
            yield "", file.parent.parent / _last_part(line)
            continue
        flag, _, value = line.partition(":")
        if flag in homes:
            yield f"{flag}:", homes[flag] / _last_part(value)
        elif flag not in ("-r", "-o", "--directpinvokelist"):
            yield line, None


def _last_part(path: str) -> str:
    return re.split(r"[\\/]", path.strip('"'))[-1]
