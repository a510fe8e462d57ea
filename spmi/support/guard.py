"""Runs one command, and sees to it that nothing the command started outlives it.

This is a script of its own, on the standard library alone. It reads one line of JSON that
describes the command, and prints one that describes the end. When its standard input closes,
spmi has cancelled the command or has died, and the whole process tree is ended.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spmi.support.trees import Tree
else:
    sys.path.append(os.path.dirname(__file__))  # it runs with no package around it
    from trees import Tree

Child = subprocess.Popen[bytes]

_GRACE_SECONDS = 2.0


def _ask_to_stop(tree: Tree, child: Child, seconds: float) -> dict[str, object]:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        tree.ask_to_stop(child)
        deadline = time.monotonic() + seconds
        child.wait(seconds)
        while tree.has_orphans() and time.monotonic() < deadline:  # a shell goes before its program
            time.sleep(0.01)
    return {"stop_code": child.poll(), "ignored_stop": child.poll() is None or tree.has_orphans()}


def _supervise(
    tree: Tree, child: Child, timeout: float | None, stop_seconds: float
) -> dict[str, object]:
    started = time.monotonic()
    events: queue.SimpleQueue[str] = queue.SimpleQueue()

    def await_exit() -> None:
        child.wait()
        events.put("exited")

    def await_cancel() -> None:
        os.read(0, 1)
        events.put("cancelled")

    for name in (signal.SIGTERM, signal.SIGINT):
        signal.signal(name, lambda *_: events.put("cancelled"))
    for watch in (await_exit, await_cancel):
        threading.Thread(target=watch, daemon=True).start()
    try:
        end = events.get(timeout=timeout and min(timeout, threading.TIMEOUT_MAX))
    except queue.Empty:
        end = "timeout"
    seconds = time.monotonic() - started

    stopped = {}
    if stop_seconds and end != "exited":
        stopped = _ask_to_stop(tree, child, stop_seconds)

    # A background child gets a moment to finish; a server that stays behind does not hold us up.
    deadline = time.monotonic() + _GRACE_SECONDS
    while end == "exited" and tree.has_orphans() and events.empty() and time.monotonic() < deadline:
        time.sleep(0.01)
    left_running = end == "exited" and tree.has_orphans()
    tree.end(child)
    code = child.returncode if end == "exited" else None
    return {"end": end, "code": code, "left_running": left_running, "seconds": seconds, **stopped}


def _start(tree: Tree, job: dict[str, Any]) -> Child:
    with open(job["stdout"], "ab") as stdout, open(job["stderr"], "ab") as stderr:
        # Windows looks for the program in the folder and on the PATH of the one who starts it.
        if job["directory"]:
            os.chdir(job["directory"])
        os.environ["PATH"] = job["environment"].get("PATH", os.defpath)
        return subprocess.Popen(
            job["arguments"],
            env=job["environment"],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stdout if job["stderr"] == job["stdout"] else stderr,
            **tree.own_group,
        )


def main() -> None:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return
    job = json.loads(line)
    tree = Tree()
    niceness = tree.pin(job["cpus"]) if job["cpus"] else 0
    cpu_before = tree.cpu_seconds()
    try:
        child = _start(tree, job)
    except OSError as error:
        cause = f"{error.filename or job['arguments'][0]}: {error.strerror}"
        result: dict[str, object] = {"end": "unstarted", "error": cause}
    else:
        result = _supervise(tree, child, job["timeout"], job["stop_seconds"])
        result["niceness"] = niceness
        result["cpu_seconds"] = max(0.0, tree.cpu_seconds() - cpu_before)
    with contextlib.suppress(OSError):
        os.write(1, json.dumps(result).encode())


if __name__ == "__main__":
    main()
