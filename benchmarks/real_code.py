"""The code that the JIT prints in real runs, and what differs in it between two builds.

Nothing here uses spmi's own naming or comparing, as it is the truth that those are held against.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

# JitDisasmDiffable would also hide large constants, so addresses are masked here instead.
PRINTING = {"JitDisasm": "*", "JitAlignLoops": "0"}

_TITLE = "; Assembly listing for method "
_ADDRESS = re.compile(r"\b0x[5-7][0-9A-F]{11}\b", re.IGNORECASE)
_LARGE_NUMBER = re.compile(r"-?0x[0-9A-F]{4,}")
_LABEL = re.compile(r"G_M\d+_")
# The C# compiler numbers what it generates by the position of the method in its type.
_POSITION = re.compile(r"(?:(?<=>[bd]__)|(?<=>9__)|(?<=DisplayClass)|(?<=\w\|))\d+")

Run = Mapping[str, Sequence[str]]  # the listings of one run, by their method and tier


def unnumbered(text: str) -> str:
    return _POSITION.sub("", text)


def method_name(title: str) -> str:
    """`Type:Method`, with no signature or tier."""
    return unnumbered(title).partition("(")[0]


def depends_on_timing(title: str) -> bool:
    """A method's first compilation does not."""
    return not title.endswith(("(Tier0)", "FullOpts)", "MinOpts)"))


def parse(printed: str) -> Run:
    """Comment lines are left out, as they hold a profile's counts."""
    masked = _ADDRESS.sub("address", _LABEL.sub("", unnumbered(printed)))
    listings = defaultdict(list)
    for listing in masked.split(_TITLE)[1:]:
        if "CORINFO_HELP_FAIL_FAST" in listing:  # it checks the stack cookie, which is random
            listing = _LARGE_NUMBER.sub("number", listing)
        title, *lines = listing.splitlines()
        code = (line.partition(";;")[0].split() for line in lines if not line.startswith(";"))
        listings[title].append("\n".join(" ".join(words) for words in code if words))
    return {title: sorted(codes) for title, codes in listings.items()}


def changed_methods(base: Sequence[Run], diff: Sequence[Run]) -> set[str]:
    """Those that differ, or that one side lacks. What varies within a side shows no truth."""

    def is_steady(runs: Sequence[Run], title: str) -> bool:
        return all(run.get(title) == runs[0].get(title) for run in runs)

    return {
        title
        for title in {*base[0], *diff[0]}
        if base[0].get(title) != diff[0].get(title)
        and is_steady(base, title)
        and is_steady(diff, title)
    }
