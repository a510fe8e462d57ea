"""Whether the payloads that failed are more than the user allows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from spmi.console import count, log, percent, some
from spmi.errors import SpmiError
from spmi.mch.manifest import PayloadOutcome
from spmi.processes import tail


class PayloadError(SpmiError):
    """More payloads failed than the user allows."""


def last_words(stderr: Path, stdout: Path) -> str:
    for name, path in (("stderr", stderr), ("stdout", stdout)):
        if text := tail(path):
            if "CoreCLR, HRESULT: 0x80070057" in text:
                text += "\n  .NET says this of a program or runtime at a path with a colon."
            return f"\n  its {name}, in {path}:\n{text}"
    return ""


def check_failures(
    outcomes: Sequence[PayloadOutcome],
    explanations: Mapping[str, str],
    allow_partial: bool,
    limit: float | None,
) -> None:
    failed = [outcome for outcome in outcomes if outcome.status != "ok"]
    if not failed:
        return
    share = percent(len(failed), len(outcomes))
    report = "\n".join(
        f"{each.name} {each.reason}{explanations.get(each.name, '')}" for each in failed[:10]
    )
    if len(failed) == len(outcomes):
        slow = any(outcome.status == "timeout" for outcome in failed)
        hint = "Allow a longer -timeout." if slow else "Fix the payload, and run the command again."
    elif limit is not None and share > limit:
        hint = f"That is {share:.3g}%, and -max_failed_percent allows {limit:g}%."
    elif limit is None and not allow_partial:
        hint = "Pass --allow_partial or -max_failed_percent N to keep the other payloads."
    else:
        names = some(outcome.name for outcome in failed)
        log.warning("the collection is partial: it has nothing from %s\n%s", names, report)
        return
    headline = (
        f"{len(failed):,} of {count(len(outcomes), 'payload')} failed, so there is no collection"
    )
    error = PayloadError(f"{headline}\n{report}", hint)
    error.facts["payloads"] = [attrs.asdict(outcome) for outcome in outcomes]
    raise error
