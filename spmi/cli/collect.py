from __future__ import annotations

from pathlib import Path
from typing import Any

import attrs
import click

from spmi.cli.base import PATH, PERCENT, SECONDS, Result, spmi_command
from spmi.cli.collecting import Steps, Subject, steps_options, subject_options
from spmi.cli.options import jit_option, runtime_options, workers_options
from spmi.cli.storing import Place
from spmi.cli.summaries import collection_facts, collection_summary
from spmi.cli.toolchain import toolchain, toolchain_options
from spmi.cli.upload import upload
from spmi.collect.clean import Cleaner
from spmi.collect.driver import Request, collect
from spmi.collect.finish import Finished, Target
from spmi.collect.leftovers import Leftovers, finish_leftovers
from spmi.console import command_line
from spmi.dotnet.finder import Finder
from spmi.engines.interface import Engine
from spmi.errors import UsageError
from spmi.locations import file_name
from spmi.mch.manifest import CollectionType
from spmi.store.publish import Gates


@spmi_command("collect")
@subject_options
@click.option("-collection_name", "name", metavar="NAME", help="Starts the default file name.")
@click.option("-output_mch_path", "output", type=PATH, metavar="FILE", help="The collection.")
@click.option("--overwrite", is_flag=True, help="Replace an existing collection.")
@click.option(
    "-partition_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Payloads that run at once.  [default: one a core]",
)
@click.option("-executor", type=click.Choice(["local"]), expose_value=False, help="Where they run.")
@click.option(
    "-timeout", type=SECONDS, metavar="SECONDS", help="For each payload.  [default: 3600]"
)
@runtime_options
@toolchain_options
@click.option("--disable_r2r", is_flag=True, help="Ignore precompiled code: the JIT sees it all.")
@click.option("-jit_path", type=PATH, metavar="FILE", help="Record with this JIT.")
@jit_option("-jitoption", "jit_options", "Record with this setting too. Repeatable.")
@click.option("--allow_partial", is_flag=True, help="Keep what the good payloads recorded.")
@click.option("-max_failed_percent", type=PERCENT, metavar="N", help="The same, up to a limit.")
@click.option(
    "-max_dropped_percent",
    type=PERCENT,
    default=1.0,
    metavar="N",
    help="Of contexts that do not replay.  [default: 1]",
)
@click.option("-temp_dir", type=PATH, metavar="DIR", help="For recordings.  [default: the cache]")
@click.option("-log_dir", type=PATH, metavar="DIR", help="For payloads' logs and dropped contexts.")
@click.option("-store", metavar="STORE", help="Publish the collection there too.")
@click.option("--allow_shrink", is_flag=True, help="Even if under half of what it replaces.")
@workers_options
@steps_options
def command(
    subject: Subject,
    steps: Steps,
    finder: Finder,
    name: str | None,
    output: Path | None,
    overwrite: bool,
    allow_partial: bool,
    store: str | None,
    allow_shrink: bool,
    **settings: Any,
) -> Result:
    """Record a workload's JIT compilations into a collection.

    The workload is a command after --, the payloads named, or the bundled samples.
    """
    place = Place(store)
    destination = place.writable() if store else None  # so that a failed sign-in costs no run

    def target(kind: CollectionType | None, default_name: str) -> Target:
        path = output or _default_path(name or default_name, kind)
        return Target(path.absolute(), overwrite, allow_partial, index=not steps.skip_toc_step)

    if steps.records:
        tools = toolchain()
        kind = subject.kind(tools.find_core_root())
        workload = subject.workload(kind, tools.find_core_root())
        collected = collect(
            Request(
                collection_type=kind,
                workload=workload,
                finder=finder,
                engine=tools.engine(finder),
                core_root=tools.find_core_root(),
                target=target(kind, workload.name),
                implied_options=tools.implied_options,
                keep_recordings=tools.skip_cleanup,
                **settings,
            )
        )
        finished, result = (
            collected.finished,
            _result(collected.finished, collected.logs, settings["jit_path"], finder),
        )
    else:
        if subject.names_work:
            raise UsageError(
                "a workload is named, but its run is skipped", "Leave out one of them."
            )
        stated = subject.stated_type()
        merged = _leftovers(steps, stated, target(stated, "collection"), finder, settings)
        if merged is None:
            return Result(
                {
                    "mch": None,
                    "recorded": 0,
                    "contexts": 0,
                    "duplicates": 0,
                    "dropped": 0,
                    "payloads": [],
                },
                "",
            )
        finished, result = merged, _result(merged, None, settings["jit_path"], finder)
    if destination is None:
        return result
    sent = upload([finished.path], destination, place, Gates(allow_partial, allow_shrink))
    return Result(
        {**result.facts, **sent.facts}, f"{result.text}\n{sent.text}".strip(), sent.failure
    )


def _default_path(name: str, kind: CollectionType | None) -> Path:
    tools = toolchain()
    config = tools.build_type.lower() if tools.find_core_root() else "release"
    return Path(
        ".".join(
            [
                file_name(name),
                kind.name if kind else "run",
                tools.host_os,
                tools.arch,
                config,
                "mch",
            ]
        )
    )


def _leftovers(
    steps: Steps,
    kind: CollectionType | None,
    target: Target,
    finder: Finder,
    settings: dict[str, Any],
) -> Finished | None:
    def tools() -> tuple[Engine | None, Cleaner | None]:
        if not steps.clean:
            return toolchain().core_root_engine(), None
        engine = toolchain().engine(finder)
        logs = settings["log_dir"] or finder.cache.new_folder("logs", target.path.stem)
        cleaner = Cleaner(
            engine=engine,
            jits=[engine.jit(settings["jit_path"])],
            workers=settings["workers"],
            repros=logs / "dropped",
            max_dropped_percent=settings["max_dropped_percent"],
            implied_options=toolchain().implied_options,
        )
        return engine, cleaner

    leftovers = Leftovers(
        files=steps.leftovers(settings["temp_dir"]),
        collection_type=kind,
        ci=steps.ci,
        remove_duplicates=not (steps.merge_mch_files or steps.skip_merge_step),
    )
    return finish_leftovers(leftovers, target, tools)


def _result(finished: Finished, logs: Path | None, jit_path: Path | None, finder: Finder) -> Result:
    facts = collection_facts(finished) | {
        "dropped": finished.manifest.dropped,
        "payloads": [attrs.asdict(outcome) for outcome in finished.manifest.payloads],
        "logs": logs and str(logs),
    }
    replay: list[object] = ["spmi", "replay", "-mch_files", finished.path]
    for flag, value in (
        ("-jit_path", jit_path),
        ("-dotnet", finder.root),
        ("-runtime", finder.version),
        ("-core_root", toolchain().core_root),
    ):
        replay += [flag, value] if value else []
    lines = [
        collection_summary(finished),
        *[f"Logs: {logs}"] * bool(logs),
        f"Next: {command_line(*replay)}",
    ]
    return Result(facts, "\n".join(lines))
