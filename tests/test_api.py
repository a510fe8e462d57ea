import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest
from support import AWKWARD, ROOT, methods, spmi_json

import spmi

PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_the_example_runs_and_passes_strict_typing(sdk, monkeypatch):
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Enumerable:Where" in done.stdout
    assert re.search(r"[1-9][\d,]* diffs", done.stdout)
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    mypy = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "example.py"]
    subprocess.run(mypy, check=True)


def test_the_page_has_every_public_name_and_field():
    for name in set(spmi.__all__) - {"__version__"}:
        assert f"`{name}" in PAGE
        if attrs.has(kind := getattr(spmi, name)):
            public = (f"`{f.name}`" for f in attrs.fields(kind) if not f.name.startswith("_"))
            assert f"| `{name}` | {', '.join(public)} |" in PAGE


def test_results_are_the_commands(workload, capsys):
    with ThreadPoolExecutor() as pool:  # signals and terminals belong to the main thread
        words = {"command": ["dotnet", workload, "plain"], "jit_options": {"JitOptRepeat": "*"}}
        collection = pool.submit(spmi.record, "run", f"-{AWKWARD}.mch", **words).result()
    assert collection == spmi.open_collection(f"-{AWKWARD}.mch")
    assert collection.jit_options["JitOptRepeat"] == "*"
    assert collection.contexts == spmi_json("info", collection.path)["contexts"]
    assert list(map(attrs.asdict, collection.find())) == methods(collection.path)
    assert spmi.replay(collection, methods=["Main"]).identical == len(collection.find("Main"))
    result = spmi.asmdiffs(collection, base_jit_options={"JitNoInline": "1"}, output_dir="d")
    printed = spmi_json("asmdiffs", "-mch_files", collection.path, "-base_jit_option=JitNoInline=1")
    assert (result.verdict, result.diffs) == (printed["verdict"], printed["diffs"])
    assert result.reports["html"].parent == Path("d").absolute()
    assert capsys.readouterr().out == ""


def test_failures_raise(small, faulty_jit, monkeypatch):
    with pytest.raises(spmi.SpmiError, match="exited with code 3") as caught:
        spmi.record("run", "c.mch", command=["sh", "-c", "exit 3"])
    assert caught.value.facts["payloads"][0]["status"] == "failed"
    assert not Path("c.mch").exists()
    for call, cause in [
        (lambda: spmi.record("rn", "c.mch"), "Did you mean run"),
        (lambda: spmi.record("run", "c.mch", command="dotnet a.dll"), "`command` takes list"),
        (lambda: spmi.open_collection("none.mch"), "does not exist"),
        (lambda: spmi.replay(), "no collection"),
        (lambda: spmi.replay(small, parallelism=0), "parallelism"),
    ]:
        with pytest.raises(spmi.SpmiError, match=cause):
            call()
    monkeypatch.setenv("FAULT", "error")
    monkeypatch.setenv("FAULT_IL_BYTES", "0")
    with pytest.raises(spmi.SpmiError, match="0x80000003") as caught:
        spmi.replay(small, jit_path=faulty_jit, methods=["Main"])
    assert "Main" in caught.value.facts["failures"][0]["name"]
