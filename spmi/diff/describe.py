"""The parts of a report that all comparisons share."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

from spmi.diff.names import public_name
from spmi.diff.replay import commonest_first
from spmi.diff.report.model import (
    CollectionReport,
    ComparedJit,
    Metric,
    Miss,
    Report,
    Source,
    Unsure,
)
from spmi.diff.sides import Pair, Side
from spmi.diff.tally import Comparison
from spmi.engines.options import idle_options
from spmi.engines.replay_types import ReplaySetup
from spmi.support.commands import SpmiCommand

Kind = Literal["asmdiffs", "tpdiff", "metricdiff"]


def empty_report(kind: Kind, pairs: Sequence[Pair], command: SpmiCommand) -> Report:
    """It warns of options with no effect, and so comes before the work."""
    base, diff = _compared_jit(pairs[0].base.setup), _compared_jit(pairs[0].diff.setup)
    return Report(kind=kind, base=base, diff=diff, command=str(command), collections=[])


def _compared_jit(setup: ReplaySetup) -> ComparedJit:
    unread = idle_options(setup.jit, setup.options)
    jit = setup.jit
    return ComparedJit(
        jit=str(jit.path), sha256=jit.sha256, options=setup.options, unread_options=unread
    )


def by_unique_name(pairs: Sequence[Pair]) -> dict[str, Pair]:
    named: dict[str, Pair] = {}
    for pair in pairs:
        name = pair.base.collection.name
        candidates = itertools.chain([name], (f"{name}.{n}" for n in itertools.count(1)))
        named[next(each for each in candidates if each not in named)] = pair
    return named


def nonzero_metrics(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    return {name: each for name, each in sorted(metrics.items()) if each.base or each.diff}


def collection_report(name: str, comparison: Comparison) -> CollectionReport:
    pair = comparison.pair
    base = pair.base.collection
    calls = comparison.misses.first()
    misses = [
        Miss(context=info.number, name=public_name(info) or "", call=calls[info.number])
        for info in base.describe(list(calls))
    ]
    unsure = [
        Unsure(context=info.number, name=public_name(info) or "")
        for info in base.describe(list(comparison.unsure.first()))
    ]
    metrics = dict(sorted(comparison.metrics.items()))
    if not pair.base.partition:  # what is zero in one partition need not be so in the whole
        metrics = nonzero_metrics(metrics)
    sides = [pair.base] if pair.is_one_recording else [pair.base, pair.diff, pair.control]
    return CollectionReport(
        name=name,
        sources=[_source(side, pair) for side in sides if side],
        groups=comparison.groups,
        missed_calls=commonest_first(comparison.missed_calls),
        misses=misses,
        unsure=unsure,
        marks_checked=comparison.marks_checked,
        open_marks=comparison.open_marks,
        pairing=comparison.pairing,
        failures=sorted(comparison.failures, key=lambda failure: failure.context),
        metrics=metrics,
        listing_commands=[_listing_command(pair.base), _listing_command(pair.diff)],
    )


def _listing_command(side: Side) -> str:
    setup = side.setup
    command = SpmiCommand("disasm", side.collection.path.absolute(), "-jit_path", setup.jit.path)
    command.add_options("-jitoption", {**setup.implied, **setup.options})
    return str(command.add(*setup.flags, "-compile"))


def _source(side: Side, pair: Pair) -> Source:
    collection = side.collection
    manifest = collection.manifest
    kind = manifest.collection_type if manifest else None
    payloads = manifest.payloads if manifest else ()
    return Source(
        path=str(collection.path),
        sha256=collection.stated_sha256,
        jit_ee_version=collection.guid,
        runtime=manifest.runtime if manifest else None,
        jit_options=manifest.jit_options if manifest else {},
        partial=bool(manifest and manifest.partial),
        may_have_profiles=kind is None or False not in (kind.expect.tiering, kind.expect.pgo),
        replayed_by=None if pair.is_one_recording else side.setup.jit.sha256,
        overridden=sorted({sentence for each in payloads for sentence in each.overridden}),
    )
