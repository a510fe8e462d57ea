"""Holds the JSON of `spmi compare` against what was planted, and what real runs showed."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Set

import attrs
from comparing import Result
from real_code import method_name
from seeded import Case, with_new_names


@attrs.frozen
class Truth:
    methods: Set[str] = frozenset()  # those whose code really changed, as `Type:Method`
    by_edit: bool = False  # some changed through the build, and not just through a data file

    @property
    def right_outcome(self) -> str:
        """spmi sees no data file, so it cannot know whether a value or a profile is its doing."""
        if self.by_edit:
            return "different"
        return "inconclusive" if self.methods else "same"


@attrs.frozen
class Judgement:
    counts: Counter[str]
    faults: list[str]


def mentions(text: str, names: Iterable[str]) -> bool:
    """Whole names only: `Cart` is not in `Carted`."""
    for name in names:
        end = r"(?!\w)" if name[-1].isalnum() else ""
        if re.search(rf"(?<!\w){re.escape(name)}{end}", text):
            return True
    return False


def names_an_edit(change: Result, case: Case) -> bool:
    return any(
        mentions(cause["subject"], edit.causes.get(cause["kind"], ()))
        for cause in change.get("causes", ())
        for edit in case
    )


def described(change: Result) -> str:
    causes = ", ".join(f"{c['kind']} {c['subject']}" for c in change.get("causes", ()))
    return f"{change['name']} ({change['tier']}): {causes or 'no cause'}"


def listed_methods(case: Case, result: Result) -> set[str]:
    entries = [entry for key in ("changes", "added", "removed") for entry in result[key]]
    names = [entry if isinstance(entry, str) else entry["name"] for entry in entries]
    return {method_name(with_new_names(case, name)) for name in names}


def omissions(case: Case, result: Result) -> list[str]:
    return [
        f"`{key}` lacks {' or '.join(names)}"
        for edit in case
        for key, names in (("renamed", edit.renamed), ("edited_not_run", edit.not_run))
        if names and not mentions(json.dumps(result.get(key)), names)
    ]


def judge(case: Case, truth: Truth, result: Result) -> Judgement:
    outcome, changes = result["outcome"], result["changes"]
    counts = Counter(cases=1, changes=len(changes), methods=len(truth.methods))
    faults = []
    # Code that differs through the order of initialization is noise, or else a fair doubt.
    may_doubt = not truth.by_edit and any(edit.order_only for edit in case)
    if outcome == truth.right_outcome or (outcome == "inconclusive" and may_doubt):
        counts["right"] = 1
    else:
        counts[f"false {outcome}" if outcome in ("same", "different") else outcome] = 1
        faults.append(f"`{outcome}`, where `{truth.right_outcome}` is right")
        faults += [f"spmi's reason: {reason}" for reason in result["reasons"]]

    unnamed = [change for change in changes if not names_an_edit(change, case)]
    counts["named"] = len(changes) - len(unnamed)
    counts["no cause"] = sum(not change.get("causes") for change in changes)
    counts["listed"] = len(truth.methods & listed_methods(case, result))
    faults += [f"names no planted edit: {described(change)}" for change in unnamed]
    return Judgement(counts, faults + omissions(case, result))


def passes(counts: Counter[str]) -> bool:
    wrong = sum(counts[key] for key in ("false same", "false different", "failed", "no cause"))
    return not wrong and counts["named"] >= 0.98 * counts["changes"]


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} of {whole}" if whole else "none"
