"""Hides from listings what a program read while it ran, as reports are made to be passed on.

The JIT folds such a value with others, splits it, and spreads it over instructions. So where it was
told one, no number of the method is known to be free of it.
"""

import re
from collections.abc import Mapping, Sequence

import attrs

from spmi.engines.replay_types import Compilation, Meaning
from spmi.listing.names import DIFFABLE_NUMBER, TITLE
from spmi.listing.x64 import LABEL, frame_slots
from spmi.mch.names import looks_generated, own_name, public_own_name
from spmi.support.both import Both
from spmi.support.console import printable, some

_REMARK_OR_LABEL = re.compile(r"\s*(;|$)|G_M\d+_IG\d+:")
_DATA = re.compile(r"((?:RWD\d+)?\s+d[bwdq]\s+)(.*)")
_INSTRUCTION = re.compile(r"(\s+)(?:[0-9A-F]{2,} *)?([a-z].*)")  # its bytes would spell its numbers
# A digit that follows anything else is part of a name, and one before a star is a scale.
_NUMBER = r"(?<=[\s\[(,#+-])-?(?:0x[0-9A-Fa-f]+|[0-9A-F]+H|\d+(?:\.\d+)?)(?![\w*])"
_WIDE_NUMBER = re.compile(r"\b(?:0x0*[1-9A-Fa-f][0-9A-Fa-f]{4,}|[1-9]\d{5,})\b")
_QUOTE = re.compile(r"""['"]""")


def without_values(base: Compilation, diff: Compilation) -> Both[str]:
    """Their listings. Both hide the same, so that a line differs only if it did before."""
    meanings = [each.meaning for each in (base, diff) if each.meaning]  # a crash leaves none
    hider = _Hider.of_meanings(meanings) if meanings else _Hider.of_titles(base, diff)
    return Both(hider.rewrite(base.listing), hider.rewrite(diff.listing))


@attrs.frozen(kw_only=True)
class _Hider:
    fields: Sequence[str] = ()
    generated: Sequence[str] = ()  # methods
    held_texts: Mapping[str, str] = attrs.Factory(dict)
    is_guessing: bool = False  # the engine does not tell what the JIT was told
    _serials: dict[str, int] = attrs.Factory(dict)

    @classmethod
    def of_meanings(cls, meanings: Sequence[Meaning]) -> "_Hider":
        held = [pair for each in meanings for pair in each.held_texts.items()]
        return cls(
            fields=sorted({name for each in meanings for name in each.fields_read}),
            generated=sorted({name for each in meanings for name in each.generated}),
            held_texts={printable(text): printable(field) for text, field in held},
        )

    @classmethod
    def of_titles(cls, *compilations: Compilation) -> "_Hider":
        titles = [title for each in compilations for title in TITLE.findall(each.listing)]
        names = [title.rpartition(" (")[0] or title for title in titles]  # without the tier
        return cls(generated=list(filter(looks_generated, names)), is_guessing=True)

    @property
    def hides_all_numbers(self) -> bool:
        return bool(self.fields or self.generated)

    def rewrite(self, listing: str) -> str:
        if not (self.hides_all_numbers or self.held_texts or self.is_guessing):
            return listing
        for name in map(own_name, self.generated):
            if (public := public_own_name(name)) != name:
                spellings = "|".join(map(re.escape, (name, printable(name))))
                listing = re.sub(rf"(?<=:)(?:{spellings})(?!\w)", public, listing)
        # Offsets in the frame stay, as they tell the locals apart and are the JIT's own.
        numbers = re.compile(rf"({frame_slots(listing)}| rsp, \w+)|{_NUMBER}")
        listing = "\n".join(self._line(line, numbers) for line in listing.split("\n"))
        if not self.hides_all_numbers:
            return listing
        sources = [*self.fields, *(["generated IL"] if self.generated else [])]
        note = f"; Numbers may derive from {some(sources)}. --show_values shows them."
        return TITLE.sub(lambda title: f"{title[0]}\n{note}", listing, count=1)

    def _line(self, line: str, numbers: re.Pattern[str]) -> str:
        if _REMARK_OR_LABEL.match(line):
            return line
        if data := _DATA.fullmatch(line):
            is_open = LABEL.search(data[2]) or not (self.hides_all_numbers or self.is_guessing)
            return line if is_open else data[1] + self._stand_in(data[2])
        instruction = _INSTRUCTION.fullmatch(line)
        if instruction is None and self.hides_all_numbers:
            return self._stand_in(line)  # of a dump, which can hold anything
        if instruction and (self.hides_all_numbers or self.is_guessing):
            line = instruction[1] + instruction[2]
        code, semicolon, comment = line.partition(";")
        if self.hides_all_numbers:
            code = numbers.sub(lambda found: found[1] or self._number(found), code)
        elif self.is_guessing:
            code = _WIDE_NUMBER.sub(self._number, code)
        return code + semicolon + self._comment(comment)

    def _comment(self, comment: str) -> str:
        for text, field in self.held_texts.items():
            if f"; {text}" in f";{comment}":
                return f" {field} = {self._stand_in(text)}"
        if (self.generated or self.is_guessing) and _QUOTE.search(comment):
            return f" {self._stand_in(comment.strip())}"
        return comment

    def _number(self, found: re.Match[str]) -> str:
        is_hidden_already = DIFFABLE_NUMBER.removeprefix("0x") in found[0].upper()
        return found[0] if is_hidden_already else self._stand_in(found[0])

    def _stand_in(self, value: str) -> str:
        """Numbered in order of appearance. A hash of a short value could be searched for."""
        return f"<hidden {self._serials.setdefault(value, len(self._serials) + 1)}>"
