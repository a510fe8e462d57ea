"""Manifests, logs and plans hold nothing that a program printed or read."""

import json
import shutil
import sys
from pathlib import Path

import attrs
from support import files_in, manifest, payload_file, spmi

from spmi.collect.bundles import Bundler
from spmi.workloads.payload import Case, Payload

# It listens on the port, and starts the program once.
SERVER = """
import http.server, subprocess, sys
subprocess.run(["dotnet", sys.argv[1]])
handler = http.server.SimpleHTTPRequestHandler
http.server.HTTPServer(("127.0.0.1", int(sys.argv[2])), handler).serve_forever()
"""
READY = "http://127.0.0.1:{port}/health?code=MARKER"


def test_a_query_and_what_a_failure_printed_reach_no_manifest_and_no_log(shapes):
    Path("server.py").write_text(SERVER)
    fail = [sys.executable, "-c", "import os, sys; sys.exit('401 for ' + os.environ['TOKEN'])"]
    server = [sys.executable, "server.py", shapes, "{port}"]
    payloads = payload_file(
        Path("p.toml"), good=server, loaded={"command": server, "load": fail}, early=fail
    )
    flags = ["-payload", payloads, "-ready", READY, "-log_file", "spmi.log", "--allow_partial"]
    flags += ["-collection_type", "run", "-output_mch_path", "c.mch"]
    done = spmi("collect", *flags, env={"TOKEN": "MARKER"})
    assert done.stderr.count("| 401 for MARKER") == 2
    assert manifest("c.mch")["missing"] == ["loaded", "early"]
    for file in ("c.mch.json", "spmi.log"):
        assert "lost its load" in Path(file).read_text()
        assert "MARKER" not in Path(file).read_text()


def test_a_plan_takes_what_the_program_needs_and_says_so(workload):
    shutil.copytree(workload.parent, "app")
    shutil.copy(workload.parent.parent / "plugin/Plugin.dll", "app")  # which it refers to
    library = {"runtime": {"lib/net10.0/Listed.dll": {}}, "native": {"native/libz.so.1": {}}}
    Path("app/Workload.deps.json").write_text(json.dumps({"targets": {"net": {"a/1": library}}}))
    needed = ["Listed.dll", "libz.so.1", "de/Listed.resources.dll", "runtimes/unix/A.dll"]
    others = ["appsettings.json", "service-account.json", "Unrelated.dll", "notes.txt"]
    for name in (*needed, *others):
        Path("app", name).parent.mkdir(parents=True, exist_ok=True)
        Path("app", name).write_text("{}")
    flags = ["-collection_type", "run", "-output_dir", "plan"]
    said = spmi("plan", *flags, "--", "dotnet", "app/Workload.dll").stderr
    needed += ["Plugin.dll", "Workload.dll", "Workload.deps.json", "Workload.runtimeconfig.json"]
    assert files_in(next(Path("plan/files").glob("*/app"))) == sorted(needed)
    took, _, left = said.partition("It leaves")
    assert all(name in took for name in needed)
    assert all(name in left and name not in took for name in others)


def test_a_plan_has_a_benchmarks_variable_only_if_its_value_is_in_the_source(tmp_path):
    Path("bin").mkdir()
    Path("bin/Bench.dll").write_bytes("fast".encode("utf-16-le"))
    env = {"MODE": "fast", "DOTNET_GCgen0size": "1E00000", "TOKEN": "MARKER", "PIN": "4821"}
    case = Case(name="A.B", program="bin/Bench.dll", arguments=[], env=env)
    problem = "did not run:\n  | MARKER"
    payload = Payload(name="A", command=["dotnet"], directory=tmp_path, files=["bin"], cases=[case])
    bundler = Bundler(tmp_path / "plan")
    planned = bundler.add(attrs.evolve(payload, problem=problem), None, None)
    assert set(planned.cases[0].env) == {"MODE", "DOTNET_GCgen0size"}
    assert bundler.withheld_variables == {"TOKEN", "PIN"}
    assert planned.problem == "did not run"
