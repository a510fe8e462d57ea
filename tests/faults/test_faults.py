"""A full disk, SIGKILL and SIGINT leave the old result or the new, and a rerun works."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import attrs
import pytest
from stores import OLD, Bench, part_of
from support import ROUNDS, command, files_in, processes_with, spmi, wait_until

from spmi.mch.collection import Collection
from spmi.support.files import is_temporary

pytestmark = pytest.mark.slow


@attrs.frozen
class Job:
    """It writes below `disk` alone. `look` checks what is there, and tells if it is the new."""

    words: list
    look: Callable[[], bool]


def contexts_in(path):
    collection = Collection.open(path)
    collection.checked_sha256()
    return len(collection)


def collect_job(disk, request):
    workload, runtime = map(request.getfixturevalue, ("workload", "runtime"))
    words = [
        "collect",
        "-collection_type",
        "run",
        "-output_mch_path",
        disk / "c.mch",
        "--overwrite",
    ]
    words += ["-spmi_location", disk / "cache", "-dotnet", runtime.root]
    spmi(*words, "--", "dotnet", workload, "plain")
    old = contexts_in(disk / "c.mch")
    return Job(
        [*words, "--", "dotnet", workload, "twins"], lambda: contexts_in(disk / "c.mch") != old
    )


def merge_job(disk, request):
    small = request.getfixturevalue("small")
    words = ["merge-mch", "-output_mch_path", disk / "c.mch", "--overwrite", "-pattern"]
    spmi(*words, part_of(small, slice(5), "a.mch"))
    is_new = {5: False, contexts_in(small): True}
    return Job([*words, small], lambda: is_new[contexts_in(disk / "c.mch")])


def published(store, source, flags):
    """One version in the store, and the next in a.mch."""
    old = part_of(source, slice(15), "a.mch").read_bytes()
    store.upload("a.mch", *flags)
    return {old: False, part_of(source, slice(20), "a.mch").read_bytes(): True}


def upload_job(disk, request, flags=()):
    small = request.getfixturevalue("upstream" if flags else "small")
    store = Bench(disk)
    is_new = published(store, small / "merged.mch" if flags else small, flags)

    def look():
        shutil.rmtree("cache", ignore_errors=True)
        (content,) = store.downloaded(*flags)
        return is_new[content]

    return Job(["upload", "-mch_files", "a.mch", *store.flags, *flags], look)


def upstream_upload_job(disk, request):
    return upload_job(disk, request, OLD)


def download_job(disk, request):
    store = Bench("store")
    is_new = published(store, request.getfixturevalue("small"), ())
    words = ["download", "-store", "store", "-spmi_location", disk]
    spmi(*words)
    store.upload("a.mch")
    return Job(words, lambda: True in [is_new[mch.read_bytes()] for mch in finished(disk, "*.mch")])


def reports_job(disk, request):
    words = ["asmdiffs", "-mch_files", request.getfixturevalue("small"), "-output_dir", disk]
    words += ["-diff_jit_option", "JitOptRepeat=*", "-method", "Workload:*", "--produce_repro"]
    words += ["-base_jit_option", "JitNoInline=1", "-top", 1]

    def look():
        assert all(json.loads(path.read_text()) for path in finished(disk, "*.json"))
        assert all(map(contexts_in, finished(disk, "*.mc")))
        return (disk / "diff_summary.html").exists()

    return Job(words, look)


def finished(disk, pattern):
    return [path for path in disk.rglob(pattern) if not is_temporary(path)]


class Trial:
    def __init__(self, job, disk):
        self.job, self.disk = job, disk
        self.before = shutil.copytree(disk, disk.with_name("before"))

    def start(self, environment):
        shutil.rmtree(self.disk)
        shutil.copytree(self.before, self.disk)
        return subprocess.Popen(
            command(*self.job.words),
            env=os.environ | {"MARK": str(self.disk)} | {k: str(v) for k, v in environment.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def judge(self, process, tidy=True):
        """What it printed, or None if it succeeded."""
        stderr = process.communicate(timeout=120)[1]
        wait_until(lambda: not processes_with(f"MARK={self.disk}"))
        assert self.job.look() or process.returncode != 0, stderr
        if process.returncode == 0:
            return None
        assert not (tidy and process.returncode > 0 and self.temporaries()), stderr
        spmi(*self.job.words)
        assert self.job.look()
        assert not self.temporaries()
        return stderr

    def temporaries(self):
        """No later run comes to the log folder of one that was killed, and a prune takes it."""
        names = [name for name in files_in(self.disk) if not name.startswith("cache/logs/")]
        return [name for name in names if is_temporary(Path(name))]


@pytest.fixture(
    params=[collect_job, merge_job, upload_job, download_job, reports_job]
    + ([upstream_upload_job] if ROUNDS > 100 else [])
)
def trial(request, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    return Trial(request.param(disk, request), disk)


def test_a_full_disk_at_each_write(trial, full_disk):
    # The limit is for each process, so the shim's writes and spmi's own both get their turn.
    for after in itertools.count():
        stderr = trial.judge(trial.start(full_disk(trial.disk, after)))
        if stderr is None:
            break
        assert "No space left" in stderr
        assert str(trial.disk) in stderr
        assert "Fix the payload" not in stderr
        assert "Traceback" not in stderr
    assert after >= 2


# The two signals take turns. A longer run also gives each change the other one.
@pytest.mark.parametrize("first", range(2 if ROUNDS > 100 else 1))
def test_a_signal_at_each_change_of_the_disk(trial, full_disk, first):
    for after in itertools.count():
        number = (signal.SIGKILL, signal.SIGINT)[(first + after) % 2]
        environment = full_disk(trial.disk, after) | {"FULL_DISK_SIGNAL": number.value}
        stderr = trial.judge(trial.start(environment))
        if stderr is None:
            break
        assert "Traceback" not in stderr
    assert after >= 2


def test_signals_at_random_moments(trial):
    started = time.monotonic()
    trial.start({}).communicate()
    seconds, chance = time.monotonic() - started, random.Random(1)
    for number in [signal.SIGKILL, signal.SIGINT] * max(1, ROUNDS // 100):
        process = trial.start({})
        time.sleep(chance.uniform(0.3, 1) * seconds)
        process.send_signal(number)
        # An interruption can land before spmi's handler, or inside a clean-up. The rerun tidies.
        assert ", in main\n" not in (trial.judge(process, tidy=False) or "")


def test_leftovers_of_a_process_with_the_same_pid_are_not_in_the_way():
    leave = "from spmi.support.files import *; temporary_beside(Path('a')).mkdir()"
    write = "from spmi.support.files import *; write_file(Path('a'), 'whole')"
    become = f"os.execv(sys.executable, [sys.executable, '-c', {write!r}])"
    subprocess.run([sys.executable, "-c", f"{leave}; {become}"], check=True)
    assert Path("a").read_text() == "whole"
