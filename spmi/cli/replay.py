from __future__ import annotations

from pathlib import Path

import attrs
import click

from spmi.cli.base import PATH, Result, spmi_command
from spmi.cli.options import (
    Running,
    Selection,
    jit_option,
    replay_engine,
    running_options,
    runtime_options,
    selection_options,
)
from spmi.console import count, log, percent, some
from spmi.diff.replay import Tally, failure_error, replay
from spmi.dotnet.finder import Finder
from spmi.engines.options import unread_options


@spmi_command("replay")
@selection_options
@click.option("-jit_path", type=PATH, metavar="FILE", help="The JIT.  [default: the runtime's]")
@jit_option("-jitoption", "options", "Beats the recorded value; K= gives the default. Repeatable.")
@runtime_options
@running_options
def command(
    selection: Selection,
    jit_path: Path | None,
    options: dict[str, str],
    finder: Finder,
    running: Running,
) -> Result:
    """Compile a collection's methods again, with no runtime.

    Misses and differences are results. A failed compilation is exit code 1.
    """
    selected = selection.open()
    engine = replay_engine(finder)
    how = running.replay(engine.jit(jit_path), options)
    for collection, _ in selected:
        engine.check_replay(collection, how.jit)
    unread = unread_options(how.jit, options)
    log.info("Replaying with %s", how.jit.path)

    tallies = {str(c.path): replay(engine, c, numbers, how) for c, numbers in selected}
    total = sum(tallies.values(), Tally())
    facts = _counts(total) | {
        "missed_calls": dict(total.missed_calls.most_common()),
        "failures": [attrs.asdict(failure) for failure in total.failures],
        "unread_options": unread,
        "collections": [{"mch": path, **_counts(tally)} for path, tally in tallies.items()],
    }
    lines = [f"{path}: {_summary(tally)}" for path, tally in tallies.items() if len(tallies) > 1]
    lines.append(f"Replayed {_summary(total)}")
    if total.missed:
        calls = (f"{call} ({number:,})" for call, number in total.missed_calls.most_common())
        lines.append(f"Calls with no recorded answer: {some(calls)}")
    return Result(facts, "\n".join(lines), failure_error(total.failures))


def _counts(tally: Tally) -> dict[str, object]:
    names = ("contexts", "succeeded", "identical", "approximate", "missed", "failed")
    return {name: getattr(tally, name) for name in names}


def _summary(tally: Tally) -> str:
    notes = [] if tally.identical is None else [f"{tally.identical:,} identical to their recording"]
    notes += [f"{tally.approximate:,} approximate"] if tally.approximate else []
    return (
        f"{count(tally.contexts, 'context')}: {tally.succeeded:,} succeeded"
        + (f" ({', '.join(notes)})" if notes else "")
        + f", {tally.missed:,} missed ({percent(tally.missed, tally.contexts):.2f}%)"
        + f", {tally.failed:,} failed"
    )
