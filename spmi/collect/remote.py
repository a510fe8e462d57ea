"""`collect` on a Dask cluster: plan here, run the partitions there, merge here."""

import shutil
from pathlib import Path

import attrs

from spmi.collect import durations, resume
from spmi.collect.bundles import Bundler
from spmi.collect.collector import Collector
from spmi.collect.finish import Finished, Output, finish
from spmi.collect.plan import Plan
from spmi.collect.plan_results import inputs_of_plan
from spmi.collect.planning import make_plan
from spmi.executors.cluster import SHARED, Task, TaskEnd, connect
from spmi.mch.manifest import CollectionPart, read_manifest
from spmi.support.console import count, log
from spmi.support.files import scratch_directory
from spmi.support.outputs import Outputs
from spmi.support.processes import tail
from spmi.support.receipts import FOLDER, files_below
from spmi.workloads.launcher import last_words
from spmi.workloads.logs import load_logs, log_files

_RESULT = "result.mch"
_TASK_FLAGS = ("-output_mch_path", _RESULT, "-log_dir", "logs", "--sequential")


def collect_remotely(
    collector: Collector, output: Output, logs: Outputs, address: str, wait: float
) -> Finished:
    with (
        connect(address, wait) as cluster,
        scratch_directory(collector.work_folder) as folder,
        collector.journal(output) as journal,
    ):
        plan = make_plan(collector, Bundler(folder), None, logs)
        # A Core_Root is too large to send, so the workers have it at the same path.
        start = ["run-partition", SHARED, *collector.engine.flags]
        results: list[Path] = []  # a folder for each partition
        tasks = []
        for index, key in enumerate(_keys(plan, folder)):
            earlier = journal.find(key, CollectionPart)
            results.append(earlier[0] if earlier else journal.begin(key, index))
            if not earlier:
                arguments = [*start, "-partition_index", str(index), *_TASK_FLAGS]
                tasks.append(Task(arguments, plan.seconds(index), results[index]))
        resumed = len(results) - len(tasks)
        partitions = count(len(tasks), "partition")
        log.info("Recording %s on %s (%d done earlier)", partitions, address, resumed)

        explanations: dict[str, str] = {}
        part = plan.part(0)  # once, as it hashes the whole plan
        ends = cluster.run(folder, [*start, "--check"], tasks) if tasks else ()
        for done, end in enumerate(ends, 1):
            index = results.index(end.task.destination)
            names = ", ".join(payload.name for payload in plan.members(index))
            status = "ok" if end.code == 0 else "failed"
            line = f"{done}/{len(tasks)}  {status:<7} {end.seconds:6.1f} s  {names}"
            log.info("  %s  on %s", line, end.worker or "lost workers")
            explanations |= _keep_logs(plan, index, end, logs)
            if end.code == 0 and _has_known_inputs(end):
                journal.complete(end.task.destination, attrs.evolve(part, index=index))

        files = [path / _RESULT for path in results if read_manifest(path / _RESULT)]
        inputs = inputs_of_plan(plan, files, explanations, allow_partial=output.allow_partial)
        shadow = collector.checked_jits().described_shadow if plan.shadows.jit else None
        provenance = attrs.evolve(
            inputs.provenance, rerun=collector.rerun, shadow=shadow or inputs.provenance.shadow
        )
        finished = finish(attrs.evolve(inputs, provenance=provenance), output, collector.engine)
    durations.remember(collector.cache, plan.collection_type.name, finished.manifest.payloads)
    return finished


def _has_known_inputs(end: TaskEnd) -> bool:
    """A rerun cannot see whether other files on a worker have changed."""
    manifest = read_manifest(end.task.destination / _RESULT)
    outcomes = manifest.payloads if manifest else ()
    return bool(outcomes) and not any(each.has_unlisted_inputs for each in outcomes)


def _keys(plan: Plan, folder: Path) -> list[str]:
    """The plan's id covers the files that travel, but not those named by an absolute path."""
    fingerprints = resume.Fingerprints(folder)
    identity = plan.id
    prints = [fingerprints.of(payload.unpacked(folder)) for payload in plan.payloads]
    return [
        resume.digest(identity, index, [prints[number] for number in members])
        for index, members in enumerate(plan.partitions)
    ]


def _keep_logs(plan: Plan, index: int, end: TaskEnd, logs: Outputs) -> dict[str, str]:
    """Returns what to show if the partition's payloads failed."""
    source = end.task.destination
    folder = logs.folder / f"partition-{index}"
    for file in files_below(source / "logs"):
        name = file.relative_to(source / "logs")
        if name.parts[0] != FOLDER:
            kept = logs.reserve(folder / name)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, kept)
    if read_manifest(source / _RESULT) is None:
        printed = tail(source / "stderr.log") or "  Every worker that tried it was lost."
        return {payload.name: f":\n{printed}" for payload in plan.members(index)}
    explanations = {}
    for number, payload in enumerate(plan.members(index)):
        files = log_files(folder, number, payload.name)
        explanations[payload.name] = last_words(*files) + last_words(*load_logs(*files))
    return explanations
