"""spmi replaces and deletes only what it wrote."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import collect, command, snapshot, spmi, spmi_json, wait_until

from spmi.support.errors import InputError
from spmi.support.outputs import Outputs, output_folder

LONG_AGO = (time.time() - 40 * 86400,) * 2
OPTION = ["-diff_jit_option", "JitOptRepeat=*"]
CACHE_FOLDERS = "bases basejit dotnet durations engines hashes in-use logs payloads pools reports"


def plant(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        for each in (path, path.parent):
            os.utime(each, LONG_AGO)


def mine():
    return sorted(path for path, content in snapshot(Path()).items() if content == b"mine")


@pytest.fixture(scope="session")
def made(once, small, shapes):
    """Inputs for the commands that convert or join something."""

    def build(folder):
        spin = ["--", "dotnet", shapes, "spin", 300]
        spmi("pgo", "collect", "-output", "a.jit", "-trace", "a.nettrace", *spin, cwd=folder)
        spmi("profile", "record", *spin, cwd=folder)
        spmi("plan", "-collection_type", "run", "--", "dotnet", shapes, "spin", 1, cwd=folder)
        spmi(
            "metricdiff",
            "-mch_files",
            small,
            *OPTION,
            "-compile",
            1,
            "-output_dir",
            ".",
            cwd=folder,
        )
        part = ["-partition_count", 1, "-partition_index", 0, "-compile", "1-40"]
        spmi("asmdiffs", "-mch_files", small, *OPTION, *part, "-output_dir", ".", cwd=folder)

    return once("own-files", build)


def writers(small, shapes, made):
    """Each command, the files that would be in its way, and whether a rerun replaces its own."""
    spin = ["--", "dotnet", shapes, "spin", 100]
    brief = ["--", "dotnet", shapes, "spin", 1]  # where no samples are taken
    out = ["-output_dir", "out"]
    few = ["-mch_files", small, "-compile", "1-40"]
    mch = ["-output_mch_path", "out/c.mch"]
    run = ["-collection_type", "run"]
    part = ["-partition_index", 0]
    parts = ["-summary_type", "asmdiffs", "-summaries", made / "diff_summary.json"]
    metrics = ["-summary_type", "metricdiff", "-summaries", made / "metricdiff_summary.json"]
    long = ["-output_long_summary_path", "out/long.md"]
    logs = ["-log_dir", "out", "-log_archive", "out/logs.zip"]
    mibc = ["-trace", made / "a.nettrace", "-output", "out/a.mibc"]
    return [
        (["compare", *OPTION, *out, *spin], "shadowed.mch shadowed.mch.json cpu.pprof", 1),
        (["asmdiffs", *few, *OPTION, *out], "diff_summary.html asm.small/base/1.dasm", 1),
        (["tpdiff", *few, *OPTION, "-repeat", 2, *out], "tpdiff_summary.md", 1),
        (["metricdiff", *few, *OPTION, "--produce_repro", *out], "repro.small/7.mc", 1),
        (["replay", *few, "-partition_count", 1, *part, *out], "replay_summary.json", 1),
        (["summarize", *parts, *out], "diff_short_summary.md asm.small/diff/3.dasm", 1),
        (["summarize", *metrics, *out, *long], "long.md overall_metricdiff_short_summary.md", 1),
        (["profile", "record", "-output", "out/a.pprof", *spin], "a.pprof a.folded a.svg", 1),
        (["bench", "-runs", 3, "-save", "out/b.json", *out, *brief], "b.json bench.md", 1),
        (["plan", *run, *out, *spin], "plan.json files/data.csv", 1),
        (["helix", "generate", *run, *out, *spin], "azure-pipelines.yml workitems/a", 1),
        (["collect", *run, *mch, "-log_dir", "out", *brief], "dropped/1.txt c.mch.json", 0),
        (
            ["run-partition", made / "plan", *part, *mch, *logs],
            "0001-Shapes.stdout.log logs.zip",
            0,
        ),
        (["merge-mch", "-pattern", small, *mch], "c.mch c.mch.mct", 0),
        (["extract", *few, "-output", "out/a.mc"], "a.mc", 0),
        (["pgo", "collect", "-output", "out/a.jit", *spin], "a.jit", 0),
        (["pgo", "merge", made / "a.jit", "-output", "out/a.jit"], "a.jit", 0),
        (["pgo", "mibc", *mibc], "a.mibc", None),
        (["profile", "merge", made / "cpu.pprof", "-output", "out/a.pprof"], "a.pprof", 0),
    ]


def test_no_command_touches_what_it_did_not_write(small, shapes, made, runtime, monkeypatch):
    monkeypatch.setenv("SUPERPMI_CACHE_DIRECTORY", str(Path("cache").absolute()))
    monkeypatch.setenv("DOTNET_ROOT", str(runtime.root))
    plant(
        *(f"cache/{name}/{file}" for name in CACHE_FOLDERS.split() for file in ("a.jsonl", "b/c"))
    )
    plant("cache/durations/run.json", "cache/mch/a/b/c.part", "cache/work/recordings-mine/a")
    foreign = mine()
    for words, in_the_way, replaces_its_own in writers(small, shapes, made):
        bystanders = ["out/notes.txt", "out/asm.small/base/2027-notes.dasm", "out/2027-01.log"]
        for name in in_the_way.split():
            plant(f"out/{name}")
            before = snapshot(Path("out"))
            refused = spmi(*words, code=1).stderr
            assert "--overwrite" in refused, words
            assert "Recording" not in refused
            assert snapshot(Path("out")) == before, words
            shutil.rmtree("out")
        if replaces_its_own is None:  # it needs a tool that cannot be had
            continue
        plant(*bystanders, f"out/{name}")
        at = words.index("--") if "--" in words else len(words)
        spmi(*words[:at], "--overwrite", *words[at:])
        spmi(*words, code=0 if replaces_its_own else 1)
        assert mine() == sorted([*foreign, *map(Path, bystanders)]), words
        shutil.rmtree("out")

    for _ in range(2):
        spmi("upload", "-mch_files", small, "--force")
    downloaded = Path(spmi_json("download")["files"][0])
    report = Path(
        spmi_json("asmdiffs", "-mch_files", small, *OPTION, "-compile", 1)["reports"]["html"]
    )
    (hook,) = filter(Path.is_dir, Path("cache/payloads").glob("hook-*"))
    (data,) = Path("cache/store").rglob("data")
    plant(*(folder / "notes.txt" for folder in (downloaded.parent, report.parent, hook, data)))
    foreign = mine()
    assert spmi_json("prune", "-keep", 1)["removed"] == ["small@1"]
    assert spmi_json("cache", "--prune", "--all")["removed"]
    assert mine() == foreign
    left = spmi_json("cache")["items"]
    assert sorted(item["kind"] for item in left) == ["collection", "payloads", "reports"]


def test_a_result_is_replaced_only_by_its_own_command_and_only_if_unchanged(small, shapes):
    collect("out/shadowed.mch", "--", "dotnet", shapes, "spin", 1)
    assert "shadowed.mch" in spmi("compare", *OPTION, "-output_dir", "out", code=1).stderr

    diff = ["asmdiffs", "-mch_files", small, *OPTION, "-output_dir", "out"]
    spmi(*diff, "-top", 5)
    spmi(*diff, "-top", 2)
    assert len(list(Path("out").rglob("*.dasm"))) == 4
    joining = ["-summary_type", "asmdiffs", "-summaries", "out/diff_summary.json"]
    spmi("summarize", *joining, "-output_long_summary_path", "out/diff_summary.md", code=1)
    with Path("out/diff_summary.md").open("a") as file:
        file.write("My remarks")
    assert "diff_summary.md" in spmi(*diff, code=1).stderr


def test_a_file_that_appears_during_the_work_is_kept():
    with output_folder(Path("out"), "compare") as outputs:
        outputs.check([outputs.folder / "a.md"])
        plant("out/a.md")
        with pytest.raises(InputError):
            outputs.write(outputs.folder / "a.md", "spmi's")
    assert mine() == [Path("out/a.md")]


def test_what_a_killed_run_was_writing_is_its_own():
    killed = Outputs(Path("out"), "collect")
    killed.reserve(killed.folder / "a.log").write_text("half")
    with output_folder(Path("out"), "collect") as outputs:
        assert outputs.written() == [outputs.folder / "a.log"]


def test_an_output_folder_has_one_writer_at_a_time(small):
    words = command("asmdiffs", "-mch_files", small, *OPTION, "-compile", 1, "-output_dir", "out")
    with open("stderr", "wb") as stderr:
        with output_folder(Path("out"), "asmdiffs"):
            second = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=stderr)
            wait_until(lambda: "Waiting for another spmi" in Path("stderr").read_text())
            assert not list(Path("out").glob("diff_*"))
        assert second.wait() == 0


def test_a_prune_goes_by_last_use(shapes, runtime):
    here = ["-spmi_location", "cache", "-dotnet", runtime.root]
    compare = ["compare", *here, *OPTION, "--", "dotnet", shapes, "spin", 1]
    used, unused = (Path(spmi_json(*compare)["recordings"]["shadowed"]) for _ in range(2))
    collect(unused.with_name("advised.mch"), *here, "--", "dotnet", shapes, "spin", 1)
    for path in Path("cache").rglob("*"):
        os.utime(path, LONG_AGO)
    spmi("asmdiffs", *here, "-base_mch_files", used, "-diff_mch_files", used)
    spmi("cache", "--prune", "-spmi_location", "cache")
    assert used.is_file()
    assert not unused.parent.exists()
    assert not list(Path("cache/logs").iterdir())
