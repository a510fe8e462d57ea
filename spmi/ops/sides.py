"""Finds the two sides of a comparison: their collections, their JITs and their options."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.diff.remedy import add_jits
from spmi.diff.report.files import report_files
from spmi.diff.sides import Pair, Side
from spmi.dotnet.finder import Finder
from spmi.engines.interface import Engine
from spmi.engines.request import BaselineRequest
from spmi.mch.collection import Collection, find_collections
from spmi.ops.download import download, filtered
from spmi.ops.selection import ReplayLimits, Selected, Selection
from spmi.ops.workspace import Workspace
from spmi.support.commands import SpmiCommand
from spmi.support.console import count, log, some
from spmi.support.errors import InputError, UsageError, VersionError
from spmi.support.outputs import Outputs, output_folder

_VERSION_IN_A_STORE = re.compile(r"[^/\\]+@[0-9]+")


@attrs.frozen(kw_only=True)
class ComparisonRequest:
    selection: Selection
    base_mch_files: Sequence[Path] = ()  # two recordings, in place of the selection's files
    diff_mch_files: Sequence[Path] = ()
    control_mch_files: Sequence[Path] = ()
    base_jit_path: Path | None = None
    diff_jit_path: Path | None = None
    base_runtime: str | None = None
    diff_runtime: str | None = None
    baseline: BaselineRequest = attrs.Factory(BaselineRequest)
    jit_options: Mapping[str, str] = attrs.Factory(dict)  # for both sides
    base_jit_options: Mapping[str, str] = attrs.Factory(dict)
    diff_jit_options: Mapping[str, str] = attrs.Factory(dict)
    limits: ReplayLimits = attrs.Factory(ReplayLimits)
    output_dir: Path | None = None
    overwrite: bool = False
    max_missed_percent: float | None = None

    @property
    def recordings(self) -> dict[str, Sequence[Path]]:
        """Those that are named, by their flags."""
        named = {
            "-base_mch_files": self.base_mch_files,
            "-diff_mch_files": self.diff_mch_files,
            "-control_mch_files": self.control_mch_files,
        }
        return {flag: paths for flag, paths in named.items() if paths}


@attrs.frozen
class Sides:
    """Both sides of each collection, ready to be compared."""

    engine: Engine
    request: ComparisonRequest
    pairs: Sequence[Pair]
    unpaired: Sequence[str] = ()  # the names of collections that one side lacks

    @property
    def flags(self) -> list[str]:
        """Those of the command that name no collection, JIT or option."""
        flags = [*self.pairs[0].base.setup.flags, *self.request.selection.flags]
        if self.request.max_missed_percent is not None:
            flags += ["-max_missed_percent", f"{self.request.max_missed_percent:g}"]
        return flags

    def command(self, kind: str) -> SpmiCommand:
        """With every default spelt out, so that it means the same later."""
        command = SpmiCommand(kind)
        files = [pair.base.collection.path for pair in self.pairs]
        for flag, paths in (self.request.recordings or {"-mch_files": files}).items():
            command.add(flag, *(path.absolute() for path in paths))
        if self.request.recordings and self.request.selection.download.filters:
            command.add("-filter", *self.request.selection.download.filters)
        add_jits(command, self.pairs[0], even_unnamed=not self.request.recordings)
        return command.add(*self.flags)

    @contextlib.contextmanager
    def outputs(self, kind: str) -> Iterator[Outputs]:
        folder = self.request.output_dir or self.engine.report_folder(kind)
        with output_folder(folder, kind, overwrite=self.request.overwrite) as outputs:
            outputs.check(report_files(kind, outputs.folder).values())
            yield outputs


def find_sides(workspace: Workspace, request: ComparisonRequest, usual_build: str) -> Sides:
    """`usual_build` is the type of a checkout's build, unless the user names one."""
    build_type = workspace.engine_request.build_type or usual_build
    workspace = workspace.with_engine(attrs.evolve(workspace.engine_request, build_type=build_type))
    if request.base_runtime or request.diff_runtime:
        workspace = workspace.on_stock_runtime()
    find = _two_recordings if request.recordings else _one_recording
    sides = find(workspace, request)
    for pair in sides.pairs:
        for side in filter(None, [pair.base, pair.diff, pair.control]):
            sides.engine.check_replay(side.collection, side.setup.jit)
    return sides


def _one_recording(workspace: Workspace, request: ComparisonRequest) -> Sides:
    engine = workspace.engine
    selected = request.selection.in_files(engine)
    base_path, diff_path = _named_jits(engine, request)
    engine = engine.for_guid(_common_guid(workspace, selected, diff_path or base_path))
    base_options, diff_options = _options(request)
    base = request.limits.setup(engine, engine.jit(base_path), base_options)
    diff = request.limits.setup(engine, engine.jit(diff_path), diff_options)
    names_a_runtime = engine.request.names_a_runtime
    pairs = [
        Pair(
            Side(collection, numbers, base, has_named_jit=bool(base_path or names_a_runtime)),
            Side(collection, numbers, diff, has_named_jit=bool(diff_path or names_a_runtime)),
        )
        for collection, numbers in selected or request.selection.in_store(workspace, diff.jit)
    ]
    if pairs[0].has_one_jit:
        log.warning("both sides have the same JIT and the same options")
    return Sides(engine, request, pairs)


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


def _two_recordings(workspace: Workspace, request: ComparisonRequest) -> Sides:
    engine, selection = workspace.engine, request.selection
    has_both = request.base_mch_files and request.diff_mch_files
    if selection.mch_files or selection.contexts or not has_both:
        raise UsageError(
            "-base_mch_files and -diff_mch_files go together, and not with -mch_files or -compile",
            "Name one recording of the same workload with each. -method narrows both.",
        )
    request = attrs.evolve(
        request,
        base_mch_files=_fetched(workspace, request.base_mch_files, selection),
        diff_mch_files=_fetched(workspace, request.diff_mch_files, selection),
        control_mch_files=_fetched(workspace, request.control_mch_files, selection),
    )
    partners, unpaired = _partners(list(request.recordings.values()), selection.download.filters)
    base_path, diff_path = _named_jits(engine, request)
    base_options, diff_options = _options(request)

    def side(path: Path, jit_path: Path | None, options: Mapping[str, str]) -> Side:
        collection = engine.open(Collection.open(workspace.cache.claim(path)))
        jit = engine.jit(jit_path) if jit_path else engine.recording_jit(collection)
        setup = request.limits.setup(engine, jit, options)
        numbers = selection.numbers(engine, collection)
        return Side(collection, numbers, setup, has_named_jit=jit_path is not None)

    pairs = []
    for base, diff, *control in partners:
        controls = [side(path, base_path, base_options) for path in control]
        pair = Pair(
            side(base, base_path, base_options), side(diff, diff_path, diff_options), *controls
        )
        _check_control(pair)
        pairs.append(pair)
    selected = [pair for pair in pairs if pair.base.numbers or pair.diff.numbers]
    if not selected:
        raise selection.nothing_matches([pair.diff.collection for pair in pairs])
    return Sides(engine, request, selected, unpaired)


def _fetched(workspace: Workspace, named: Sequence[Path], selection: Selection) -> list[Path]:
    """NAME@N is a version in the store, unless a file has that name."""
    paths: list[Path] = []
    for path in named:
        if _VERSION_IN_A_STORE.fullmatch(str(path)) and not path.exists():
            wanted = attrs.evolve(selection.download, filters=[str(path)])
            paths += download(workspace, wanted, None, workspace.engine.name).files
        else:
            paths.append(path)
    return paths


def _check_control(pair: Pair) -> None:
    if pair.control and Pair(pair.base, pair.control).has_two_jits_or_settings:
        raise InputError(
            f"{pair.control.collection.path} was not recorded with the JIT and the settings of "
            f"{pair.base.collection.path}",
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


def _options(request: ComparisonRequest) -> tuple[dict[str, str], dict[str, str]]:
    both = request.jit_options
    return {**both, **request.base_jit_options}, {**both, **request.diff_jit_options}


def _named_jits(engine: Engine, request: ComparisonRequest) -> tuple[Path | None, Path | None]:
    base = _named_jit(engine, "base", request.base_jit_path, request.base_runtime)
    differ = bool(request.base_jit_options or request.diff_jit_options or request.diff_jit_path)
    base = base or engine.baseline_jit(request.baseline, sides_differ=differ)
    return base, _named_jit(engine, "diff", request.diff_jit_path, request.diff_runtime)


def _named_jit(engine: Engine, side: str, path: Path | None, runtime: str | None) -> Path | None:
    if path and runtime:
        raise UsageError(
            f"-{side}_jit_path and -{side}_runtime both name a JIT", "Pass only one of them."
        )
    return Finder(engine.finder.cache, version=runtime).runtime().jit if runtime else path
