"""surface.txt pins the flags, JSON keys and API that the docs show. To write it again:

    SPMI_TEST_UPDATE=1 scripts/test tests/promises/test_surface.py

A new line is a new promise. A line that goes or changes breaks somebody's script.
"""

import difflib
import inspect
import os
import re
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import attrs
import click
import pytest
from filelock import FileLock
from support import ROOT, spmi_json

import spmi
from spmi.cli.flags import TakesSeveral
from spmi.cli.main import spmi as top

SNAPSHOT = Path(__file__).with_name("surface.txt")

# The commands whose JSON the docs show, or whose keys the API has as fields.
RUNS = {
    "an error": "info none.mch",
    "info": "info {mch}",
    "methods": "methods {mch}",
    "replay": "replay -mch_files {mch}",
    "asmdiffs": "asmdiffs -mch_files {mch} -diff_jit_option JitNoInline=1 -top 1",
    "compare": "compare -diff_jit_option JitNoInline=1 -top 1 -- dotnet Shapes.dll square 1",
}
# The nested objects whose keys the docs show as well.
NESTED = ("methods", "changes", "changes.inlined", "changes.counts")


def check(section, lines, tmp_path_factory):
    found = sorted(f"{section} {line}" for line in lines)
    with FileLock(tmp_path_factory.getbasetemp().parent / "surface.lock"):
        saved = SNAPSHOT.read_text(encoding="utf-8").splitlines()
        pinned = [line for line in saved if line.startswith(f"{section} ")]
        if os.environ.get("SPMI_TEST_UPDATE") == "1":
            whole = sorted({*saved} - {*pinned} | {*found})
            SNAPSHOT.write_text("\n".join(whole) + "\n", encoding="utf-8", newline="\n")
        elif found != pinned:
            changes = difflib.unified_diff(pinned, found, "pinned", "found", n=0, lineterm="")
            pytest.fail("\n".join([__doc__, *changes]), pytrace=False)


def with_their_commands(pairs):
    """One line for all commands that have the same thing."""
    commands = defaultdict(set)
    for thing, command in pairs:
        commands[thing].add(command)
    return [f"{thing}: {', '.join(sorted(names))}" for thing, names in commands.items()]


def parameters(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from parameters(command, f"{name} ")
        else:
            for parameter in command.params:
                if parameter.name != "help":  # click adds it on first use
                    yield described(parameter), prefix + name


def described(parameter):
    if isinstance(parameter, click.Argument):
        return f"argument {parameter.metavar}"
    info = parameter.to_info_dict()
    kind = info["type"]
    facts = []
    if "choices" in kind:
        facts.append("|".join(kind["choices"]) + ("" if kind["case_sensitive"] else " in any case"))
    elif "min" in kind:
        number = "integer" if isinstance(parameter.type, click.IntRange) else "number"
        facts.append(f"{number} {'above' if kind['min_open'] else 'from'} {kind['min']}")
        if kind["max"] is not None:
            facts.append(f"up to {kind['max']}")
    elif not parameter.is_flag:
        facts.append("text")
    if parameter.multiple:
        facts.append("several" if isinstance(parameter, TakesSeveral) else "repeatable")
    if parameter.required:
        facts.append("required")
    if info["default"]:
        facts.append(f"default {info['default']}")
    return " ".join(parameter.opts) + (f" ({', '.join(facts)})" if facts else "")


def test_flags(tmp_path_factory):
    check("flag", with_their_commands(parameters(top)), tmp_path_factory)


def keys(printed, prefix=""):
    for key, value in printed.items():
        yield f"{prefix}{key} ({'null' if value is None else type(value).__name__})"
        if prefix + key in NESTED and isinstance(value, list | dict):
            yield from keys(value[0] if isinstance(value, list) else value, f"{prefix}{key}.")


def test_json_keys(runtime, tmp_path_factory):
    stored = ROOT / "tests" / "stored" / "2"
    shutil.copytree(stored / "collection", ".", dirs_exist_ok=True)
    shutil.copytree(next(stored.glob("plan/files/*/bin")), ".", dirs_exist_ok=True)
    (mch,) = Path().glob("*.mch")
    env = {"SPMI_OFFLINE": 1, "SPMI_STORE": Path("store").absolute()}
    pairs = []
    for name, line in RUNS.items():
        code = 1 if name == "an error" else 0
        printed = spmi_json(*shlex.split(line.format(mch=mch)), code=code, env=env)
        pairs += [(key, name) for key in keys(printed)]
    check("json", with_their_commands(pairs), tmp_path_factory)


def members(name, member):
    yield name
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        yield f"{name} -> {inspect.formatannotation(signature.return_annotation)}"
        for place, each in enumerate(signature.parameters.values(), 1):
            yield f"{name}({'' if each.kind is each.KEYWORD_ONLY else f'#{place} '}{each})"
    elif attrs.has(member):
        for field in attrs.fields(member):
            if not field.name.startswith("_"):
                yield f"{name}.{field.name}: {inspect.formatannotation(field.type)}"
        for method, function in inspect.getmembers(member, inspect.isfunction):
            if not method.startswith("_"):
                yield from members(f"{name}.{method}", function)


def test_api(tmp_path_factory):
    lines = [line for name in spmi.__all__ for line in members(name, getattr(spmi, name))]
    lines += [f"SpmiError.{name}" for name in vars(spmi.SpmiError("cause"))]
    # Where a type is defined is no promise, and differs between versions of Python.
    modules = re.compile(r"\b(collections|os|pathlib|spmi|typing)\.(\w+\.)*")
    check("api", [modules.sub("", line) for line in lines], tmp_path_factory)
