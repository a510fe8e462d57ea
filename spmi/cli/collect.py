from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import click

from spmi.cli.base import PATH, PERCENT, SECONDS, Many, Result, group, spmi_command
from spmi.cli.options import jit_option, runtime_options
from spmi.cli.storing import Place
from spmi.cli.summaries import collection_facts, collection_summary
from spmi.cli.upload import upload
from spmi.collect.driver import Request, collect
from spmi.collect.pmi import Assemblies
from spmi.collect.types import find_type
from spmi.collect.workload import Workload
from spmi.console import command_line
from spmi.errors import UsageError
from spmi.mch.manifest import CollectionType
from spmi.store.publish import Gates

assembly_options = group(
    "inputs",
    Assemblies,
    click.option(
        "-assemblies",
        "paths",
        cls=Many,
        type=PATH,
        metavar="PATH...",
        help="For pmi: files or folders.",
    ),
    click.option("-exclude", cls=Many, metavar="TEXT...", help="Skip paths that contain this."),
    click.option(
        "-pmi_path", "probe", cls=Many, type=PATH, metavar="DIR...", help="Their dependencies."
    ),
)


def _workload(
    kind: CollectionType, payloads: Sequence[str], words: Sequence[str], inputs: Assemblies
) -> Workload:
    if kind.driver is None:
        if inputs.paths or inputs.exclude or inputs.probe:
            raise UsageError(
                f"the type {kind.name} runs payloads, and takes no assemblies",
                "Use -collection_type pmi to compile assemblies without running them.",
            )
        return Workload.named(payloads, words)
    if payloads or words or not inputs.paths:
        raise UsageError(
            f"the type {kind.name} compiles assemblies, and runs no payload",
            "Name them with -assemblies PATH...",
        )
    return Workload.of_assemblies(inputs)


@spmi_command("collect")
@click.option(
    "-collection_type",
    required=True,
    metavar="TYPE",
    help="One that `spmi types` lists, or a .toml file.",
)
@click.option("-collection_name", "name", metavar="NAME", help="Starts the default file name.")
@click.option(
    "-payload",
    cls=Many,
    metavar="NAME|FILE...",
    help="Bundled sets, SET/PAYLOAD, or payload files.  [default: samples]",
)
@assembly_options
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
@click.argument("words", nargs=-1, metavar="[-- COMMAND ARG...]")
def command(
    collection_type: str,
    payload: Sequence[str],
    words: Sequence[str],
    inputs: Assemblies,
    store: str | None,
    allow_shrink: bool,
    **settings: Any,
) -> Result:
    """Record a workload's JIT compilations into a collection.

    The workload is a command after --, the payloads named, or the bundled samples.
    """
    kind = find_type(collection_type)
    request = Request(
        collection_type=kind, workload=_workload(kind, payload, words, inputs), **settings
    )
    place = Place(store)
    destination = place.writable() if store else None  # so that a failed sign-in costs no run
    collected = collect(request)
    finished = collected.finished
    facts = collection_facts(finished) | {
        "dropped": finished.manifest.dropped,
        "payloads": [attrs.asdict(outcome) for outcome in finished.manifest.payloads],
        "logs": str(collected.logs),
    }
    replay: list[object] = ["spmi", "replay", "-mch_files", finished.path]
    for flag, value in (
        ("-jit_path", request.jit_path),
        ("-dotnet", request.finder.root),
        ("-runtime", request.finder.version),
    ):
        replay += [flag, value] if value else []
    lines = [
        collection_summary(finished),
        f"Logs: {collected.logs}",
        f"Next: {command_line(*replay)}",
    ]
    if destination is None:
        return Result(facts, "\n".join(lines))
    sent = upload([finished.path], destination, place, Gates(request.allow_partial, allow_shrink))
    lines[1:1] = filter(None, [sent.text])
    return Result({**facts, **sent.facts}, "\n".join(lines), sent.failure)
