"""asmdiffs, tpdiff, disasm and extract, on real JITs."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import LONG, collect, files_in, manifest, methods, spmi, spmi_json

from spmi.compare.sides import SideSpec
from spmi.engines.builtin.worker import Worker
from spmi.ops import diffs
from spmi.ops.selection import Selection
from spmi.ops.sides import ComparisonRequest
from spmi.ops.workspace import Workspace
from spmi.support.both import Both

REPEAT = ["-diff_jit_option", "JitOptRepeat=*"]


def asmdiffs(collection, *flags, **settings):
    return spmi_json("asmdiffs", "-mch_files", collection, "-output_dir", "out", *flags, **settings)


def live_listings(runtime, program, **options):
    """What the runtime itself prints, with no shim, by each listing's first line."""
    Path("live.txt").unlink(missing_ok=True)
    printing = {"JitDisasm": "*", "JitDisasmDiffable": "1", "JitStdOutFile": "live.txt"}
    settings = {
        "TieredCompilation": "0",
        "ReadyToRun": "0",
        "JitAlignLoops": "0",
        **printing,
        **options,
    }
    environment = os.environ | {f"DOTNET_{name}": value for name, value in settings.items()}
    subprocess.run([runtime.host, *program], env=environment, check=True, capture_output=True)
    listings = re.split(r"(?=; Assembly listing for method)", Path("live.txt").read_text())
    return {without_names(listing).strip() for listing in listings}


def without_names(listing):
    """The stack cookie is the machine's uptime, which the JIT hides only once it is large."""
    if "CORINFO_HELP_FAIL_FAST" in listing:
        listing = re.sub("0x[0-9A-F]{4,5}$", "0xD1FFAB1E", listing, flags=re.MULTILINE)
    return re.sub("  ; .*", "", listing)


def test_a_jit_against_its_copy(bundled, runtime):
    shutil.copy(runtime.jit, "copy.so")
    result = asmdiffs(
        bundled("run_pgo", "samples/linq"), "-diff_jit_path", "copy.so", "--fail_on_diffs"
    )
    assert (result["diffs"], result["missed"], result["approximate"]) == (0, 0, 0)
    assert result["compared"] == result["contexts"]
    assert result["base_bytes"] == result["diff_bytes"] > 0
    assert result["verdict"].startswith("No diffs")
    assert (result["outcome"], result["unsure"], result["advice"]) == ("same", 0, [])


def test_two_releases(bundled):
    payloads = "compilers" if LONG else "samples"
    result = asmdiffs(
        bundled("run", payloads), "-base_runtime", "10.0.0", "-max_missed_percent", 0.05
    )
    assert result["outcome"] == "different"
    assert result["unsure"] < result["contexts"] / 1000
    assert result["base_jit"]["sha256"] != result["diff_jit"]["sha256"]


@pytest.mark.parametrize("option", ["JitOptRepeat=*", "JitObjectStackAllocation=0"])
def test_options_show_their_diffs_and_not_only_misses(bundled, option):
    result = asmdiffs(bundled("run"), "-diff_jit_option", option)
    assert result["diffs"] > 5 * result["missed"]
    assert result["missed_percent"] <= 0.1
    assert result["compared"] + result["missed"] + result["unsure"] == result["contexts"]


def test_the_aids_are_counted_and_can_be_refused(bundled):
    flags = ["-diff_jit_option", "JitEnablePhysicalPromotion=0"]
    aided, exact = (asmdiffs(bundled("run"), *flags, *more) for more in ([], ["--exact"]))
    assert aided["approximate"] > exact["approximate"] == 0
    assert exact["missed"] == aided["missed"] + aided["approximate"]


def test_listings_are_what_the_live_runtime_prints(small, runtime, workload):
    result = asmdiffs(small, *REPEAT, "-top", 1000, "--show_values")
    assert len(files_in(Path("out/asm.small"))) == 2 * result["diffs"] > 40
    for side, options in (("base", {}), ("diff", {"JitOptRepeat": "*"})):
        live = live_listings(runtime, [workload, "plain"], **options)
        files = [path.read_text() for path in Path("out/asm.small", side).iterdir()]
        assert any("0xD1FFAB1E  ; System." in text for text in files)
        files = map(without_names, files)
        replayed = {re.sub(", prolog size .*", "", text).strip() for text in files}
        assert replayed <= live


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["JitDisasmDiffable=1"],
        ["JitDisasmWithCodeBytes=1"],
        ["JitDisasmWithCodeBytes=1", "JitDisasmDiffable=0"],
    ],
)
def test_names_and_counts_hold_whatever_the_listings_form(program, options):
    collect("c.mch", "--", "dotnet", program("Operands"))
    flags = ["-diff_jit_option", "JitNoInline=1", "-base_jit_option", "JitOptRepeat=*"]
    flags += [word for option in options for word in ("-jitoption", option)]
    asmdiffs("c.mch", *flags, "-method", "Operands:*")
    (report,) = json.loads(Path("out/diff_summary.json").read_text())["collections"]
    found = {method["name"].split("(")[0]: method for method in report["methods"]}
    literal = found["Operands:Literal"]
    assert '  ; "[rax+0x1234567] (reloc 0x1234), 0x7654321  ; z"' in literal["base_listing"]
    assert ("0xD1FFAB1E" in literal["base_listing"]) == ("JitDisasmDiffable=0" not in options)
    assert min(found["Operands:Frame"]["counts"]["frame_bytes"]) > 0x180000
    assert found["Operands:Absolute"]["counts"]["calls"][1] >= 6


def size_by_jit_analyzes_rule(file):
    """It needs a prolog size after the size, and sums by the name that ends the two lines."""
    lines = file.read_text().splitlines()
    (title,) = [line for line in lines if line.startswith("; Assembly listing for method")]
    (total,) = [line for line in lines if line.startswith("; Total bytes of code")]
    assert total.partition("for method ")[2] == title.partition("for method ")[2]
    size = int(re.search(r"code (\d+), prolog size \d+", total)[1])
    assert size <= int(re.search(r"allocated bytes for code (\d+)", total)[1])
    return size


@pytest.mark.parametrize("recordings", [1, 2])
def test_jit_analyze_would_find_the_same_sizes(small, workload, recordings):
    sides = ["-mch_files", small, *REPEAT]
    if recordings == 2:
        flags = ["--disable_r2r", "-jitoption", "JitOptRepeat=*", "--", "dotnet", workload, "plain"]
        sides = ["-base_mch_files", small, "-diff_mch_files", collect("other.mch", *flags)]
    result = spmi_json("asmdiffs", *sides, "-top", 1000, "-output_dir", "out")
    assert len(result["changes"]) == result["diffs"] > 20
    for side in ("base", "diff"):
        files = Path("out/asm.small", side).iterdir()
        sizes = {int(file.stem): size_by_jit_analyzes_rule(file) for file in files}
        assert sizes == {change["context"]: change[f"{side}_bytes"] for change in result["changes"]}


def in_this_process(files, **report):
    sides = Both(SideSpec(), SideSpec(jit_options={"JitOptRepeat": "*"}))
    compared = ComparisonRequest(sides=sides, selection=Selection(mch_files=files))
    request = diffs.AsmdiffsRequest(compared=compared, report=diffs.CodeReportRequest(**report))
    return diffs.asmdiffs(Workspace(), request).facts()


def test_only_the_top_are_disassembled_and_the_totals_cover_all(small, monkeypatch):
    everything = asmdiffs(small, *REPEAT)
    listed, replay = [], Worker.replay

    def watched(worker, *arguments):
        outcomes = replay(worker, *arguments)
        listed.extend(outcome for outcome in outcomes if outcome.listing)
        return outcomes

    monkeypatch.setattr(Worker, "replay", watched)
    monkeypatch.setattr(diffs, "CHANGES_LISTED", 5)
    few = in_this_process([small], top=3, output_dir=Path("out"))
    assert len(files_in(Path("out/asm.small"))) == 6
    assert 3 <= len({outcome.number for outcome in listed}) <= 6  # with the report's first three
    assert (few["diffs"], few["diff_bytes"]) == (everything["diffs"], everything["diff_bytes"])
    (report,) = json.loads(Path(few["reports"]["json"]).read_text())["collections"]
    assert len(report["methods"]) <= 5 + 3 < few["diffs"] == sum(report["histogram"])


def test_the_printed_command_repeats_the_run(small):
    first = asmdiffs(small, *REPEAT, "-method", "System.*", "--fail_on_diffs", code=1)
    assert "the code differs" in first["error"]
    again = spmi_json(*shlex.split(first["command"])[1:])
    assert again["verdict"] == first["verdict"]
    assert first["collections"][0]["sources"][0]["sha256"] == manifest(small)["sha256"]


def test_collections_do_not_affect_each_other(small, monkeypatch):
    Path("other").mkdir()
    shutil.copy(small, "other")
    started, popen, before = {}, subprocess.Popen, dict(os.environ)

    def watched(words, **settings):
        if words[1] == "replay":
            options = [word for word in words if word.startswith("option=")]
            environment = settings.get("env") or os.environ
            started.setdefault(words[3], set()).add(repr([options, sorted(environment.items())]))
        return popen(words, **settings)

    monkeypatch.setattr(subprocess, "Popen", watched)
    first, second = in_this_process([small, Path("other")])["collections"]
    assert (first["name"], second["name"]) == ("small", "small.1")
    assert (first["diffs"], first["diff_bytes"]) == (second["diffs"], second["diff_bytes"])
    assert started[str(small)] == started["other/small.mch"]
    assert os.environ == before


def test_a_miss_on_one_side_counts_on_neither(small, faulty_jit):
    (main,) = methods(small, "Workload:Main")
    fault = {"FAULT": "miss", "FAULT_IL_BYTES": main["il_bytes"]}
    flags = ["-diff_jit_path", faulty_jit, "-method", "Workload:*", "--alignloops"]
    result = asmdiffs(small, *flags, env=fault)
    assert result["outcome"] == "inconclusive"
    others = (
        sum(method["code_bytes"] for method in methods(small, "Workload:*")) - main["code_bytes"]
    )
    assert result["base_bytes"] == result["diff_bytes"] == others
    assert (result["missed"], result["missed_calls"]) == (1, {"isIntrinsic": 1})
    headline = f"1 missed ({100 / result['contexts']:.2f}%)"
    assert headline in result["verdict"]
    assert headline in Path(result["reports"]["markdown"]).read_text().splitlines()[4]
    flags = ["-diff_jit_path", faulty_jit, "-method", "Workload:*", "-max_missed_percent", 10]
    assert "the limit is 10%" in asmdiffs(small, *flags, env=fault, code=1)["error"]


@pytest.mark.parametrize("name", ["asmdiffs", "tpdiff"])
def test_nothing_compared_is_a_failure(small, faulty_jit, name):
    arguments = [name, "-mch_files", small, "-diff_jit_path", faulty_jit]
    done = spmi(*arguments, env={"FAULT": "miss", "FAULT_IL_BYTES": 0}, code=1)
    assert "Nothing compared" in done.stdout


def test_a_crash_fails_the_diff_and_leaves_a_repro(small, faulty_jit):
    (main,) = methods(small, "Workload:Main")
    fault = {"FAULT": "crash", "FAULT_IL_BYTES": main["il_bytes"]}
    flags = ["-diff_jit_path", faulty_jit, "--produce_repro", "-method", "Workload:*"]
    result = asmdiffs(small, *flags, env=fault, code=1)
    assert (result["failed"], result["compared"]) == (1, result["contexts"] - 1)
    repro = f"out/repro.small/{main['context']}.mc"
    flags = ["-jit_path", faulty_jit, "--produce_repro", "-output_dir", "again"]
    replayed = spmi_json("replay", "-mch_files", repro, *flags, env=fault, code=1)
    assert Path(replayed["repros"][0]).read_bytes() == Path(repro).read_bytes()


def test_options_that_do_nothing_are_in_the_verdict(small):
    result = asmdiffs(
        small, "-diff_jit_option", "JitOptRepeet=*", "-diff_jit_option", "EnableAVX2=0"
    )
    assert result["diffs"] == 0
    assert "JitOptRepeet had no effect; no replay can show EnableAVX2" in result["verdict"]


def test_disasm_prints_real_names(small):
    listing = spmi("disasm", small, "-method", "Workload:Main").stdout
    assert "call     [Workload:Sum(int):int]" in listing
    everything = spmi("disasm", "-mch_files", small, "-method", "*").stdout
    assert everything.count("; Assembly listing") == manifest(small)["contexts"]
    assert "<unknown" not in everything
    spmi("disasm", small, code=2)


def test_an_extract_carries_what_it_borrowed(bundled):
    collection, option = bundled("run"), ["-jitoption", "JitEnablePhysicalPromotion=0"]
    listings = spmi_json("disasm", collection, "-method", "*", *option, code=None)["listings"]
    missed_alone = 0
    for borrower in [listing for listing in listings if listing["approximate"]][:4]:
        arguments = ["extract", collection, "-compile", borrower["context"], "--overwrite", *option]
        spmi(*arguments, "--exact")
        missed_alone += spmi_json("replay", "-mch_files", "repro.mc", *option)["missed"]
        spmi(*arguments)
        (again,) = spmi_json("disasm", "repro.mc", "-compile", 1, *option)["listings"]
        assert (again["listing"], again["approximate"]) == (borrower["listing"], True)
    assert missed_alone > 0
    assert spmi_json("replay", "-mch_files", "repro.mc")["identical"] == 1
