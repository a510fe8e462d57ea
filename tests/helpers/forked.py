"""Runs spmi in a fork of a process that has imported it, as imports are most of a short command."""

import atexit
import functools
import multiprocessing.connection
import multiprocessing.forkserver
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from spmi.cli.main import COMMANDS, main

_PRELOADED = [f"spmi.cli.{name.replace('-', '_')}" for name in COMMANDS]
_PRELOADED += ["spmi.store.azure", "filelock", "jinja2", "zstandard"]
_PRELOADED += ["spmi.engines.core_root.engine", "tqdm", "google.protobuf.descriptor_pb2"]
# Starting one process polls all others, and an exit code can be read only once.
_polling = threading.Lock()


def _read_at_the_start(environment):
    prefixes = ("LD_", "PYTHON", "LANG", "LC_", "TZ")
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}


@functools.cache
def start_server():
    """Returns the settings that a fork cannot change."""
    multiprocessing.set_forkserver_preload(_PRELOADED)
    multiprocessing.forkserver.ensure_running()
    return _read_at_the_start(os.environ)


def can_fork(environment):
    return sys.platform != "win32" and _read_at_the_start(environment) == start_server()


def run_forked(arguments, environment, cwd):
    server = multiprocessing.get_context("forkserver")
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = server.Process(target=_become_spmi, args=(arguments, environment, cwd, outputs))
        with _polling:
            process.start()
        multiprocessing.connection.wait([process.sentinel])
        with _polling:
            process.join()
        printed = [path.read_text(errors="replace") for path in outputs]
    return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _become_spmi(arguments, environment, cwd, outputs):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.argv = ["spmi", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them
