"""BenchmarkDotNet projects as a source: each class of benchmarks is a payload."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.builds import Builds
from spmi.dotnet.frameworks import switches
from spmi.dotnet.settings import setting_name, variables
from spmi.engines.options import NO_PRECOMPILED_CODE
from spmi.mch.manifest import BENCHMARKS_SOURCE
from spmi.support.console import count, log
from spmi.support.errors import InputError
from spmi.support.platforms import host_arch
from spmi.workloads import bundled
from spmi.workloads.benchmarkdotnet import names, output
from spmi.workloads.benchmarkdotnet.harness import PACE_HOOK
from spmi.workloads.benchmarkdotnet.host import Host, HostRun, Start
from spmi.workloads.benchmarkdotnet.project import Project
from spmi.workloads.payload import Case, Payload
from spmi.workloads.source import Source, Stage

Classes = Mapping[str, Sequence[str]]  # the benchmarks of each class, in the host's order

# With tiering off, one call compiles all that a benchmark needs.
_ONCE = "--strategy ColdStart --warmupCount 0 --iterationCount 1 --invocationCount 1 "
_ONCE += "--unrollFactor 1 --launchCount 1"
# Samples take time. The harness finds how many calls fill an iteration, in some more iterations.
_FOR_SAMPLES = "--strategy Throughput --warmupCount 0 --iterationCount 8 --iterationTime 100 "
_FOR_SAMPLES += "--launchCount 1"
# The count is only a limit: payloads/benchmark_pace ends a case once tiering has settled.
_UNTIL_TIERED_UP = "--strategy Throughput --warmupCount 0 --iterationCount 1000 --iterationTime 5 "
_UNTIL_TIERED_UP += "--launchCount 1"
# 0.16 sets these to 0. A collection wants OSR. With no delay, the framework's shared code would
# tier up while the harness starts, and the benchmark would inline it with the harness's profile.
_TURNED_OFF_BY_THE_HOST = ("TC_OnStackReplacement", "TC_CallCountingDelayMs")
# corerun reads no runtimeconfig.json, and a case checks that it has its job's collector.
_GC_VARIABLES = {
    "System.GC.Server": "DOTNET_gcServer",
    "System.GC.Concurrent": "DOTNET_gcConcurrent",
}


@attrs.frozen(kw_only=True)
class Benchmarks(Source):
    labels: Sequence[str] = (BENCHMARKS_SOURCE,)
    needs_sdk: bool = True
    projects: Sequence[Project]
    _listings: list[tuple[Host, Classes]] = attrs.field(init=False, factory=list)

    def payloads(self, stage: Stage) -> list[Payload]:
        self._listings.extend(_build_and_list(project, stage) for project in self.projects)
        payloads = [
            Payload(
                name=_payload_name(host, class_name),
                command=["dotnet"],
                directory=host.folder,
                weight=len(benchmarks),
                driver="benchmarks",
            )
            for host, classes in self._listings
            for class_name, benchmarks in sorted(classes.items())
        ]
        if not payloads:
            raise InputError(
                f"{self.name} lists no benchmark",
                f"Check -benchmark_filter. What it printed is in {stage.logs.folder}.",
            )
        return payloads

    def needs(self, builds: Builds) -> dict[str, str]:
        wanted = {project.path.stem: project.wanted_series(builds) for project in self.projects}
        return {name: series for name, series in wanted.items() if series}

    def prepare(self, stage: Stage, chosen: Sequence[Payload]) -> list[Payload]:
        """This takes one run of the host, and so one build, for all chosen classes of a project."""
        payloads = {payload.name: payload for payload in chosen}
        for host, classes in self._listings:
            wanted = {
                class_name: benchmarks
                for class_name, benchmarks in classes.items()
                if _payload_name(host, class_name) in payloads
            }
            if not wanted:
                continue
            copy, results = _generate(host, wanted)
            for class_name, result in results.items():
                name = _payload_name(host, class_name)
                payloads[name] = _completed(payloads[name], copy, result)
        return list(payloads.values())


def _build_and_list(project: Project, stage: Stage) -> tuple[Host, Classes]:
    host = Host(project, *project.build(stage), stage)
    benchmarks = host.list_benchmarks()
    classes: dict[str, list[str]] = {}
    for benchmark in benchmarks:
        classes.setdefault(names.class_of(benchmark), []).append(benchmark)
    log.info(
        "%s has %s in %s",
        project.path.name,
        count(len(benchmarks), "benchmark"),
        count(len(classes), "class", "classes"),
    )
    return host, classes


def _generate(host: Host, classes: Classes) -> tuple[Host, dict[str, list[Case] | str]]:
    """The copy of the host that has built the program, and the cases of each class."""
    stage, flags = host.stage, _flags(host.stage)

    def build() -> tuple[Host, dict[str, list[Case] | str]]:
        copy = host.private_copy()
        return copy, _find_cases(copy, classes, flags)

    key = (host.assembly, host.directory, *classes, *flags, *stage.settings)
    copy, cases = stage.builds.once(key, build)
    return attrs.evolve(copy, stage=stage), cases


def _payload_name(host: Host, class_name: str) -> str:
    return f"{host.project.path.stem}/{class_name}"


def _is_tiered(stage: Stage) -> bool:
    return stage.settings.get("TieredCompilation") != "0"


def _flags(stage: Stage) -> list[str]:
    untiered = _FOR_SAMPLES if stage.is_sampled else _ONCE
    flags = (_UNTIL_TIERED_UP if _is_tiered(stage) else untiered).split()
    if stage.engine.request.build.arch != host_arch():
        flags += ["--platform", "AnyCpu"]
    return flags


def _find_cases(host: Host, classes: Classes, flags: Sequence[str]) -> dict[str, list[Case] | str]:
    """For each class its cases, or why it cannot run."""
    log.info(
        "BenchmarkDotNet is building the program for %s", count(len(classes), "class", "classes")
    )
    run = host.build(_benchmarks_of(classes), flags)
    refused: dict[str, str] = {}
    if errors := output.validation_errors(run.printed):
        refused = _refused_classes(host, classes, flags, errors)
        classes = {name: benchmarks for name, benchmarks in classes.items() if name not in refused}
        if classes:
            run = host.build(_benchmarks_of(classes), flags)
    return {**_sort_cases(host, classes, run), **refused}


def _benchmarks_of(classes: Classes) -> list[str]:
    return [benchmark for benchmarks in classes.values() for benchmark in benchmarks]


def _refused_classes(
    host: Host, classes: Classes, flags: Sequence[str], errors: str
) -> dict[str, str]:
    """One validation error stops a whole host, so halves are tried until it is pinned down."""
    listed = list(classes.items())
    halves = [dict(listed[: len(listed) // 2]), dict(listed[len(listed) // 2 :])]
    found = []
    if len(listed) > 1:
        runs = [host.validate(_benchmarks_of(half), flags) for half in halves]
        found = [output.validation_errors(run.printed) for run in runs]
    if all(each == errors for each in found):  # one class, or an error of the whole project
        return dict.fromkeys(classes, f"did not pass BenchmarkDotNet's validation:\n{errors}")
    refused: dict[str, str] = {}
    for half, errors_of_half in zip(halves, found, strict=True):
        if errors_of_half:
            refused |= _refused_classes(host, half, flags, errors_of_half)
    return refused


def _sort_cases(host: Host, classes: Classes, run: HostRun) -> dict[str, list[Case] | str]:
    """Checks what the host started against what it was asked for."""
    cases: dict[str, list[Case]] = {name: [] for name in classes}
    # A diagnoser starts a case a second time. Its last argument is its number in the program.
    distinct = {(start.program, start.arguments[-1]): start for start in run.starts}
    for start in distinct.values():
        case = _case(host, start)
        class_name = names.listed_class(names.class_of(case.benchmark), classes)
        if class_name and _is_wanted(case, class_name, host.project.filters):
            cases[class_name].append(case)
    printed = run.printed
    problems = _class_problems(classes, output.class_runs(printed))
    results: dict[str, list[Case] | str] = {}
    for class_name, benchmarks in classes.items():
        started = {names.method_of(case.benchmark) for case in cases[class_name]}
        absent = [name for name in benchmarks if names.method_of(name) not in started]
        problem = problems.get(class_name)
        if absent and not problem:
            problem = output.build_problem(printed)
        if absent and not problem:
            problem = f"did not run {absent[0]}: {run.last_words()}"
        results[class_name] = problem or cases[class_name]
    return results


def _is_wanted(case: Case, class_name: str, filters: Sequence[str]) -> bool:
    """A listing has no parameters, so a filter on those is applied here."""
    listed = f"{class_name}.{names.method_of(case.benchmark)}"
    return names.matches_any(case.name, filters) or names.matches_any(listed, filters)


def _class_problems(classes: Classes, runs: Sequence[output.ClassRun]) -> dict[str, str | None]:
    """A host's output leaves namespaces out, so classes of one name are told apart by order."""
    waiting = list(classes)
    problems = {}
    for run in runs:
        for class_name in waiting:
            if names.short_name(class_name) == run.short_name:
                problems[class_name] = run.problem
                waiting.remove(class_name)
                break
    return problems


def _case(host: Host, start: Start) -> Case:
    # What comes before this flag is the way back to the host.
    arguments = start.arguments[start.arguments.index("--benchmarkName") :]
    ours = {*NO_PRECOMPILED_CODE, *host.stage.settings}
    env = switches(start.program.with_suffix(".runtimeconfig.json"), _GC_VARIABLES)
    paths = {}
    folder = host.folder.resolve()
    for name, value in start.variables.items():
        if setting_name(name) in _TURNED_OFF_BY_THE_HOST and value == "0":
            continue
        if Path(value).is_relative_to(folder):
            paths[name] = Path(value).relative_to(folder).as_posix()
        elif setting_name(name) not in ours:
            env[name] = value
    program = start.program.relative_to(folder).as_posix()
    return Case(name=arguments[1], program=program, arguments=arguments, env=env, paths=paths)


def _add_pace_hook(host: Host, program: str) -> None:
    """It goes beside the program, and so travels with it."""
    built = bundled.staged_copy("benchmark_pace", host.stage) / "bin" / PACE_HOOK
    shutil.copyfile(built, (host.folder / program).with_name(PACE_HOOK))


def _completed(payload: Payload, host: Host, result: Sequence[Case] | str) -> Payload:
    if isinstance(result, str):
        return attrs.evolve(payload, problem=result)
    if _is_tiered(host.stage):
        for program in {case.program for case in result}:
            _add_pace_hook(host, program)
    files = {Path(case.program).parent.as_posix() for case in result}
    files |= {path for case in result for path in case.paths.values()}
    settings = {
        name: value
        for name, value in NO_PRECOMPILED_CODE.items()
        if name not in host.stage.settings
    }
    return attrs.evolve(
        payload,
        directory=host.folder,
        files=sorted(files),
        env=variables(settings),
        weight=len(result),
        cases=result,
    )
