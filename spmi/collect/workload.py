"""From what the user named (sets, payload files, a command) to payloads that are ready to run."""

from __future__ import annotations

import functools
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.collect import benchmarkdotnet, bundled, compiling, pmi
from spmi.collect.payloads import Payload, check_payloads, command_payload, read_payload_file
from spmi.console import log
from spmi.dotnet.finder import Finder
from spmi.dotnet.installation import Runtime
from spmi.engines.core_root.layout import CoreRoot
from spmi.errors import UsageError, suggest
from spmi.mch.manifest import ASSEMBLIES_SOURCE, BENCHMARKS_SOURCE, COMMAND_SOURCE

Maker = Callable[[compiling.Compiling], Iterable[Payload]]
_COMPILERS = {"crossgen2": compiling.crossgen2_payloads, "nativeaot": compiling.nativeaot_payloads}


@attrs.frozen
class _Source:
    text: str
    name: str
    payloads: Sequence[Payload] = ()
    is_bundled: bool = False
    make: Maker | None = None  # for upstream's drivers, whose payloads depend on the JIT
    projects: Sequence[benchmarkdotnet.Project] = ()
    unpack: Callable[[Path], list[Payload]] | None = None  # for a partition of a plan


@attrs.frozen
class Workload:
    _sources: Sequence[_Source]

    @classmethod
    def named(cls, names: Sequence[str], command: Sequence[str] = ()) -> Workload:
        """Reads and checks the payload files, so that a mistake shows before any download."""
        sources = [_source(name) for name in names or ([] if command else [bundled.DEFAULT_SET])]
        if command:
            if command[0] in bundled.SETS or command[0].lower().endswith(".toml"):
                raise UsageError(f"{command[0]} is no program", f"Write -payload {command[0]}.")
            payload = command_payload(command)
            sources.append(_Source(COMMAND_SOURCE, payload.name, [payload]))
        # A bundled payload's files are not built yet.
        check_payloads(
            [
                attrs.evolve(payload, files=()) if source.is_bundled else payload
                for source in sources
                for payload in source.payloads
            ]
        )
        return cls(sources)

    @classmethod
    def of_assemblies(
        cls, inputs: pmi.Assemblies, driver: str, core_root: CoreRoot | None
    ) -> Workload:
        make: Maker
        if driver != "pmi":
            make = functools.partial(_COMPILERS[driver], inputs)
        elif upstreams := core_root and compiling.find_pmi(core_root, inputs.pmi_location):
            make = functools.partial(compiling.pmi_payloads, inputs, upstreams)
        else:
            return cls([_Source(ASSEMBLIES_SOURCE, "pmi", inputs.payloads(), is_bundled=True)])
        return cls([_Source(ASSEMBLIES_SOURCE, driver, [], make=make)])

    @classmethod
    def of_benchmarks(cls, name: str, projects: Sequence[benchmarkdotnet.Project]) -> Workload:
        return cls([_Source(BENCHMARKS_SOURCE, name, projects=projects)])

    @classmethod
    def unpacked(cls, sources: Sequence[str], unpack: Callable[[Path], list[Payload]]) -> Workload:
        return cls([_Source(sources[0] if sources else "", "partition", unpack=unpack)])

    @property
    def travels(self) -> bool:
        return not any(source.make or source.projects for source in self._sources)

    @property
    def harness(self) -> tuple[str, ...]:
        """How the names start of the methods that are to be stripped."""
        return benchmarkdotnet.HARNESS if any(source.projects for source in self._sources) else ()

    @property
    def name(self) -> str:
        if self.sources == [ASSEMBLIES_SOURCE]:
            return "libraries"
        return "_".join(dict.fromkeys(source.name for source in self._sources))

    @property
    def sources(self) -> list[str]:
        return [source.text for source in self._sources]

    @property
    def needs_sdk(self) -> bool:
        return any(source.is_bundled or source.projects for source in self._sources)

    def stage(
        self,
        finder: Finder,
        runtime: Runtime | CoreRoot,
        folder: Path,
        jit: Path | None,
        settings: Mapping[str, str],
    ) -> list[Payload]:
        """`folder` is for copies that must last while the payloads run.

        With no `jit` they are not about to run here, but to be put into a plan.
        """
        stock, core_root = (runtime, None) if isinstance(runtime, Runtime) else (None, runtime)
        payloads: list[Payload] = []
        for source in self._sources:
            if source.make and core_root and jit:
                payloads += source.make(
                    compiling.Compiling(
                        core_root=core_root, jit=jit, settings=settings, folder=folder
                    )
                )
            elif source.is_bundled:
                payloads += bundled.stage_set(
                    source.name,
                    source.payloads,
                    finder.sdk(stock),
                    finder.cache,
                    folder / source.name,
                )
            elif source.unpack:
                payloads += source.unpack(folder)
            else:
                payloads += [
                    _away_from_colons(each, folder) if jit else each for each in source.payloads
                ]
            for project in source.projects:
                payloads += project.payloads(
                    finder.sdk(stock).runnable(), folder, core_root.host if core_root else None
                )
        return payloads


def _source(text: str) -> _Source:
    name, _, member = text.lower().partition("/")
    path = Path(text)
    if name in bundled.SETS and not path.is_file():
        payloads = {payload.name: payload for payload in bundled.read_set(name).payloads}
        if member and member not in payloads:
            raise UsageError(
                f"the set {name} has no payload {member!r}",
                f"{suggest(member, payloads)}`spmi payloads` lists them.",
            )
        chosen = [payloads[member]] if member else list(payloads.values())
        return _Source(text, name, chosen, is_bundled=True)
    if path.is_file() or path.suffix:
        return _Source(str(path.absolute()), path.stem, read_payload_file(path).payloads)
    if name in benchmarkdotnet.COLLECTIONS:
        raise UsageError(
            f"the name {name} is reserved for the benchmarks of dotnet/performance",
            "Pass -performance_directory DIR, and no other payload.",
        )
    raise UsageError(
        f"{text!r} is neither a bundled payload set nor a payload file",
        f"{suggest(text, bundled.SETS)}`spmi payloads` lists the sets.",
    )


def _away_from_colons(payload: Payload, folder: Path) -> Payload:
    """.NET cannot start a program from a path with a colon, so such a one runs from a copy."""
    command = list(payload.command)
    if sys.platform == "win32":
        return payload
    for position, word in enumerate(command[:3] if command[0] == "dotnet" else command[:1]):
        program = (payload.directory / word).resolve()
        assembly = program if program.suffix == ".dll" else Path(f"{program}.dll")
        if ":" in str(program.parent) and program.is_file() and assembly.is_file():
            log.warning(
                ".NET cannot start from a path with a colon, so %s runs from a temporary copy, "
                "and new files that it writes beside itself are not kept",
                word,
            )
            command[position] = str(_copy_program(program, Path(tempfile.mkdtemp(dir=folder))))
    return attrs.evolve(payload, command=command)


def _copy_program(program: Path, copy: Path) -> Path:
    for entry in program.parent.iterdir():
        if entry.is_file() and (entry == program or entry.suffix in (".dll", ".so", ".json")):
            shutil.copy(entry, copy)
        elif entry.is_dir() and entry.name == "runtimes":
            shutil.copytree(entry, copy / entry.name)
        else:
            (copy / entry.name).symlink_to(entry)
    return copy / program.name
