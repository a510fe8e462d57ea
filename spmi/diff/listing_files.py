"""The files beside a report: listings, dumps and repros, in folders for each collection."""

from collections.abc import Mapping, Sequence

import attrs

from spmi.diff.listing_text import for_jit_analyze
from spmi.diff.replay import save_failures, write_repros
from spmi.diff.tally import Changed, Comparison
from spmi.engines.interface import Engine
from spmi.support.outputs import NumberedFiles, Outputs

_KINDS = ("asm", "jitdump", "repro")
Texts = Mapping[int, tuple[str, str]]  # the base's and the diff's, by the base's context


@attrs.frozen
class ListingFiles:
    outputs: Outputs
    tag: str = ""
    has_repros: bool = False

    def check(self, collection: str) -> None:
        for kind in _KINDS:
            self._subfolder(kind, collection).check()

    def write_listings(self, collection: str, listings: Texts) -> None:
        """These come first, and take the place of all that an earlier run wrote."""
        for kind in _KINDS:
            self._subfolder(kind, collection).clear()
        _write_texts(listings, self._subfolder("asm", collection), ".dasm")

    def write_dumps(self, collection: str, dumps: Texts) -> None:
        _write_texts(dumps, self._subfolder("jitdump", collection), ".txt")

    def write_repros(
        self, collection: str, engine: Engine, comparison: Comparison, top: Sequence[Changed]
    ) -> None:
        """An assert is always worth one."""
        base, diff = comparison.pair.base, comparison.pair.diff
        folder = self._subfolder("repro", collection)
        base_numbers = [change.context for change in top if self.has_repros]
        if comparison.pair.is_one_recording:
            setups = [base.setup, diff.setup]
            write_repros(engine, base.collection, base_numbers, setups, folder)
            kept = [each for each in comparison.failures if self.has_repros or each.is_assert]
            save_failures(engine, base.collection, kept, setups, folder)
        elif self.has_repros:
            diff_numbers = [change.diff_context for change in top]
            write_repros(engine, base.collection, base_numbers, [base.setup], folder.below("base"))
            write_repros(engine, diff.collection, diff_numbers, [diff.setup], folder.below("diff"))

    def _subfolder(self, kind: str, collection: str) -> NumberedFiles:
        return self.outputs.numbered(".".join(filter(None, [kind, self.tag, collection])))


def _write_texts(texts: Texts, folder: NumberedFiles, suffix: str) -> None:
    """Both sides' files have the base's number, which is how jit-analyze pairs them."""
    for context, both in texts.items():
        for side, text in zip(("base", "diff"), both, strict=True):
            folder.below(side).write(context, suffix, for_jit_analyze(text))
