"""Servers under load, projects, and programs that need more than the runtime."""

import json
import shlex
import shutil
import socket
import sys
from pathlib import Path

import pytest
from support import payload_file, processes_with, spmi, spmi_json

from spmi.collect.settling import has_settled
from spmi.mch.header import ContextInfo, Trait

COLLECT = ["collect", "-collection_type", "run", "-output_mch_path", "c.mch"]
URL = "http://127.0.0.1:{port}/"

# A stand-in, to inject faults. The bundled ASP.NET service is the real thing.
SERVER = """
import http.server, os, signal, sys
fault, port = sys.argv[1:]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if fault == "dies" and self.path == "/work":
            os._exit(7)
        self.send_response(503 if fault == "unready" else 404)
        self.end_headers()
if fault == "deaf":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if fault == "early":
    sys.exit(0)
http.server.HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
"""
LOAD = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request("GET", "/work")
connection.getresponse()
sys.exit(sys.argv[2] if len(sys.argv) > 2 else 0)
"""
WEB_PROJECT = """<Project Sdk="Microsoft.NET.Sdk.Web"><PropertyGroup>
<TargetFrameworks>net10.0</TargetFrameworks><ImplicitUsings>enable</ImplicitUsings>
</PropertyGroup></Project>"""
WEB_PROGRAM = """
using System.Runtime.CompilerServices;
var app = WebApplication.CreateBuilder(args).Build();
app.MapGet("/", () => app.Configuration["Greeting"] ?? throw new Exception("no settings"));
app.MapGet("/work", Work);
app.Run();
[MethodImpl(MethodImplOptions.NoInlining)]
static int Work() => 42;
"""


def load(*more):
    Path("load.py").write_text(LOAD)
    return ["-load", shlex.join([sys.executable, "load.py", "{port}", *more])]


@pytest.mark.parametrize(
    ("fault", "more", "cause"),
    [
        ("early", [], "exited with code 0 before http://127.0.0.1:"),
        ("dies", [], "exited with code 7 under load"),
        ("deaf", [], "ignored the request to stop for 3 s, and was killed"),
        ("unready", [], "did not answer at http://127.0.0.1:"),
        ("none", ["a wrong answer"], "lost its load, which exited with code 1"),
    ],
)
def test_a_failing_server_is_named_and_leaves_no_process(runtime, tmp_path, fault, more, cause):
    Path("server.py").write_text(SERVER)
    flags = ["-ready", URL, *load(*more), "-timeout", 3 if fault in ("deaf", "unready") else 60]
    command = [sys.executable, "server.py", fault, "{port}"]
    result = spmi_json(*COLLECT, *flags, "--", *command, code=1, env={"MARK": tmp_path})
    assert cause in result["payloads"][0]["reason"]
    assert all(f"  | {words}" in result["error"] for words in more)
    assert not processes_with(f"MARK={tmp_path}")
    assert not Path("c.mch").exists()


def test_another_listener_is_not_taken_for_the_server(runtime):
    with socket.create_server(("127.0.0.1", 0)) as other:
        ready = f"tcp://127.0.0.1:{other.getsockname()[1]}"
        assert "already listens" in spmi(*COLLECT, "-ready", ready, "--", "true", code=1).stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-ready", "localhost:5000"], "no address to wait for"),
        (["-ready", "tcp://127.0.0.1"], "no address to wait for"),
        (["-ready", "http://127.0.0.1:99999"], "out of range"),
        (["-load", "hey x | tee log"], "only a shell understands"),
        (["-load", "'open"], "Check its quotes"),
        (["-project", "."], "neither a project file nor the folder of one"),
    ],
)
def test_bad_flags_cost_no_run(flags, cause):
    done = spmi(*COLLECT, "--offline", *flags, "--", "true", code=None)
    assert done.returncode != 0
    assert cause in done.stderr


@pytest.mark.parametrize(
    "ready", ["http://bob:MADEUP@127.0.0.1:1/", "http://127.0.0.1:1/?sig=MADEUP"]
)
def test_a_credential_in_the_ready_address_is_refused_unseen(ready):
    refused = spmi(*COLLECT, "--offline", "-ready", ready, "--", "true", code=2).stderr
    assert "holds a credential" in refused
    assert "MADEUP" not in refused


def test_a_web_project_runs_from_a_plan_with_its_settings_and_its_load(sdk):
    Path("src/Web").mkdir(parents=True)
    Path("src/Web/Web.csproj").write_text(WEB_PROJECT)
    Path("src/Web/Program.cs").write_text(WEB_PROGRAM)
    Path("src/Web/appsettings.json").write_text('{"Greeting": "hello"}')
    sources = "<configuration><packageSources><clear/></packageSources></configuration>"
    Path("nuget.config").write_text(sources)
    Path("src/Web/appsettings.Production.json").write_text('{"Key": "MARKER"}')
    Path("src/Web/listed.json").write_text("{}")
    web = {"project": "src/Web", "command": ["--urls", URL], "files": ["src/Web/listed.json"]}
    flags = ["-payload", payload_file(Path("web.toml"), web=web), "-ready", URL, *load()]
    said = spmi("plan", "-collection_type", "run", *flags, "-output_dir", "plan").stderr
    assert "leaves out appsettings.Production.json." in said
    assert not list(Path("plan").rglob("*Production*"))
    assert list(Path("plan").glob("files/*/program/listed.json"))
    shutil.rmtree("src")
    Path("load.py").unlink()
    result = spmi_json("run-partition", "plan", "-partition_index", 0)
    assert spmi_json("methods", result["mch"], "-method", "*g__Work*", "-assembly", "web")[
        "methods"
    ]


def test_the_bundled_service_is_recorded_and_its_load_is_not(sdk):
    flags = ["-collection_type", "run_tiered", "-payload", "aspnet", "-duration", 1]
    result = spmi_json("collect", *flags)
    assert result["assemblies"]["Microsoft.AspNetCore.Server.Kestrel.Core"] > 100
    assert "Service" in result["assemblies"]
    assert "Load" not in result["assemblies"]
    assert sum(result["assemblies"].values()) == result["contexts"]
    assert result["payloads"][0]["settled"] is not None  # which it is depends on the machine's load


def test_a_program_for_an_older_net_rolls_forward(program):
    shutil.copytree(program("Shop").parent, "bin")
    framework = {"name": "Microsoft.NETCore.App", "version": "6.0.0"}
    config = json.dumps({"runtimeOptions": {"framework": framework}})
    Path("bin/Shop.runtimeconfig.json").write_text(config)
    assert (
        "is for .NET 6.0.0, and runs on 10."
        in spmi(*COLLECT, "--", "dotnet", "bin/Shop.dll").stderr
    )


@pytest.mark.parametrize(
    ("tier", "milliseconds", "traits", "expected"),
    [
        ("Tier1", 1000, Trait.TIERED, True),
        ("Tier1", 9000, Trait.TIERED, False),
        ("InstrumentedTier0", 1000, Trait.TIERED, False),
        ("FullOpts", 1000, 0, None),
    ],
)
def test_tiering_has_settled_once_promotions_have_ended(tier, milliseconds, traits, expected):
    context = ContextInfo(1, tier=tier, traits=traits, milliseconds=milliseconds)
    assert has_settled([context], 10) is expected


@pytest.mark.parametrize(("method", "expected"), [(b"new", True), (b"old", False)])
def test_a_first_call_is_no_promotion(method, expected):
    early = ContextInfo(1, tier="Tier1", traits=Trait.TIERED, milliseconds=1000, method=b"old")
    late = early._replace(tier="InstrumentedTier0", milliseconds=9000, method=method)
    assert has_settled([early, late], 10) is expected
