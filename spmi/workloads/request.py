"""What the user names to run, and the source that this stands for."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.engines.interface import Engine
from spmi.mch.manifest import CollectionType
from spmi.support.errors import UsageError
from spmi.workloads.assemblies import Assemblies
from spmi.workloads.benchmarkdotnet.performance import COLLECTIONS, performance_projects
from spmi.workloads.benchmarkdotnet.project import Project
from spmi.workloads.benchmarkdotnet.source import Benchmarks
from spmi.workloads.named import Named, named_sources
from spmi.workloads.pmi import Pmi
from spmi.workloads.project import find_project
from spmi.workloads.source import Source
from spmi.workloads.upstream_drivers import Crossgen2, NativeAot, UpstreamPmi, find_pmi


@attrs.frozen(kw_only=True)
class WorkloadRequest(Named):
    assemblies: Assemblies = attrs.Factory(Assemblies)
    benchmark_project: Path | None = None
    performance_directory: Path | None = None
    benchmark_filter: Sequence[str] = ()

    @property
    def names_benchmarks(self) -> bool:
        return bool(self.benchmark_project or self.performance_directory or self.benchmark_filter)

    @property
    def is_empty(self) -> bool:
        """-exclude and the like only qualify a workload."""
        has_inputs = self.assemblies.paths or self.assemblies.ilc_rsps
        return not (self.names_something or has_inputs or self.names_benchmarks)

    def source(self, kind: CollectionType, engine: Engine, collection_name: str | None) -> Source:
        if self.names_benchmarks or kind.driver:
            self._refuse_flags_of_programs()
        if self.names_benchmarks:
            return self._benchmarks(kind, collection_name)
        if kind.driver:
            return self._assemblies(kind, engine)
        if self.assemblies.given:
            raise UsageError(
                f"the type {kind.name} runs payloads, and takes no assemblies",
                "Use -collection_type pmi to compile assemblies without running them.",
            )
        return named_sources(self)

    def _refuse_flags_of_programs(self) -> None:
        given = {
            "-expect_exit": self.exit_codes,
            "-project": self.project,
            "-ready": self.service.ready,
            "-load": self.service.load,
            "-duration": self.service.duration,
        }
        for flag, value in given.items():
            if value:
                raise UsageError(f"{flag} is for a command or payloads", "Leave it out.")

    def _assemblies(self, kind: CollectionType, engine: Engine) -> Source:
        assemblies = self.assemblies
        flag, inputs = "-assemblies", assemblies.paths
        if kind.driver == "nativeaot":
            flag, inputs = "-ilc_rsps", assemblies.ilc_rsps
        if self.payloads or self.command or not inputs:
            raise UsageError(
                f"the type {kind.name} compiles its inputs, and runs no payload",
                f"Name them with {flag} PATH...",
            )
        if kind.driver != "pmi":
            engine.core_root_for(f"the type {kind.name}")
            compiler = Crossgen2 if kind.driver == "crossgen2" else NativeAot
            return compiler(assemblies=assemblies)
        if program := find_pmi(engine, assemblies.pmi_location):
            return UpstreamPmi(assemblies=assemblies, program=program)
        return Pmi(assemblies=assemblies, needs_sdk=True)

    def _benchmarks(self, kind: CollectionType, collection_name: str | None) -> Source:
        workplace, checkout = (self.directory or Path()).absolute(), self.performance_directory
        project = self.benchmark_project and workplace / self.benchmark_project
        usual = collection_name if collection_name in COLLECTIONS else "benchmarks"
        name, *more = self.payloads or [usual]
        if not (kind.driver or self.command or self.assemblies.given):
            if project and not (checkout or self.payloads):
                project = find_project(project) if project.is_dir() else project
                projects = [Project(project, self.benchmark_filter or ["*"], workplace)]
                return Benchmarks(name=project.stem, projects=projects)
            if checkout and name in COLLECTIONS and not (project or more):
                projects = performance_projects(checkout, name, self.benchmark_filter, workplace)
                return Benchmarks(name=name, projects=projects)
        raise UsageError(
            "these flags do not name one set of BenchmarkDotNet benchmarks to run",
            "Pass -benchmark_project, or -performance_directory and -payload benchmarks|realworld.",
        )
