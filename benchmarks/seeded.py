"""Seeded edits: reading them, planting them in sources, and pairing them."""

import itertools
import random
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

FOLDER = Path(__file__).with_name("edited")
DATA_FILE = "settings.txt"

Sources = Mapping[str, str]  # each file's text, by its name


class MisfitError(Exception):
    """The text that an edit replaces is not there exactly once."""


@attrs.frozen(eq=False)
class Edit:
    """edited/edits.toml explains the fields."""

    group: str
    name: str
    replace: Sequence[Sequence[str]] = ()
    swap: Sequence[str] = ()
    rename: Mapping[str, str] = attrs.Factory(dict)
    causes: Mapping[str, Sequence[str]] = attrs.Factory(dict)
    unseen: Sequence[str] = ()
    renamed: Sequence[str] = ()
    not_run: Sequence[str] = ()
    order_only: bool = False

    @property
    def is_data(self) -> bool:
        return self.group == "data"

    @property
    def subjects(self) -> set[str]:
        return {name for names in self.causes.values() for name in names}

    def planted_in(self, sources: Sources) -> Sources:
        texts = {pair[0]: pair[1] for pair in self.replace}
        texts.update(zip(self.swap, reversed(self.swap), strict=True))
        for old in texts:
            found = sum(text.count(old) for text in sources.values())
            if found != 1:
                raise MisfitError(f"the edit {self.name} finds {old!r} {found} times")
        if texts:
            pattern = re.compile("|".join(map(re.escape, texts)))
            sources = {
                name: pattern.sub(lambda match: texts[match[0]], text)
                for name, text in sources.items()
            }
        return {name: with_new_names([self], text) for name, text in sources.items()}


Case = tuple[Edit, ...]  # the edits of one comparison


def case_name(case: Case) -> str:
    return "+".join(edit.name for edit in case) or "base"


def with_new_names(edits: Sequence[Edit], text: str) -> str:
    for edit in edits:
        for old, new in edit.rename.items():
            text = re.sub(rf"\b{re.escape(old)}\b", new, text)
    return text


def read_edits(file: str = "edits.toml") -> list[Edit]:
    groups = tomllib.loads((FOLDER / file).read_text(encoding="utf-8"))
    return [
        Edit(group, name, **fields)
        for group, edits in groups.items()
        for name, fields in edits.items()
    ]


def read_sources() -> Sources:
    names = ("Program.cs", "Library.cs", DATA_FILE)
    return {name: (FOLDER / name).read_text(encoding="utf-8") for name in names}


def planted(sources: Sources, edits: Sequence[Edit]) -> Sources:
    for edit in edits:
        sources = edit.planted_in(sources)
    return sources


def conflict(sources: Sources, first: Edit, second: Edit) -> bool:
    """Whether one edit disturbs the other's text, or their causes could not be told apart."""
    if first.subjects & second.subjects:
        return True
    try:
        return planted(sources, [first, second]) != planted(sources, [second, first])
    except MisfitError:
        return True


def random_pairs(sources: Sources, edits: Sequence[Edit], count: int, seed: int) -> list[Case]:
    pairs = list(itertools.combinations(edits, 2))
    random.Random(seed).shuffle(pairs)
    return list(itertools.islice((pair for pair in pairs if not conflict(sources, *pair)), count))
