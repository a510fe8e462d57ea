"""Running spmi as a user does."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from forked import can_fork, run_forked

ROOT = Path(__file__).parents[2]
GUID = "7a8cbc56-9e19-4321-80b9-a0d2c578c945"
LONG = os.environ.get("SPMI_TEST_LONG") == "1"  # scripts/test --long
ROUNDS = 1000 if LONG else 100  # of a fuzzer
AWKWARD = "a b'c\"d:e;$f[g]é日"
# MSBuild takes these as properties. No project of the tests has a use for either.
LEAN_BUILDS = {"EnableNETAnalyzers": "false", "MSBuildEnableWorkloadResolver": "false"}


def require(condition, reason):
    """Skips the test on a developer's machine, and fails it in CI, which must have everything."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def stride(usual):
    """The step of a sweep: the usual run takes a sample, and a long one takes all."""
    return 1 if LONG else usual


def in_long_run(*values):
    """A case for `parametrize` that the usual run leaves out."""
    return pytest.param(*values, marks=pytest.mark.long)


def command(*arguments):
    return [sys.executable, "-P", "-m", "spmi", *map(str, arguments)]


def spmi(*arguments, code=0, env=None, cwd=None, fresh=False):
    """With `fresh`, and in a long run, it starts a new interpreter, as a user's shell does."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    if fresh or LONG or not can_fork(environment):
        done = subprocess.run(
            command(*arguments),
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            cwd=cwd,
        )
    else:
        done = run_forked(list(map(str, arguments)), environment, Path(cwd or ".").absolute())
    assert "Traceback" not in done.stderr, done.stderr
    assert code is None or done.returncode == code, done.stderr
    return done


def spmi_json(*arguments, **settings):
    at = arguments.index("--") if "--" in arguments else len(arguments)
    return json.loads(spmi(*arguments[:at], "--json", *arguments[at:], **settings).stdout)


def collect(output, *arguments, kind="run", **settings):
    spmi("collect", "-collection_type", kind, "-output_mch_path", output, *arguments, **settings)
    return Path(output)


def follow(advice):
    """Runs printed commands in a shell, as a user does. Returns the last one's JSON."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    line = " && ".join(advice) + " --json"
    done = subprocess.run(
        line, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert done.stdout.rstrip().endswith("}"), done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def methods(collection, *globs):
    arguments = [word for glob in globs for word in ("-method", glob)]
    return spmi_json("methods", collection, "--show_values", *arguments)["methods"]


def manifest(collection):
    return json.loads(Path(f"{collection}.json").read_text())


def payload_file(path, **payloads):
    """Each payload is a command, or a table with one."""

    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{key} = {value(part)}" for key, part in item.items()) + "}"
        return json.dumps(item, default=str, ensure_ascii=False)

    lines = []
    for name, entry in payloads.items():
        table = {"name": name, **(entry if isinstance(entry, dict) else {"command": entry})}
        lines += ["[[payload]]", *(f"{key} = {value(item)}" for key, item in table.items())]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def processes_with(marker):
    """The pids of the processes that have `marker` in their environment or command line."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            text = (folder / "environ").read_bytes() + (folder / "cmdline").read_bytes()
            if os.fsencode(marker) in text and int(folder.name) != os.getpid():
                found.append(int(folder.name))
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def files_in(folder):
    """But for receipts."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(str(name) for name in names if ".spmi" not in name.parts)


def snapshot(folder):
    """The content of each file below it, and None for each folder."""
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}
