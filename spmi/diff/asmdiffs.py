"""`asmdiffs`: totals over every context, and listings for the few that matter most."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from spmi.diff import describe
from spmi.diff.compare import compare_with_marks
from spmi.diff.counts import COUNTS
from spmi.diff.explain import Explanation, explain
from spmi.diff.heat import Heat, SampleShare
from spmi.diff.listing_files import ListingFiles
from spmi.diff.listings import listed
from spmi.diff.names import public_name
from spmi.diff.recordings import compare_recordings
from spmi.diff.report.model import BUCKETS, Choice, CollectionReport, Method, Report, bucket
from spmi.diff.sides import Pair
from spmi.diff.tally import Changed, Comparison
from spmi.diff.top_methods import Chooser
from spmi.diff.values import without_values
from spmi.engines.interface import Engine, Replayer
from spmi.engines.replay_types import Outcome
from spmi.mch.header import ContextInfo
from spmi.support.console import log
from spmi.support.errors import suggest

METHODS_LISTED = 20_000  # over all collections; the totals always cover everything


@attrs.frozen(kw_only=True)
class Details:
    """What to write of the changed methods."""

    files: ListingFiles
    top: int  # contexts to disassemble, for each collection
    metrics: Sequence[str] = ()  # to show; the first also picks what is disassembled
    dumps: bool = False
    shows_values: bool = False  # those that the program read while it ran
    heat: Heat | None = None

    @property
    def ranking_count(self) -> str | None:
        return self.metrics[0] if self.metrics and self.metrics[0] in COUNTS else None

    def texts(self, base: Outcome, diff: Outcome) -> tuple[str, str]:
        return (base.listing, diff.listing) if self.shows_values else without_values(base, diff)

    def name(self, info: ContextInfo) -> str:
        return (info.name if self.shows_values else public_name(info)) or f"context {info.number}"

    def choice(self, engine: Engine, collections: int) -> Choice:
        return Choice(
            top=self.top,
            limit=METHODS_LISTED // collections,
            has_metric=bool(self.metrics),
            count=self.ranking_count,
            explains=engine.knows_marks,
        )


def compare_code(
    engine: Engine, replayer: Replayer, pairs: Mapping[str, Pair], details: Details, report: Report
) -> Report:
    """Fills the empty `report`. `replayer` does the bulk of the work, and `engine` the listings."""
    ranking = details.metrics[0] if details.metrics else None
    choice = details.choice(engine, len(pairs))
    collections = []
    for name, pair in pairs.items():
        compare = compare_with_marks if pair.is_one_recording else compare_recordings
        comparison = compare(engine, replayer, pair, ranking)
        collections.append(_detail(engine, name, comparison, details, choice))
    reported = {name for collection in collections for name in collection.metrics}
    for name in details.metrics:
        if name not in reported and not (name in COUNTS and engine.knows_marks):
            hint = suggest(name, [*reported, *COUNTS])
            log.warning("the JIT reports no metric %s. %s", name, hint)
    shown = [name for name in details.metrics or ["PerfScore"] if name in reported]
    report = attrs.evolve(report, shown_metrics=shown, collections=collections)
    if heat := details.heat:
        in_changes = heat.within(method.name for method in report.methods if method.samples)
        report = attrs.evolve(report, samples=heat.samples.total(), changed_samples=in_changes)
    return attrs.evolve(report, ranking_count=details.ranking_count)


def _detail(
    engine: Engine, name: str, comparison: Comparison, details: Details, choice: Choice
) -> CollectionReport:
    pair = comparison.pair
    samples = details.heat.by_context(pair.base.collection) if details.heat else {}
    heat = {context: share.samples for context, share in samples.items()}
    chooser = Chooser(choice, comparison.changes, heat)
    explained: dict[int, Explanation] = {}
    if choice.count:
        for base, diff in _both(engine, pair, chooser.important, {}):
            explained[base.number] = explain(base, diff)
    counts = {context: explanation.counts for context, explanation in explained.items()}
    changes, top, with_listings = chooser.choose(counts, for_a_part=bool(pair.base.partition))

    texts = {}
    for base, diff in _both(engine, pair, with_listings, {}):
        explained[base.number] = explain(base, diff)
        texts[base.number] = details.texts(base, diff)
    top = sorted(top)
    details.files.write_listings(name, {change.context: texts[change.context] for change in top})
    if details.dumps:
        dumps = _both(engine, pair, top, {"JitDump": "*"})
        by_context = {base.number: details.texts(base, diff) for base, diff in dumps}
        details.files.write_dumps(name, by_context)
    details.files.write_repros(name, engine, comparison, top)

    methods = []
    infos = pair.base.collection.describe([change.context for change in changes])
    for change, info in zip(changes, infos, strict=True):
        explanation = explained.get(change.context, Explanation())
        method = _method(change, info, details.name(info), explanation)
        if details.heat:
            share = samples.get(change.context, SampleShare())
            method = attrs.evolve(method, samples=share.samples, namesakes=share.namesakes)
        if both := texts.get(change.context):
            method = attrs.evolve(method, base_listing=both[0], diff_listing=both[1])
        methods.append(method)
    histogram = [0] * BUCKETS
    for change in comparison.changes():
        histogram[bucket(change.base_bytes, change.diff_bytes)] += 1
    report = describe.collection_report(name, comparison)
    return attrs.evolve(report, methods=methods, histogram=histogram)


def _method(change: Changed, info: ContextInfo, name: str, explanation: Explanation) -> Method:
    return Method(
        context=change.context,
        diff_context=change.diff_context,
        name=name,
        tier=info.tier,
        base_bytes=change.base_bytes,
        diff_bytes=change.diff_bytes,
        approximate=bool(change.approximate),
        score=change.score,
        assembly=info.assembly,
        il_changed=change.il_changed,
        inlined=explanation.inlined,
        counts=explanation.counts,
        why=explanation.why,
    )


def _both(
    engine: Engine, pair: Pair, changes: Sequence[Changed], options: Mapping[str, str]
) -> Iterator[tuple[Outcome, Outcome]]:
    base = listed(engine, pair, pair.base, [change.context for change in changes], options)
    diff = listed(engine, pair, pair.diff, [change.diff_context for change in changes], options)
    return zip(base, diff, strict=True)
