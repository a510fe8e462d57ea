"""The files beside a report: listings, dumps and repros, in folders for each collection."""

import re
from collections.abc import Mapping, Sequence

import attrs

from spmi.compare.changes import Change
from spmi.compare.model import CollectionReport
from spmi.compare.sides import Comparison
from spmi.engines.replayer import LocalReplayer
from spmi.listing.names import TITLE
from spmi.replay.failures import save_failures, write_repros
from spmi.support.both import Both
from spmi.support.outputs import NumberedFiles, Outputs

_KINDS = ("asm", "jitdump", "repro")
_BARE_SIZE = re.compile(r"\n; Total bytes of code (\d+)$", re.MULTILINE)
Texts = Mapping[int, Both[str]]  # by the base's context


@attrs.frozen
class ListingFiles:
    outputs: Outputs
    tag: str = ""
    has_repros: bool = False

    def check(self, collection: str) -> None:
        for kind in _KINDS:
            self._subfolder(kind, collection).check()

    def write_listings(self, collection: str, changes: Sequence[Change]) -> None:
        """These come first, and take the place of all that an earlier run wrote."""
        for kind in _KINDS:
            self._subfolder(kind, collection).clear()
        listings = {change.context: change.listings for change in changes}
        _write_texts(listings, self._subfolder("asm", collection), ".dasm")

    def write_dumps(self, collection: str, dumps: Texts) -> None:
        _write_texts(dumps, self._subfolder("jitdump", collection), ".txt")

    def write_repros(
        self,
        replayer: LocalReplayer,
        comparison: Comparison,
        report: CollectionReport,
        top: Sequence[Change],
    ) -> None:
        """An assert is always worth one. Only a Checked JIT has any, on one recording."""
        base, diff = comparison.sides
        folder = self._subfolder("repro", comparison.name)
        base_numbers = [change.context for change in top if self.has_repros]
        if comparison.is_one_recording:
            write_repros(replayer, base.collection, base_numbers, comparison.setups, folder)
            kept = [each for each in report.failures if self.has_repros or each.is_assert]
            save_failures(replayer, base.collection, kept, comparison.setups, folder)
        elif self.has_repros:
            diff_numbers = [change.diff_context for change in top]
            write_repros(
                replayer, base.collection, base_numbers, [base.setup], folder.below("base")
            )
            write_repros(
                replayer, diff.collection, diff_numbers, [diff.setup], folder.below("diff")
            )

    def _subfolder(self, kind: str, collection: str) -> NumberedFiles:
        return self.outputs.numbered(".".join(filter(None, [kind, self.tag, collection])))


def _write_texts(texts: Texts, folder: NumberedFiles, suffix: str) -> None:
    """Both sides' files have the base's number, which is how jit-analyze pairs them."""
    for context, both in texts.items():
        for side, text in both.named().items():
            folder.below(side).write(context, suffix, _for_jit_analyze(text))


def _for_jit_analyze(listing: str) -> str:
    """jit-analyze takes a size only from a Checked JIT's last line, so a Release one is completed.

    The size of the prolog is not known.
    """
    title = TITLE.search(listing)
    if title is None:
        return listing

    def completed(line: re.Match[str]) -> str:
        return f"{line[0]}, prolog size 0, allocated bytes for code {line[1]} for method {title[1]}"

    return _BARE_SIZE.sub(completed, listing)
