"""The files beside a report: listings, dumps and repros, in folders for each collection."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.diff.listing_text import for_jit_analyze
from spmi.diff.replay import save_failures, write_repros
from spmi.diff.tally import Changed, Comparison
from spmi.engines.interface import Engine
from spmi.support.files import write_file

Texts = Mapping[int, tuple[str, str]]  # the base's and the diff's, by the base's context


@attrs.frozen
class ListingFiles:
    folder: Path
    tag: str = ""
    has_repros: bool = False

    def write_listings(self, collection: str, listings: Texts) -> None:
        self._write_texts(listings, self._subfolder("asm", collection), ".dasm")

    def write_dumps(self, collection: str, dumps: Texts) -> None:
        self._write_texts(dumps, self._subfolder("jitdump", collection), ".txt")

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
            write_repros(engine, base.collection, base_numbers, [base.setup], folder / "base")
            write_repros(engine, diff.collection, diff_numbers, [diff.setup], folder / "diff")

    def _subfolder(self, kind: str, collection: str) -> Path:
        name = ".".join(filter(None, [kind, self.tag, collection]))
        return self.folder / Path(name).name  # a stored report may hold any text

    def _write_texts(self, texts: Texts, folder: Path, suffix: str) -> None:
        """Both sides' files have the base's number, which is how jit-analyze pairs them."""
        for index, label in enumerate(("base", "diff")):
            for stale in (folder / label).glob(f"[0-9]*{suffix}"):
                stale.unlink()
            for context, both in texts.items():
                path = folder / label / f"{context}{suffix}"
                write_file(path, for_jit_analyze(both[index]), durable=False)
