from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import click

from spmi.cli.base import NORMALIZED, PATH, Result, spmi_command
from spmi.cli.requests import Wanted, wanted_options
from spmi.cli.toolchain import needs_core_root
from spmi.collect.plan import FILE, Plan
from spmi.collect.planning import make_plan
from spmi.collect.record import DEFAULT_TIMEOUT
from spmi.collect.shipping import ship
from spmi.errors import UsageError
from spmi.executors import helix
from spmi.executors.helix import Pipeline, Row, WorkItem
from spmi.files import new_directory, write_file
from spmi.platforms import ARCHITECTURES

_DEFAULT_PARTITIONS = 30
_FINISHING_SECONDS = 1800  # for merging and cleaning, beyond the payloads' own limits
_FIELD = re.compile(r"[^\s$`;,+\"']+")
_RESULTS = ("", ".mct", ".json", ".log", ".logs.zip")

# What the pipeline sets itself, or what belongs to this machine or to this one run.
_NOT_REPEATED = {"-collection_name", "-collection_type", "-host_os", "-arch", "-queue", "-matrix"}
_NOT_REPEATED |= {"-output_dir", "-store", "-spmi_source", "-spmi_location", "-log_file", "-dotnet"}
_NOT_REPEATED |= {"-partition_count", "--json", "--offline", "--tiered_pgo", "--tiered_compilation"}
_NOT_REPEATED |= {"--jitoptrepeat_all", "--pmi"}


@spmi_command("generate")
@wanted_options
@click.option(
    "-output_dir", type=PATH, default="helix-job", metavar="DIR", help="[default: helix-job]"
)
@click.option(
    "-queue", default="azurelinux.3.amd64.open", show_default=True, help="The Helix queue."
)
@click.option(
    "-matrix",
    multiple=True,
    metavar="NAME,TYPE,OS-ARCH,QUEUE",
    help="One more collection for the pipeline.",
)
@click.option(
    "-release_core_root_directory",
    "release",
    type=PATH,
    metavar="DIR",
    help="Run on this, with -core_root's JIT.",
)
@click.option("-python", type=PATH, metavar="DIR", help="Ship this Python 3.11 or later too.")
@click.option(
    "--allow_partial", is_flag=True, help="The merge keeps what the good payloads recorded."
)
@click.option(
    "-store", default="none", metavar="URL", help="The container that the pipeline uploads to."
)
@click.option("-spmi_source", default="./spmi", show_default=True, help="Where its pip finds spmi.")
def generate(
    wanted: Wanted,
    output_dir: Path,
    queue: str,
    matrix: Sequence[str],
    release: Path | None,
    python: Path | None,
    allow_partial: bool,
    store: str,
    spmi_source: str,
) -> Result:
    """Write a Helix project with its payloads, and Azure Pipelines YAML that runs it."""
    if store != "none" and not re.fullmatch(r"https://[\w.:/-]+", store):
        raise UsageError(
            "a pipeline's -store is a container's URL, with no SAS",
            "It signs in through its service connection.",
        )
    if re.search(r"://[^/]*@|\$", spmi_source):
        raise UsageError(
            "-spmi_source would put a credential or a $ into the pipeline",
            "Use a path or a plain URL.",
        )
    request = wanted.request()
    if release and not request.core_root:
        raise needs_core_root("-release_core_root_directory")
    others = [_row(text.split(",")) for text in matrix]
    with new_directory(output_dir) as folder:
        (folder / "correlation" / "plan").mkdir(parents=True)
        plan = make_plan(request, folder / "correlation" / "plan", _DEFAULT_PARTITIONS)
        row = _row(
            [
                plan.name,
                wanted.subject.collection_type or plan.collection_type.name,
                f"{plan.os}-{plan.arch}",
                queue,
            ]
        )
        ship(folder, plan, request.runtime(), release, python)
        items = [_work_item(plan, index) for index in range(len(plan.partitions))]
        pipeline = Pipeline(
            arguments=_repeated_arguments(len(items)),
            merge_arguments=["--allow_partial"] * allow_partial + _merging_tools(),
            store=store,
            spmi_source=spmi_source,
            items=items,
        )
        named = Row(plan.name, plan.collection_type.name, plan.os, plan.arch, queue)
        files = {
            "project": ("collect.proj", helix.project(named, items)),
            "pipeline": ("azure-pipelines.yml", helix.helix_pipeline(pipeline, [row, *others])),
            "matrix_pipeline": ("azure-pipelines-matrix.yml", helix.matrix_pipeline(pipeline, row)),
        }
        for name, content in files.values():
            write_file(folder / name, content)
    paths = {key: str(output_dir.absolute() / name) for key, (name, _) in files.items()}
    paths["plan"] = str(output_dir.absolute() / "correlation" / "plan" / FILE)
    return Result(
        paths,
        "\n".join(f"{key.replace('_', ' ').capitalize()}: {path}" for key, path in paths.items()),
    )


def _row(fields: Sequence[str]) -> Row:
    system, _, arch = fields[2].partition("-") if len(fields) == 4 else ("", "", "")
    if (
        system not in ("linux", "windows", "osx")
        or arch not in ARCHITECTURES
        or not all(map(_FIELD.fullmatch, fields))
    ):
        raise UsageError(
            f"{','.join(fields)!r} is no row of a pipeline's matrix",
            "Write NAME,TYPE,OS-ARCH,QUEUE, with no spaces, quotes, $, + or ; in them.",
        )
    if ("windows" in fields[3].lower()) != (system == "windows"):
        raise UsageError(
            f"the queue {fields[3]} does not run {system}",
            "Pass -host_os, with a Core_Root for it.",
        )
    return Row(fields[0], fields[1], system, arch, fields[3])


def _work_item(plan: Plan, index: int) -> WorkItem:
    """Helix ends the whole item at its limit, so that comes only after spmi's own."""
    limits = sum(payload.timeout or DEFAULT_TIMEOUT for payload in plan.members(index))
    name = plan.file_name(index)
    return WorkItem(
        name.removesuffix(".mch"),
        limits + _FINISHING_SECONDS,
        [name + suffix for suffix in _RESULTS],
    )


def _merging_tools() -> list[str]:
    """Merging runs on the agent, which must be able to run that Core_Root's mcs."""
    options, _ = click.get_current_context().meta[NORMALIZED]
    return next((list(option) for option in options if option[0] == "-core_root"), [])


def _repeated_arguments(partitions: int) -> list[str]:
    options, rest = click.get_current_context().meta[NORMALIZED]
    kept = [word for option in options if option[0] not in _NOT_REPEATED for word in option]
    return ["-partition_count", str(partitions), *kept, *rest]


command = click.Group("helix", [generate], help="Collect on Helix and in Azure Pipelines.")
