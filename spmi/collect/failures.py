"""Whether the payloads that failed are more than the user allows."""

from collections.abc import Mapping, Sequence

import attrs

from spmi.collect.request import Recording
from spmi.collect.unfinished import BLAME
from spmi.engines.recording_types import UNWRITTEN
from spmi.mch.manifest import PayloadOutcome
from spmi.support.console import count, log, percent, some
from spmi.support.errors import SpmiError
from spmi.support.quotes import quotes_in, without_quotes
from spmi.workloads.payload import Payload

_CAUSES_SHOWN = 10
_WRONG_RUNTIME = "applaunch?framework=Microsoft.NETCore.App"  # in the host's last words


class PayloadError(SpmiError):
    """More payloads failed than the user allows."""


def check_failures(
    outcomes: Sequence[PayloadOutcome],
    explanations: Mapping[str, str],
    allow_partial: bool,
    limit: float | None,
) -> None:
    if failed := _allowed_failures(outcomes, explanations, allow_partial, limit):
        names = some(outcome.name for outcome in failed)
        report = _report(failed, explanations)
        log.warning("the collection is partial: it has nothing from %s\n%s", names, report)


def check_beforehand(payloads: Sequence[Payload], request: Recording) -> None:
    """Too many payloads that cannot run must not cost the hours of those that can."""
    outcomes = [outcome_beforehand(payload) for payload in payloads]
    printed = {payload.name: quotes_in(payload.problem or "") for payload in payloads}
    try:
        _allowed_failures(outcomes, printed, request.allow_partial, request.max_failed_percent)
    except PayloadError as error:
        error.facts["payloads"] = [attrs.asdict(each) for each in outcomes if each.reason]
        raise


def outcome_beforehand(payload: Payload) -> PayloadOutcome:
    """As far as it is known before the payload runs."""
    if payload.problem:
        reason = without_quotes(payload.problem)
        return PayloadOutcome(name=payload.name, status="failed", seconds=0, reason=reason)
    return PayloadOutcome(name=payload.name, status="ok", seconds=0)


def _allowed_failures(
    outcomes: Sequence[PayloadOutcome],
    explanations: Mapping[str, str],
    allow_partial: bool,
    limit: float | None,
) -> list[PayloadOutcome]:
    """Raises if there are more than that."""
    failed = [outcome for outcome in outcomes if outcome.status != "ok"]
    if not failed:
        return []
    share = percent(len(failed), len(outcomes))
    report = _report(failed, explanations)
    if len(failed) == len(outcomes):
        hint = _hint_when_all_failed(failed, report)
    elif limit is not None and share > limit:
        hint = f"That is {share:.3g}%, and -max_failed_percent allows {limit:g}%."
    elif limit is None and not allow_partial:
        hint = "Pass -max_failed_percent N or --allow_partial to keep the other payloads."
    else:
        return failed
    headline = f"{len(failed):,} of {count(len(outcomes), 'payload')} failed"
    error = PayloadError(f"{headline}, so there is no collection\n{report}", hint)
    error.facts["payloads"] = [attrs.asdict(outcome) for outcome in outcomes]
    raise error


def _hint_when_all_failed(failed: Sequence[PayloadOutcome], report: str) -> str:
    """Other machines send their failures as text, so that is all there is to go by."""
    if any(BLAME in str(outcome.reason) for outcome in failed):
        return "Fix the JIT, or record with another one or with other options."
    if _WRONG_RUNTIME in report:
        return "Pass -runtime VERSION for the .NET that it needs, or build it for this one."
    if UNWRITTEN in report:
        return "Make room for the recordings there, and run the command again."
    if any(outcome.status == "timeout" for outcome in failed):
        return "Allow a longer -timeout."
    return "Fix the payload, and run the command again."


def _report(failed: Sequence[PayloadOutcome], explanations: Mapping[str, str]) -> str:
    """One cause can fail hundreds of payloads, and is then given once."""
    names_by_cause: dict[str, list[str]] = {}
    for outcome in failed:
        cause = f"{outcome.reason}{explanations.get(outcome.name, '')}"
        names_by_cause.setdefault(cause, []).append(outcome.name)
    causes = list(names_by_cause.items())[:_CAUSES_SHOWN]
    return "\n".join(f"{some(names)} {cause}" for cause, names in causes)
