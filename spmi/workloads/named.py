"""What the user names to run: bundled sets, payload files, and a project or a command."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.dotnet.builds import Builds
from spmi.support.errors import InputError, UsageError, suggest
from spmi.workloads import bundled
from spmi.workloads.benchmarkdotnet import performance
from spmi.workloads.command import typed_command, with_named_files
from spmi.workloads.payload import Payload
from spmi.workloads.payload_files import read_payload_file
from spmi.workloads.project import built, typed_project
from spmi.workloads.service import Service
from spmi.workloads.source import Listed, Source, Stage


@attrs.frozen(kw_only=True)
class Named:
    payloads: Sequence[str] = ()
    command: Sequence[str] = ()  # with a project, only its arguments
    project: Path | None = None
    driver_file: Path | None = None  # a C# file, which is built against the project and run
    exit_codes: Sequence[int] = ()  # these beat the payloads' own, and so does the next
    service: Service = attrs.Factory(Service)
    directory: Path | None = None  # where all that is named is, in place of the current folder

    @property
    def names_something(self) -> bool:
        return bool(self.payloads or self.command or self.project)


@attrs.frozen(kw_only=True)
class _SeveralSources(Source):
    sources: Sequence[Listed]
    named: Named

    def payloads(self, stage: Stage) -> list[Payload]:
        payloads = (payload for source in self.sources for payload in source.payloads(stage))
        return [self._as_named(payload) for payload in payloads]

    def needs(self, builds: Builds) -> dict[str, str]:
        return {
            name: series for each in self.sources for name, series in each.needs(builds).items()
        }

    def prepare(self, stage: Stage, chosen: Sequence[Payload]) -> list[Payload]:
        return [built(payload, stage) for payload in chosen]

    def _as_named(self, payload: Payload) -> Payload:
        exit_codes = self.named.exit_codes or payload.exit_codes
        service = self.named.service.over(payload.service)
        payload = attrs.evolve(payload, exit_codes=exit_codes, service=service)
        return with_named_files(payload) if self.named.service.load and payload.command else payload


def named_sources(named: Named) -> Source:
    """Reads and checks the payload files, so that a mistake shows before any download."""
    named.service.check()
    directory, command = (named.directory or Path()).absolute(), named.command
    names = named.payloads if named.names_something else [bundled.DEFAULT_SET]
    sources = [_source(name, named.directory or Path()) for name in names]
    if named.project:
        sources.append(typed_project(named.project, command, directory, named.driver_file))
    elif command:
        if command[0] in bundled.SETS or command[0].lower().endswith(".toml"):
            raise UsageError(f"{command[0]} is no program", f"Write -payload {command[0]}.")
        sources.append(typed_command(command, directory))
    payload_names = Counter(payload.name for source in sources for payload in source.members)
    for name, times in payload_names.items():
        if times > 1:
            raise InputError(f"{times} payloads are called {name!r}", "Give each its own name.")
    return _SeveralSources(
        name="_".join(dict.fromkeys(source.name for source in sources)),
        labels=[label for source in sources for label in source.labels],
        needs_sdk=any(source.needs_sdk for source in sources),
        sources=sources,
        named=named,
    )


def _source(text: str, directory: Path) -> Listed:
    name = text.lower().partition("/")[0]
    path = directory / text
    if name in bundled.SETS and not path.is_file():
        return bundled.bundled_set(text)
    if path.is_file() or path.suffix:
        file = read_payload_file(path)
        file.check()
        return file
    if name in performance.COLLECTIONS:
        raise UsageError(
            f"the name {name} is reserved for the benchmarks of dotnet/performance",
            "Pass -performance_directory DIR, and no other payload.",
        )
    raise UsageError(
        f"{text!r} is neither a bundled payload set nor a payload file",
        f"{suggest(text, bundled.SETS)}`spmi payloads` lists the sets.",
    )
