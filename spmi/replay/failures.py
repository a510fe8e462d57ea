"""The contexts that a JIT could not compile, and the files that reproduce a compilation."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from spmi.engines.replay_types import (
    ASSERTED,
    DAMAGED,
    DEFAULT_TIMEOUT,
    REPROS_PER_REASON,
    Compilation,
    ReplaySetup,
)
from spmi.engines.replayer import LocalReplayer
from spmi.mch.collection import CollectionFile
from spmi.mch.framing import with_loans
from spmi.mch.names import public_name
from spmi.support.commands import SpmiCommand
from spmi.support.console import count, some
from spmi.support.errors import SpmiError
from spmi.support.outputs import NumberedFiles

_FAILURES_SHOWN = 10


@attrs.frozen
class Failure:
    """A context that a JIT could not compile."""

    mch: str
    context: int
    name: str | None
    reason: str
    repro: str  # a command that shows it again

    @property
    def is_assert(self) -> bool:
        return self.reason.startswith(ASSERTED)

    def describe(self) -> str:
        return (
            f"{self.mch}, context {self.context} ({self.name or 'unnamed'}): {self.reason}\n"
            f"  {self.repro}"
        )


def failure(collection: CollectionFile, compilation: Compilation, setup: ReplaySetup) -> Failure:
    name = (
        None
        if compilation.is_damaged
        else public_name(next(collection.describe([compilation.number])))
    )
    repro = SpmiCommand("replay", "-mch_files", collection.path, "-compile", compilation.number)
    repro.add("-jit_path", setup.jit.path)
    repro.add_options("-jitoption", setup.all_options)
    if setup.timeout != DEFAULT_TIMEOUT:
        repro.add("-timeout", f"{setup.timeout:g}")
    repro.add(*setup.flags)
    return Failure(str(collection.path), compilation.number, name, compilation.detail, str(repro))


def commonest_first(counts: Mapping[str, int]) -> dict[str, int]:
    """Ties go by name, so that the order is the same however the work was divided."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _by_reason(failures: Sequence[Failure]) -> list[list[Failure]]:
    groups: dict[str, list[Failure]] = {}
    for each in failures:
        groups.setdefault(each.reason, []).append(each)
    return list(groups.values())


def failure_error(failures: Sequence[Failure]) -> SpmiError | None:
    if not failures:
        return None
    what = count(len(failures), "compilation")
    if (contexts := len({(each.mch, each.context) for each in failures})) < len(failures):
        what += f" of {count(contexts, 'context')}"
    lines = [f"{what} failed:"]
    for alike in sorted(_by_reason(failures), key=len, reverse=True)[:_FAILURES_SHOWN]:
        lines.append(alike[0].describe())
        first = (alike[0].mch, alike[0].context)
        others = dict.fromkeys((each.mch, each.context) for each in alike)
        del others[first]  # both sides of a diff can fail in one context
        if others:
            numbers = some((str(context) for _, context in others), 25)
            lines.append(f"  The same in contexts {numbers}")
    return SpmiError(
        "\n".join(lines), "The command under each reproduces it. --json lists them all."
    )


def check_error_limit(failures: Sequence[Failure], setup: ReplaySetup) -> None:
    is_reached = setup.error_limit and len(failures) >= setup.error_limit
    if is_reached and (error := failure_error(failures)):
        raise SpmiError(error.message, "That is -error_limit, so the rest was not replayed.")


def save_failures(
    replayer: LocalReplayer,
    collection: CollectionFile,
    failures: Sequence[Failure],
    sides: Sequence[ReplaySetup],
    folder: NumberedFiles,
) -> list[Path]:
    """The first of each kind as N.mc, with what went wrong in N.txt."""
    by_number = {
        each.context: each
        for alike in _by_reason(failures)
        for each in alike[:REPROS_PER_REASON]
        if not each.reason.startswith(DAMAGED)
    }
    paths = write_repros(replayer, collection, sorted(by_number), sides, folder)
    for number, each in by_number.items():
        folder.write(number, ".txt", each.describe() + "\n")
    return paths


def repros(
    replayer: LocalReplayer,
    collection: CollectionFile,
    numbers: Sequence[int],
    sides: Sequence[ReplaySetup],
) -> Iterator[bytes]:
    """The contexts, each with all that it borrows to compile and be listed on every side."""
    loans = dict.fromkeys(numbers, b"")
    for setup in sides:
        if setup.borrow:
            keeping_loans = attrs.evolve(setup, repros=True, listings=True)
            for compilation in replayer.replay(collection, numbers, keeping_loans):
                loans[compilation.number] += compilation.loans
    return map(with_loans, collection.read(numbers), loans.values())


def write_repros(
    replayer: LocalReplayer,
    collection: CollectionFile,
    numbers: Sequence[int],
    sides: Sequence[ReplaySetup],
    folder: NumberedFiles,
) -> list[Path]:
    contexts = zip(numbers, repros(replayer, collection, numbers, sides), strict=True)
    return [folder.write(number, ".mc", context) for number, context in contexts]
