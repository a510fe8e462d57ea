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
from support import command, files_in, in_long_run, processes_with, spmi, stride, wait_until

from spmi.mch.collection import CollectionFile
from spmi.support.files import is_temporary

pytestmark = pytest.mark.slow


@attrs.frozen
class Job:
    """It writes below `disk` alone. `look` checks what is there, and tells if it is the new."""

    words: list
    look: Callable[[], bool]
    stride: int = 1  # of the usual run's faults. Odd, so that the two signals still take turns.


def contexts_in(path):
    collection = CollectionFile.open(path)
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
    words += ["--", "dotnet", workload, "twins"]
    return Job(words, lambda: contexts_in(disk / "c.mch") != old, stride=5)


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

    return Job(words, look, stride=5)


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

    def sweep(self, fault):
        """What it printed at each `fault(step)`, until a run has ended before its step."""
        witness, printed = self.disk.with_name("witness"), []
        for step in itertools.count(0, stride(self.job.stride)):
            stderr = self.judge(self.start(fault(step) | {"FULL_DISK_WITNESS": witness}))
            if not witness.exists():
                break
            witness.rmdir()
            printed.append(stderr)
        assert stderr is None
        return [text for text in printed if text is not None]

    def temporaries(self):
        """No later run comes to the log folder of one that was killed, and a prune takes it."""
        names = [name for name in files_in(self.disk) if not name.startswith("cache/logs/")]
        return [name for name in names if is_temporary(Path(name))]


@pytest.fixture(
    params=[
        collect_job,
        merge_job,
        upload_job,
        download_job,
        reports_job,
        in_long_run(upstream_upload_job),
    ]
)
def trial(request, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    return Trial(request.param(disk, request), disk)


def test_a_full_disk_at_each_write(trial, full_disk):
    # The limit is for each process, so the shim's writes and spmi's own both get their turn.
    failures = trial.sweep(lambda step: full_disk(trial.disk, step))
    for stderr in failures:
        assert "No space left" in stderr
        assert str(trial.disk) in stderr
        assert "Fix the payload" not in stderr
        assert "Traceback" not in stderr
    assert len(failures) >= 2


# The two signals take turns. A long run also gives each change the other one.
@pytest.mark.parametrize("first", [0, in_long_run(1)])
def test_a_signal_at_each_change_of_the_disk(trial, full_disk, first):
    def fault(step):
        number = (signal.SIGKILL, signal.SIGINT)[(first + step) % 2]
        return full_disk(trial.disk, step) | {"FULL_DISK_SIGNAL": number.value}

    failures = trial.sweep(fault)
    assert [stderr for stderr in failures if "Traceback" in stderr] == []
    assert len(failures) >= 2


@pytest.mark.long
def test_signals_at_random_moments(trial):
    started = time.monotonic()
    trial.start({}).communicate()
    seconds, chance = time.monotonic() - started, random.Random(1)
    failures = 0
    for number in [signal.SIGKILL, signal.SIGINT] * 10:
        process = trial.start({})
        time.sleep(chance.uniform(0.3, 1) * seconds)
        process.send_signal(number)
        # An interruption can land before spmi's handler, or inside a clean-up. The rerun tidies.
        stderr = trial.judge(process, tidy=False)
        assert ", in main\n" not in (stderr or "")
        failures += stderr is not None
    assert failures > 0


def test_leftovers_of_a_process_with_the_same_pid_are_not_in_the_way():
    leave = "from spmi.support.files import *; temporary_beside(Path('a')).mkdir()"
    write = "from spmi.support.files import *; write_file(Path('a'), 'whole')"
    become = f"os.execv(sys.executable, [sys.executable, '-c', {write!r}])"
    subprocess.run([sys.executable, "-c", f"{leave}; {become}"], check=True)
    assert Path("a").read_text() == "whole"
