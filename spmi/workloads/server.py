"""Runs a server: waits until it is up, puts it under load, and asks it to stop."""

import http.client
import math
import signal
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import attrs

from spmi.executors.local import Runner
from spmi.support.processes import STOP_SECONDS, STOPPED_CODES, Command, Ending, describe_exit, tail
from spmi.workloads.payload import Payload, PayloadEnd
from spmi.workloads.service import PORT, Endpoint, endpoint, without_query

_READY_SECONDS = 120.0
_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 5.0
_LAG_SECONDS = 2.0  # when one of the two ends, the other's end may be on its way
_STOP_CODES = (0, 128 + signal.SIGTERM, *STOPPED_CODES)


def drive(payload: Payload, server: Command, load: Command | None, runner: Runner) -> PayloadEnd:
    ready = payload.service.ready
    if ready and PORT in ready:
        port = str(_free_port())
        ready = ready.replace(PORT, port)
        server = _on_port(server, port)
        load = load and _on_port(load, port)
    if ready and _accepts(endpoint(ready)):
        taken = f"was not started, as something else already listens at {without_query(ready)}"
        return PayloadEnd(Ending("unstarted"), failure=taken)

    limit = server.timeout or math.inf
    if server.timeout and payload.service.duration:
        server = attrs.evolve(server, timeout=server.timeout + payload.service.duration)
    client = _Client(ready, min(limit, _READY_SECONDS), load, payload.service.duration, runner)
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(client.run)
        try:
            stop_seconds = min(limit, STOP_SECONDS)
            ending = runner(
                attrs.evolve(server, gentle=True, stop_seconds=stop_seconds, stop_when=work.done)
            )
        finally:
            client.server_ended()
    failure = _failure(payload, ending, client, work.result())
    if ending.ignored_stop and not failure:
        failure = f"ignored the request to stop for {stop_seconds:g} s, and was killed"
    return PayloadEnd(ending, notes=_notes(payload, ending), failure=failure)


def _failure(payload: Payload, ending: Ending, client: "_Client", complaint: str) -> str | None:
    if ending.end == "stopped" or (ending.end == "timeout" and not client.is_up):
        return complaint or None
    if ending.end == "unstarted":
        return ending.describe()
    if not client.is_up:
        return f"{ending.describe()} before {without_query(client.ready or '')} answered"
    if client.load and not client.is_served:
        return f"{ending.describe()} under load"
    return payload.exit_problem(ending)


def _notes(payload: Payload, ending: Ending) -> Sequence[str]:
    if ending.stop_code is None or ending.stop_code in (*_STOP_CODES, *payload.exit_codes):
        return []
    return [f"it {describe_exit(ending.stop_code)} when asked to stop"]


@attrs.define
class _Client:
    """Runs beside the server, which is stopped when `run` returns."""

    ready: str | None
    ready_seconds: float
    load: Command | None
    duration: float | None
    runner: Runner
    is_up: bool = False
    is_served: bool = False  # the load has had all that it was to have
    _ended: threading.Event = attrs.Factory(threading.Event)
    _give_up_at: float = math.inf

    def server_ended(self) -> None:
        self._give_up_at = time.monotonic() + _LAG_SECONDS
        self._ended.set()

    def run(self) -> str:
        """Returns what went wrong, if anything."""
        if self.ready and not self._await(endpoint(self.ready)):
            return f"did not answer at {without_query(self.ready)} within {self.ready_seconds:g} s"
        self.is_up = True
        if self.load:
            return self._apply(self.load)
        self._ended.wait(min(self.duration or 0, threading.TIMEOUT_MAX))
        return ""

    def _await(self, target: Endpoint) -> bool:
        deadline = time.monotonic() + self.ready_seconds
        while time.monotonic() < deadline and not self._ended.wait(_POLL_SECONDS):
            if _answers(target):
                return True
        return False

    def _apply(self, load: Command) -> str:
        deadline = time.monotonic() + (self.duration or math.inf)

        def is_over() -> bool:
            return time.monotonic() >= min(deadline, self._give_up_at)

        while not self._ended.is_set():
            ending = self.runner(attrs.evolve(load, stop_when=is_over))
            if not (ending.succeeded or ending.end == "stopped"):
                self._ended.wait(_LAG_SECONDS)
                printed = tail(load.stderr) or tail(load.stdout)
                return f"lost its load, which {ending.describe()}\n{printed}".rstrip()
            if time.monotonic() >= deadline or (ending.succeeded and not self.duration):
                self.is_served = True
                break
        return ""


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _on_port(command: Command, port: str) -> Command:
    return attrs.evolve(
        command,
        arguments=[word.replace(PORT, port) for word in command.arguments],
        environment={name: text.replace(PORT, port) for name, text in command.environment.items()},
    )


def _accepts(target: Endpoint) -> bool:
    try:
        socket.create_connection((target.host, target.port), _ANSWER_SECONDS).close()
    except (OSError, UnicodeError):
        return False
    return True


def _answers(target: Endpoint) -> bool:
    """A health check says "not yet" with a status of 500 or more."""
    if target.path is None:
        return _accepts(target)
    connection = http.client.HTTPConnection(target.host, target.port, timeout=_ANSWER_SECONDS)
    try:
        connection.request("GET", target.path)
        return connection.getresponse().status < http.HTTPStatus.INTERNAL_SERVER_ERROR
    except (OSError, UnicodeError, http.client.HTTPException):
        return False
    finally:
        connection.close()
