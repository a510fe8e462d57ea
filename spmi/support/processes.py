"""Starting programs. Always from an argument list, never through a shell."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal

import attrs

from spmi.support.console import command_line, log
from spmi.support.errors import SpmiError
from spmi.support.quotes import quoted

_GUARD = Path(__file__).with_name("guard.py")
_POLL_SECONDS = 0.02
STOP_SECONDS = 60.0
_FIRST_WINDOWS_STATUS = 0x80000000
_CONTROL_C_EXIT = 0xC000013A
STOPPED_CODES = (-signal.SIGTERM, _CONTROL_C_EXIT)  # of a process that a request to stop has ended

# For Popen: the process gets none of the signals that the terminal sends to spmi.
APART: Mapping[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


@attrs.frozen(kw_only=True)
class Command:
    arguments: Sequence[str]
    environment: Mapping[str, str] = attrs.field(repr=False)
    stdout: Path
    stderr: Path
    directory: Path | None = None
    timeout: float | None = None
    gentle: bool = False  # it is asked to stop, and given `stop_seconds` to exit
    stop_seconds: float = STOP_SECONDS
    cpus: Sequence[int] = ()  # it is pinned to these, with raised priority where allowed
    stop_when: Callable[[], bool] | None = None  # asked again and again while it runs


@attrs.frozen
class Ending:
    end: Literal["exited", "timeout", "stopped", "cancelled", "unstarted"]
    code: int | None = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    left_running: bool = False  # it left processes behind, which were ended
    error: str = ""
    niceness: int = 0
    stop_code: int | None = None  # what it exited with, once asked to stop
    ignored_stop: bool = False

    @property
    def succeeded(self) -> bool:
        return self.code == 0

    def describe(self) -> str:
        if self.code is not None:
            return describe_exit(self.code)
        if self.end == "timeout":
            return f"timed out after {self.seconds:.0f} s"
        if self.end == "unstarted":
            return f"could not start: {self.error}"
        return "was killed, as it would not stop" if self.ignored_stop else "was interrupted"


class Process:
    """A running command. Its whole tree ends with it, at its timeout, or when spmi dies."""

    def __init__(self, command: Command) -> None:
        job = {
            "arguments": list(command.arguments),
            "environment": dict(command.environment),
            "directory": command.directory and str(command.directory),
            "stdout": str(command.stdout),
            "stderr": str(command.stderr),
            "timeout": command.timeout,
            "stop_seconds": command.stop_seconds if command.gentle else 0,
            "cpus": list(command.cpus),
        }
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", "-X", f"utf8={sys.flags.utf8_mode}", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **APART,  # so that it outlives a signal to the driver's group
        )
        self._stop_when = command.stop_when
        assert self._guard.stdin is not None
        self._lifeline = self._guard.stdin
        self._lifeline.write(json.dumps(job).encode() + b"\n")
        self._lifeline.flush()

    def cancel(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.close()

    def wait(self) -> Ending:
        assert self._guard.stdout is not None
        try:
            stopped = self._stop_if_due()
            report = self._guard.stdout.read()
        finally:
            self.cancel()
            self._guard.wait()
            self._guard.stdout.close()
        ending = Ending(**json.loads(report)) if report else Ending("cancelled")
        if stopped and ending.end == "cancelled":
            return attrs.evolve(ending, end="stopped")
        return ending

    def _stop_if_due(self) -> bool:
        while self._stop_when and self._guard.poll() is None:
            if self._stop_when():
                self.cancel()
                return True
            time.sleep(_POLL_SECONDS)
        return False


# In a thread that works for an executor, commands go through that, which can cancel them.
thread_runner: ContextVar[Callable[[Command], Ending]] = ContextVar("thread_runner")


def run_command(command: Command) -> Ending:
    runner = thread_runner.get(None)
    return runner(command) if runner else Process(command).wait()


def run_unguarded(command: Command) -> Ending:
    """For a tool that takes less time than a guard takes to start, and that leaves no process."""
    with command.stdout.open("wb") as stdout, command.stderr.open("wb") as stderr:
        done = subprocess.run(
            command.arguments,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=command.environment,
            cwd=command.directory,
            check=False,
        )
    return Ending("exited", done.returncode)


def run_at_the_terminal(
    arguments: Sequence[str | Path], environment: Mapping[str, str], directory: Path
) -> None:
    """For a program that talks to the user. It prints to stderr, as stdout is for results."""
    subprocess.run(arguments, stdout=sys.stderr, env=environment, cwd=directory, check=False)


@attrs.frozen
class ToolOutput:
    ending: Ending
    stdout: str
    stderr: str


def run_tool(
    arguments: Sequence[str | Path],
    purpose: str,
    *,
    environment: Mapping[str, str] | None = None,
    directory: Path | None = None,
    timeout: float | None = None,
    check: bool = True,
    runner: Callable[[Command], Ending] = run_command,
    shown: str | None = None,
) -> ToolOutput:
    """Run a program that spmi needs. On failure, the error shows the command and its output.

    People copy that command. So where it names temporary files, `shown` is one that does not.
    """
    shown = shown or command_line(*arguments)
    log.debug("running %s", shown)  # not a payload's, which may hold secrets
    with tempfile.TemporaryDirectory(prefix="spmi-") as scratch:
        command = Command(
            arguments=[str(argument) for argument in arguments],
            environment=os.environ if environment is None else environment,
            stdout=Path(scratch, "stdout"),
            stderr=Path(scratch, "stderr"),
            directory=directory,
            timeout=timeout,
        )
        ending = runner(command)
        if check and not ending.succeeded:
            printed = "\n".join(filter(None, map(tail, (command.stdout, command.stderr))))
            cause = f"{Path(arguments[0]).name} {ending.describe()}\n{printed}".strip()
            raise SpmiError(f"cannot {purpose}: {cause}", f"The command was: {shown}")
        return ToolOutput(ending, read_log(command.stdout), read_log(command.stderr))


def read_log(path: Path) -> str:
    """What a program printed there. It is empty if the program never started."""
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def tail(path: Path, lines: int = 20) -> str:
    """The end of a log, indented for use inside a message."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 200 * lines))
            text = file.read().decode(errors="replace")
    except OSError:
        return ""
    return quoted(text.rstrip().splitlines()[-lines:])


def is_violent(code: int) -> bool:
    """Whether a signal or a crash ended the process, and not its own exit."""
    return code < 0 or code >= _FIRST_WINDOWS_STATUS


def describe_exit(code: int) -> str:
    if code >= _FIRST_WINDOWS_STATUS:  # such as that of a crash
        return f"exited with code 0x{code:08X}"
    if code >= 0:
        return f"exited with code {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"


def cpu_count() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
