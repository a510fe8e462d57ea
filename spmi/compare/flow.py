"""From two sides to a report: pairs, their tally, and the listings of the few that matter."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from spmi.compare import rank
from spmi.compare.changes import Change, Ranking
from spmi.compare.explanation import explained
from spmi.compare.heat import SidesHeat, Weigh, Weight
from spmi.compare.hot_paths import with_changed_samples, with_line_heat
from spmi.compare.marks import MarkLedger
from spmi.compare.model import CollectionReport, ComparedRecording, Miss, Unsure
from spmi.compare.named_profile import NamedProfile
from spmi.compare.one_recording import replayed_pairs
from spmi.compare.pairs import Identity, Pair, with_restless_set_aside
from spmi.compare.parts import PairWriter
from spmi.compare.sides import Comparison, Side
from spmi.compare.source import SideSource, with_place, with_source
from spmi.compare.tally import Tally
from spmi.compare.two_recordings import Matching
from spmi.engines.replay_types import Compilation
from spmi.engines.replayer import LocalReplayer, Replayer
from spmi.listing.replayed import listed
from spmi.listing.values import without_values
from spmi.replay.failures import Failure, check_error_limit, failure
from spmi.support.both import Both
from spmi.support.commands import SpmiCommand

_CAUSES_PLACED = 1000


@attrs.frozen(kw_only=True)
class CodeComparer:
    replayer: Replayer  # does the bulk of the work
    lister: LocalReplayer
    ranking: Ranking
    profile: NamedProfile | None = None  # it ranks in place of the collections' own samples
    shows_values: bool = False  # those that the program read while it ran

    def compare(self, comparison: Comparison) -> tuple[CollectionReport, Sequence[Change]]:
        """Also returns the changes whose listings go into files."""
        collection = comparison.sides.base.collection
        ledger, matching = MarkLedger(), None
        has_marks = collection.flavor.has_marks
        if comparison.is_one_recording:
            needs_marks = has_marks and not comparison.replays_alike
            pairs = replayed_pairs(self.replayer, comparison, ledger if needs_marks else None)
        else:
            matching = Matching(comparison)
            pairs = matching.pairs(self.replayer)
        # Only all partitions together can decide about marks, and about restless profiles.
        writer = PairWriter(functools.partial(self._identities, comparison))
        pairs = writer.keep(pairs) if comparison.partition else ledger.decide(pairs)
        if matching and not comparison.partition:
            pairs = with_restless_set_aside(pairs)

        heat = SidesHeat.of(comparison, shows_values=self.shows_values)
        pairs = heat.watch(pairs) if heat else pairs

        tally = Tally(self.ranking, self._weigher(comparison, heat))
        about = attrs.evolve(
            count_pairs(comparison, pairs, tally),
            marks_checked=has_marks or comparison.replays_alike,
            pairing=matching.pairing if matching else None,
            times=heat.times() if heat else None,
            pairs=writer.finish(ledger) if comparison.partition else None,
        )
        report = with_names(tally.report(about), comparison, shows_values=self.shows_values)
        sources = SideSource.of_both(comparison)
        causes = [with_place(cause, sources) for cause in report.causes[:_CAUSES_PLACED]]
        causes = list(map(matching.with_redeclaration, causes)) if matching else causes
        report = attrs.evolve(report, causes=[*causes, *report.causes[_CAUSES_PLACED:]])
        explain = functools.partial(self._explain, comparison, heat, sources)
        if comparison.partition:
            chosen = rank.choose_for_the_whole(
                self.ranking, report.methods, explain, tally.restless
            )
        else:
            chosen = rank.choose(self.ranking, report.methods, explain)
        return attrs.evolve(report, methods=chosen.changes), chosen.top

    def dumps(self, comparison: Comparison, changes: Sequence[Change]) -> dict[int, Both[str]]:
        dumped = self._listed(comparison, changes, {"JitDump": "*"}, with_origins=False)
        return {both.base.number: self._texts(both) for both in dumped}

    def _identities(self, comparison: Comparison, numbers: Sequence[int]) -> dict[int, Identity]:
        return _identities(comparison.sides.base, numbers, shows_values=self.shows_values)

    def _weigher(self, comparison: Comparison, heat: SidesHeat | None) -> Weigh | None:
        own = heat.weigh if heat else None
        if self.profile is None:
            return own
        samples = self.profile.by_context(comparison.sides.base.collection)
        return lambda pair: Weight(samples.get(pair.context, 0), own(pair).cpu_ms if own else None)

    def _explain(
        self,
        comparison: Comparison,
        heat: SidesHeat | None,
        sources: Both[SideSource],
        changes: Sequence[Change],
        with_listings: bool,
    ) -> Iterator[Change]:
        told = self._explained(comparison, sources, changes, with_listings)
        if not (heat and with_listings):
            return told
        heated = with_line_heat(self.lister, comparison, heat, list(told))
        return heated if comparison.partition else with_changed_samples(heated)

    def _explained(
        self,
        comparison: Comparison,
        sources: Both[SideSource],
        changes: Sequence[Change],
        with_listings: bool,
    ) -> Iterator[Change]:
        with_origins = bool(changes) and with_listings and any(side.exists for side in sources)
        listings = self._listed(comparison, changes, {}, with_origins=with_origins)
        for change, both in zip(changes, listings, strict=True):
            change = explained(change, *both)
            if with_listings:
                base, diff = self._texts(both)
                change = attrs.evolve(change, base_listing=base, diff_listing=diff)
            yield with_source(change, both, sources) if with_origins else change

    def _listed(
        self,
        comparison: Comparison,
        changes: Sequence[Change],
        options: Mapping[str, str],
        *,
        with_origins: bool,
    ) -> Iterator[Both[Compilation]]:
        # What only the base is given makes the comparison quicker, and would show in a dump.
        implied = {**comparison.setups.diff.implied, **options}

        def replay(side: Side, numbers: list[int], *, is_kept: bool) -> Iterator[Compilation]:
            portable = not comparison.is_one_recording
            setup = attrs.evolve(side.setup, implied=implied, portable=portable, is_kept=is_kept)
            return listed(self.lister, side.collection, numbers, setup, with_origins=with_origins)

        base, diff = comparison.sides
        before = replay(base, [change.context for change in changes], is_kept=not options)
        after = replay(diff, [change.diff_context for change in changes], is_kept=False)
        return (Both(*both) for both in zip(before, after, strict=True))

    def _texts(self, both: Both[Compilation]) -> Both[str]:
        return both.map(lambda each: each.listing) if self.shows_values else without_values(*both)


def count_only(comparison: Comparison, pairs: Iterable[Pair]) -> CollectionReport:
    """For a report that lists no change."""
    tally = Tally(Ranking(top=0, limit=0))
    report = tally.report(count_pairs(comparison, pairs, tally))
    return with_names(attrs.evolve(report, histogram=()), comparison)


def count_pairs(comparison: Comparison, pairs: Iterable[Pair], tally: Tally) -> CollectionReport:
    """Returns what the tally cannot know: what was compared, and how to repeat each failure."""
    failures: list[Failure] = []

    def noting_failures(pair: Pair) -> Pair:
        if pair.kind == "failed":
            for side, compilation in zip(comparison.sides, (pair.base, pair.diff), strict=True):
                if compilation and compilation.status == "failed":
                    failures.append(failure(side.collection, compilation, side.setup))
            check_error_limit(failures, comparison.setups.base)
        return pair

    tally.add_all(map(noting_failures, pairs))
    return CollectionReport(
        name=comparison.name,
        sources=[_source(side, comparison) for side in comparison.recordings],
        failures=sorted(failures, key=lambda each: each.context),
        listing_commands=[_listing_command(side) for side in comparison.sides],
    )


def with_names(
    report: CollectionReport, comparison: Comparison, *, shows_values: bool = False
) -> CollectionReport:
    named: list[Miss | Unsure | Change] = [*report.misses, *report.unsure, *report.methods]
    numbers = sorted(each.context for each in named)
    methods = _identities(comparison.sides.base, numbers, shows_values=shows_values)
    return attrs.evolve(
        report,
        misses=[attrs.evolve(each, name=methods[each.context].name) for each in report.misses],
        unsure=[attrs.evolve(each, name=methods[each.context].name) for each in report.unsure],
        methods=[change.named(methods[change.context]) for change in report.methods],
    )


def _identities(side: Side, numbers: Sequence[int], *, shows_values: bool) -> dict[int, Identity]:
    infos = side.collection.describe(numbers)
    return {info.number: Identity.of(info, shows_values=shows_values) for info in infos}


def _listing_command(side: Side) -> str:
    setup = side.setup
    command = SpmiCommand("disasm", side.collection.path.absolute(), "-jit_path", setup.jit.path)
    command.add_options("-jitoption", setup.all_options)
    return str(command.add(*setup.flags, "-compile"))


def _source(side: Side, comparison: Comparison) -> ComparedRecording:
    collection = side.collection
    manifest = collection.manifest
    kind = manifest.collection_type if manifest else None
    payloads = manifest.payloads if manifest else ()
    return ComparedRecording(
        path=str(collection.path),
        sha256=collection.stated_sha256,
        jit_ee_version=collection.guid,
        runtime=manifest.runtime if manifest else None,
        jit_options=manifest.jit_options if manifest else {},
        partial=bool(manifest and manifest.partial),
        may_have_profiles=kind is None or False not in (kind.expect.tiering, kind.expect.pgo),
        replayed_by=None if comparison.is_one_recording else side.setup.jit.sha256,
        overridden=sorted({sentence for each in payloads for sentence in each.overridden}),
        unrecorded=sorted({sentence for each in payloads for sentence in each.unrecorded}),
    )
