"""What the end of a payload and its recordings come to."""

from collections.abc import Sequence
from typing import Literal

from spmi.engines.recording_types import Recorded
from spmi.mch.manifest import PayloadOutcome
from spmi.support.quotes import without_quotes
from spmi.workloads.payload import Payload, PayloadEnd


def outcome_of(
    payload: Payload, end: PayloadEnd, recorded: Recorded, findings: Sequence[str]
) -> PayloadOutcome:
    """`findings` are about compilations that took a process down."""
    ending = end.ending
    notes = [*end.notes, *recorded.unrecorded]
    failure = without_quotes(end.failure or "") or payload.exit_problem(ending)
    reason = None
    if findings and payload.driver == "pmi" and not failure:  # it has gone on without them
        notes += findings
        findings = []
    if findings:
        reason = f"broke off: {findings[0]}"
        notes += findings[1:]
    elif failure:
        reason = "; ".join(filter(None, [failure, recorded.failure]))
    elif recorded.failure:
        reason = f"was not recorded in full: {recorded.failure}"
    elif not any(path.stat().st_size for path in recorded.files):
        reason = f"recorded nothing: {_why_nothing(recorded)}"
        notes = []
    if ending.left_running:
        notes.append("it left processes running, which were ended")
    status: Literal["failed", "ok"] = "failed" if reason else "ok"
    return PayloadOutcome(
        name=payload.name,
        status="timeout" if ending.end == "timeout" else status,
        seconds=round(ending.seconds, 3),
        exit_code=ending.code,
        reason=reason,
        notes=notes,
        prepared=end.prepared,
        skipped=end.skipped,
        unrecorded=recorded.unrecorded,
    )


def mixed_versions(recorded: Recorded) -> str:
    return (
        f"ran on several versions of .NET, and a collection holds one: "
        f"{'; '.join(recorded.unrecorded)}. Record each in a run of its own, and name it with "
        f"-runtime, such as -runtime {recorded.other_series[0]}"
    )


def _why_nothing(recorded: Recorded) -> str:
    if recorded.other_series:
        return f"{'; '.join(recorded.unrecorded)}. Pass -runtime {recorded.other_series[0]}"
    if recorded.unrecorded:
        return "; ".join(recorded.unrecorded)
    if recorded.jits:
        return "all of its code was precompiled (pass --disable_r2r)"
    return "it started no .NET process, or cleared the environment that loads the shim"
