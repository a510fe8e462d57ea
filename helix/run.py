"""Runs one partition of the work beside this script, with nothing installed and no network.

Usage: run.py PARTITION. Any Python must be able to read this file, to say that it is too old.
"""

import json
import os
import stat
import subprocess
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
NEEDED = (3, 11)


def runnable(root, settings, work):
    """`root`, or a copy of it if its programs lost their permission and it is read-only."""
    programs = [os.path.join(root, name) for name in settings["executables"]]
    try:
        for path in programs:
            if not os.access(path, os.X_OK):
                os.chmod(path, os.stat(path).st_mode | stat.S_IXUSR)
    except OSError:
        if root != HERE:
            raise
        import shutil

        copy = os.path.join(work, "correlation")
        shutil.copytree(root, copy, copy_function=shutil.copyfile)
        return runnable(copy, settings, work)
    return root


def recording(root, settings, work, results, index):
    output = os.path.join(results, settings["outputs"][int(index)])
    arguments = ["run-partition", os.path.join(root, "plan")]
    arguments += ["-files", os.environ.get("HELIX_WORKITEM_PAYLOAD") or work]
    arguments += ["-output_mch_path", output, "--overwrite", "-log_file", output + ".log"]
    return [*arguments, "-log_archive", output + ".logs.zip"]


def replaying(root, settings, results, index):
    arguments = list(settings["command"])
    for flag, name in settings["files"]:
        arguments += [flag, os.path.join(root, name)]
    log = os.path.join(results, "partition-" + index + ".log")
    return [*arguments, "-output_dir", results, "-log_file", log]


def main():
    with open(os.path.join(HERE, "settings.json")) as file:
        settings = json.load(file)
    work = os.environ.get("HELIX_WORKITEM_ROOT") or os.getcwd()
    root = runnable(HERE, settings, work)
    python = os.path.join(root, settings["python"]) if settings["python"] else sys.executable
    if not settings["python"] and sys.version_info < NEEDED:
        sys.exit(
            "error: spmi needs Python 3.11 or later, and this machine has "
            + sys.version.split()[0]
            + "\nShip one with `spmi helix generate -python DIR`."
        )
    index = sys.argv[1]
    results = os.environ.get("HELIX_WORKITEM_UPLOAD_ROOT") or work
    if "command" in settings:
        arguments = replaying(root, settings, results, index)
    else:
        arguments = recording(root, settings, work, results, index)
    arguments += ["-partition_index", index]
    if settings["runtime"]:
        arguments += [settings["runtime_flag"], os.path.join(root, settings["runtime"])]
    arguments += ["-spmi_location", os.path.join(work, "spmi-cache"), "--offline"]
    start = (
        "import sys; sys.path.insert(0, sys.argv.pop(1)); from spmi.cli.main import main; main()"
    )
    library = os.path.join(root, "lib")
    command = [python, "-I", "-S", "-B", "-c", start, library]
    sys.exit(subprocess.call(command + arguments))


if __name__ == "__main__":
    main()
