"""Reads what BenchmarkDotNet prints. Its exit codes say little: most failures end with 0."""

import re
from typing import NamedTuple

from spmi.support.quotes import quoted
from spmi.workloads.benchmarkdotnet.names import is_benchmark_name

VALIDATING = "// Validating benchmarks:"
STARTED = "// ***** BenchmarkRunner: Start"
_ASKS_WHAT_TO_RUN = "You should select the target benchmark"
_CLASS_START = re.compile(r"^// Found \d+ benchmarks:\n//   (\w+)", re.MULTILINE)
_BUILD_ERROR = re.compile(
    r"^// (?:Build Error|Generate Exception): (.*?)(?=^// |\Z)", re.MULTILINE | re.DOTALL
)
_IN_PROCESS = re.compile(r"^//   .*Toolchain=InProcess", re.MULTILINE)
_REALLY_RAN = re.compile(r"^// Benchmark Process Environment Information:", re.MULTILINE)
_ITERATION = re.compile(r"^Workload\w+ +\d+: ", re.MULTILINE)
_RESULT = re.compile(r"^WorkloadResult +\d+: ", re.MULTILINE)
_SETTLED = "// spmi: tiering has settled"  # payloads/benchmark_pace ends a case with this
_WRAPPED_EXCEPTION = re.compile(r"TargetInvocationException.*\n ---> (.*)")
_ERROR = re.compile(r"^(?:// ERROR: (.*)|([\w.+`]*Exception\b.*))", re.MULTILINE)
_LINES_SHOWN = 10


class ClassRun(NamedTuple):
    """What a host printed about one class."""

    short_name: str  # with no namespace and no type arguments
    problem: str | None


def listed_benchmarks(listing: str) -> list[str]:
    lines = (line.strip() for line in listing.splitlines())
    return list(dict.fromkeys(filter(is_benchmark_name, lines)))


def ignores_arguments(listing: str) -> bool:
    """Whether a host that was asked for a listing did what it does with no arguments."""
    return VALIDATING in listing or _ASKS_WHAT_TO_RUN in listing


def validation_errors(log: str) -> str | None:
    """Warnings look the same, but after those the host goes on."""
    if VALIDATING not in log or STARTED in log:
        return None
    messages = re.findall(r"^//    \* (.*)", log, re.MULTILINE)
    return quoted(messages[:_LINES_SHOWN]) or None


def class_runs(log: str) -> list[ClassRun]:
    _, *pieces = _CLASS_START.split(log)
    return [
        ClassRun(name, _class_problem(f"//   {text}"))
        for name, text in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def _class_problem(text: str) -> str | None:
    if problem := build_problem(text):
        return problem
    if _IN_PROCESS.search(text):
        return (
            "runs in BenchmarkDotNet's own process, where it cannot be recorded. "
            "Take the InProcess toolchain out of its job."
        )
    if _REALLY_RAN.search(text):
        return (
            "has a job that runs on something other than the JIT of .NET, such as NativeAOT or "
            "Mono, or in BenchmarkDotNet's own process. Take that job out."
        )
    return None


def build_problem(log: str) -> str | None:
    match = _BUILD_ERROR.search(log)
    if match is None:
        return None
    lines = [line.strip() for line in match[1].splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\berror \w+:", line)]
    shown = list(dict.fromkeys(errors or lines))[:_LINES_SHOWN]
    return f"did not run, as BenchmarkDotNet could not build its program:\n{quoted(shown)}"


def iterations(case_log: str) -> int:
    return len(_ITERATION.findall(case_log))


def has_finished(case_log: str) -> bool:
    return _SETTLED in case_log or _RESULT.search(case_log) is not None


def case_error(case_log: str) -> str | None:
    """The exception or validation error that a case's process reported."""
    if wrapped := _WRAPPED_EXCEPTION.search(case_log):
        return wrapped[1].strip()
    match = _ERROR.search(case_log)
    return (match[1] or match[2]).strip() if match else None
