"""Finds the two sides of a comparison: their collections, their JITs and their options."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.compare.model import ComparedJit, Report, ReportKind
from spmi.compare.sides import Comparison, Side, SideSpec, add_sides
from spmi.compare.subject import subject_of
from spmi.dotnet.finder import Finder
from spmi.engines.interface import Engine
from spmi.engines.options import idle_options
from spmi.engines.replay_types import ReplaySetup
from spmi.engines.request import BaselineRequest
from spmi.mch.collection import CollectionFile, find_collections
from spmi.ops.download import download_or_cached, filtered
from spmi.ops.selection import ReplayLimits, Selected, Selection
from spmi.ops.workspace import Workspace
from spmi.replay.details import details_files
from spmi.report.files import report_files
from spmi.support.both import Both
from spmi.support.commands import SpmiCommand
from spmi.support.console import count, log, some
from spmi.support.errors import InputError, UsageError, VersionError
from spmi.support.known_hashes import remembered_sha256
from spmi.support.outputs import Outputs, output_folder, reserved_files

_VERSION_IN_A_STORE = re.compile(r"[^/\\]+@[0-9]+")


@attrs.frozen(kw_only=True)
class ComparisonRequest:
    sides: Both[SideSpec]  # with two recordings, their files take the place of the selection's
    selection: Selection = attrs.Factory(Selection)
    control_mch_files: Sequence[Path] = ()
    baseline: BaselineRequest = attrs.Factory(BaselineRequest)
    jit_options: Mapping[str, str] = attrs.Factory(dict)  # for both sides
    limits: ReplayLimits = attrs.Factory(ReplayLimits)

    @property
    def recordings(self) -> dict[str, Sequence[Path]]:
        """Those that are named."""
        named = {name: side.mch_files for name, side in self.sides.named().items()}
        named["control"] = self.control_mch_files
        return {name: paths for name, paths in named.items() if paths}


@attrs.frozen(kw_only=True)
class ReportRequest:
    output_dir: Path | None = None
    overwrite: bool = False
    max_missed_percent: float | None = None
    produce_repro: bool = False
    details: Path | None = None


@attrs.frozen
class Found:
    """Both sides of each collection, ready to be compared."""

    engine: Engine
    request: ComparisonRequest
    report: ReportRequest
    comparisons: Sequence[Comparison]
    unpaired: Sequence[str] = ()  # the names of collections that one side lacks

    @property
    def flags(self) -> list[str]:
        """Those of the command that name no collection, JIT or option."""
        flags = [*self.comparisons[0].setups.base.flags, *self.request.selection.flags]
        if self.report.max_missed_percent is not None:
            flags += ["-max_missed_percent", f"{self.report.max_missed_percent:g}"]
        return flags

    def empty_report(self, kind: ReportKind, *flags: str) -> Report:
        """It warns of options with no effect, and so comes before the work."""
        base, diff = self.comparisons[0].setups.map(_compared_jit)
        return Report(
            kind=kind,
            base=base,
            diff=diff,
            command=str(self._command(kind).add(*self.flags, *flags)),
            subject=subject_of(self.comparisons),
            collections=[],
            max_missed_percent=self.report.max_missed_percent,
            unpaired_collections=self.unpaired,
        )

    @contextlib.contextmanager
    def outputs(self, kind: ReportKind) -> Iterator[Outputs]:
        folder = self.report.output_dir or self.engine.replayer.report_folder(kind)
        with output_folder(folder, kind, overwrite=self.report.overwrite) as outputs:
            outputs.check(report_files(kind, outputs.folder).values())
            for comparison in self.comparisons if self.report.produce_repro else ():
                outputs.numbered(f"repro.{comparison.name}").check()
            details = [each.details for each in self.comparisons if each.details]
            with reserved_files(details, kind, overwrite=self.report.overwrite):
                yield outputs

    def _command(self, kind: str) -> SpmiCommand:
        """With every default spelt out, so that it means the same later."""
        command, sides = SpmiCommand(kind), self.comparisons[0].sides
        for name, paths in self.request.recordings.items():
            command.add(f"-{name}_mch_files", *(path.absolute() for path in paths))
        if not self.request.recordings:
            files = (each.sides.base.collection.path.absolute() for each in self.comparisons)
            command.add("-mch_files", *files)
            sides = sides.map(lambda side: attrs.evolve(side, has_named_jit=True))
        elif filters := self.request.selection.download.filters:
            command.add("-filter", *filters)
        return add_sides(command, sides.map(lambda side: side.spec))


def _compared_jit(setup: ReplaySetup) -> ComparedJit:
    jit, unread = setup.jit, idle_options(setup.jit, setup.options)
    return ComparedJit(
        jit=str(jit.path), sha256=jit.sha256, options=setup.options, unread_options=unread
    )


def find_sides(
    workspace: Workspace, request: ComparisonRequest, report: ReportRequest, usual_build: str
) -> Found:
    """`usual_build` is the type of a checkout's build, unless the user names one."""
    build_type = workspace.engine_request.build_type or usual_build
    workspace = workspace.with_engine(attrs.evolve(workspace.engine_request, build_type=build_type))
    if any(side.runtime for side in request.sides):
        workspace = workspace.on_stock_runtime()
    find = _two_recordings if request.recordings else _one_recording
    found = find(workspace, request, report)
    for comparison in found.comparisons:
        for side in filter(None, [*comparison.sides, comparison.control]):
            found.engine.replayer.check(side.collection, side.setup.jit)
    return attrs.evolve(found, comparisons=_with_unique_names(found.comparisons))


def _with_unique_names(comparisons: Sequence[Comparison]) -> list[Comparison]:
    named: dict[str, Comparison] = {}
    for each in comparisons:
        names = itertools.chain([each.name], (f"{each.name}.{n}" for n in itertools.count(1)))
        name = next(name for name in names if name not in named)
        named[name] = attrs.evolve(each, name=name)
    return list(named.values())


def _one_recording(
    workspace: Workspace, request: ComparisonRequest, report: ReportRequest
) -> Found:
    selected = request.selection.in_files(workspace.engine)
    workspace.engine.replayer.check_can_compare()
    specs = _with_jits(workspace.engine, request)
    guid = _common_guid(workspace, selected, specs.diff.jit_path or specs.base.jit_path)
    engine = workspace.engine.for_guid(guid)
    jits = specs.map(lambda spec: engine.jit(spec.jit_path))

    def sides(collection: CollectionFile, numbers: Sequence[int]) -> Iterator[Side]:
        for spec, jit in zip(specs, jits, strict=True):
            setup = request.limits.setup(engine, jit, spec.jit_options)
            yield Side(
                collection, numbers, setup, bool(spec.jit_path or engine.request.names_a_runtime)
            )

    comparisons = [
        Comparison(collection.name, Both(*sides(collection, numbers)))
        for collection, numbers in selected or request.selection.in_store(workspace, jits.diff)
    ]
    for each in comparisons:
        if (collection := each.sides.base.collection).manifest is None:  # a report names it by that
            collection.set_sha256(remembered_sha256(workspace.cache, collection.path))
    if report.details:
        files = details_files(report.details, [each.name for each in comparisons])
        comparisons = [
            attrs.evolve(each, details=file) for each, file in zip(comparisons, files, strict=True)
        ]
    if comparisons[0].replays_alike:
        log.warning("both sides have the same JIT and the same options")
    return Found(engine, request, report, comparisons)


def _common_guid(workspace: Workspace, selected: Selected, jit: Path | None) -> str | None:
    """The JIT-EE version that is meant, where the files or a named JIT tell."""
    files = {each.flavor.guid: each.path for each, _ in selected if each.flavor.guid}
    if len(files) > 1:
        raise VersionError(
            f"{some(map(str, files.values()))} have different JIT-EE versions",
            "A report is about one base and one diff. Compare each version's collections apart.",
        )
    if files or jit is None:
        return next(iter(files), workspace.jit_ee_version)
    return workspace.engine.jit(jit).guid


def _two_recordings(
    workspace: Workspace, request: ComparisonRequest, report: ReportRequest
) -> Found:
    engine, selection = workspace.engine, request.selection
    has_both = all(side.mch_files for side in request.sides)
    if selection.mch_files or selection.contexts or not has_both:
        raise UsageError(
            "-base_mch_files and -diff_mch_files go together, and not with -mch_files or -compile",
            "Name one recording of the same workload with each. -method narrows both.",
        )

    if report.details:
        raise UsageError("-details is for one recording", "--json has the changes of two.")

    def fetched(spec: SideSpec) -> SideSpec:
        return attrs.evolve(spec, mch_files=_fetched(workspace, spec.mch_files, selection))

    controls = _fetched(workspace, request.control_mch_files, selection)
    request = attrs.evolve(request, sides=request.sides.map(fetched), control_mch_files=controls)
    partners, unpaired = _partners(list(request.recordings.values()), selection.download.filters)
    specs = _with_jits(engine, request)

    def side(path: Path, spec: SideSpec) -> Side:
        collection = engine.open(CollectionFile.open(workspace.cache.claim(path)))
        jit = engine.jit(spec.jit_path) if spec.jit_path else engine.recording_jit(collection)
        setup = request.limits.setup(engine, jit, spec.jit_options)
        numbers = selection.numbers(engine, collection)
        return Side(collection, numbers, setup, has_named_jit=spec.jit_path is not None)

    comparisons = []
    for paths in partners:
        base, diff, *control = map(side, paths, [*specs, specs.base])
        comparisons.append(
            Comparison(base.collection.name, Both(base, diff), next(iter(control), None))
        )
        _check_control(comparisons[-1])
    selected = [each for each in comparisons if any(side.numbers for side in each.sides)]
    if not selected:
        raise selection.nothing_matches([each.sides.diff.collection for each in comparisons])
    return Found(engine, request, report, selected, unpaired)


def _fetched(workspace: Workspace, named: Sequence[Path], selection: Selection) -> list[Path]:
    """NAME@N is a version in the store, unless a file has that name."""
    paths: list[Path] = []
    for path in named:
        if _VERSION_IN_A_STORE.fullmatch(str(path)) and not path.exists():
            wanted = attrs.evolve(selection.download, filters=[str(path)])
            paths += download_or_cached(workspace, wanted, None, workspace.engine.name)
        else:
            paths.append(path)
    return paths


def _check_control(comparison: Comparison) -> None:
    base, control = comparison.sides.base, comparison.control
    if control and Comparison("", Both(base, control)).has_two_jits_or_settings:
        raise InputError(
            f"{control.collection.path} was not recorded with the JIT and the settings of "
            f"{base.collection.path}",
            "A control is a second recording of the base.",
        )


def _partners(
    named: Sequence[Sequence[Path]], filters: Sequence[str]
) -> tuple[list[list[Path]], list[str]]:
    """The files that go together, and the names of those left over. `named` has each side's."""
    sides = [_by_name(paths, filters) for paths in named]
    has_folders = any(path.is_dir() for paths in named for path in paths)
    if not has_folders or all(len(side) == 1 for side in sides):
        if len({len(side) for side in sides}) > 1:
            sizes = " and ".join(count(len(side), "collection") for side in sides)
            raise UsageError(
                f"the sides have {sizes}",
                "Files are paired in order, so name as many on each side.",
            )
        files = ([path for _, path in side] for side in sides)
        return [list(paths) for paths in zip(*files, strict=True)], []
    by_name = [dict(side) for side in sides]
    if any(len(unique) < len(side) for unique, side in zip(by_name, sides, strict=True)):
        raise UsageError(
            "two collections of one side have the same name", "Name one folder for each side."
        )
    names = sorted({name for side in by_name for name in side})
    common = [name for name in names if all(name in side for side in by_name)]
    if not common:
        raise InputError(
            f"no collection has the same name on every side: {some(names)}",
            "Folders are paired by their files' names. To pair in order, name the files.",
        )
    unpaired = [name for name in names if name not in common]
    return [[side[name] for side in by_name] for name in common], unpaired


def _by_name(paths: Sequence[Path], filters: Sequence[str]) -> list[tuple[str, Path]]:
    """A file in a folder is named by its path below that."""
    found = [
        (file.relative_to(path).as_posix() if path.is_dir() else file.name, file)
        for path in paths
        for file in find_collections([path])
    ]
    kept = filtered([file.name.removesuffix(".mch") for _, file in found], filters)
    return [(name, file) for name, file in found if file.name.removesuffix(".mch") in kept]


def _with_jits(engine: Engine, request: ComparisonRequest) -> Both[SideSpec]:
    """Each has all its options, and the path of its JIT unless that is the usual one."""
    specs = []
    for name, side in request.sides.named().items():
        if side.jit_path and side.runtime:
            raise UsageError(
                f"-{name}_jit_path and -{name}_runtime both name a JIT", "Pass only one of them."
            )
        finder = Finder(engine.finder.cache, version=side.runtime)
        path = finder.runtime().jit if side.runtime else side.jit_path
        specs.append(
            SideSpec(jit_path=path, jit_options={**request.jit_options, **side.jit_options})
        )
    base, diff = specs
    if base.jit_path is None:
        differ = any(side.jit_options or side.jit_path for side in request.sides)
        base = attrs.evolve(
            base, jit_path=engine.baseline_jit(request.baseline, sides_differ=differ)
        )
    return Both(base, diff)
