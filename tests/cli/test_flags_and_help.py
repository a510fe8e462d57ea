"""Reading the command line, and the help."""

import shlex

import click
import pytest
from support import spmi, spmi_json

from spmi.cli.main import COMMANDS
from spmi.cli.main import spmi as top


def every_command(group=top, prefix=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from every_command(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


ALL = dict(every_command())


def test_the_help_lists_every_command_under_a_heading():
    sections = spmi("--help").stdout.split("\n\n")
    (everyday,) = (text for text in sections if text.startswith("Record and compare:"))
    assert everyday.splitlines()[1].split()[0] == "compare"
    listed = [line.split()[0] for text in sections for line in text.splitlines()[1:]]
    assert set(COMMANDS) <= set(listed)


@pytest.mark.parametrize("name", ALL)
def test_the_example_in_the_help_is_accepted(name):
    command = ALL[name]
    context = click.Context(command, **top.context_settings)  # click keeps the first help option
    example = command.get_help(context).partition("Example:")[2].strip()
    assert example.startswith(f"spmi {name}")
    command.make_context(name, shlex.split(example.removeprefix(f"spmi {name}")))


def test_both_spellings(small):
    spellings = [
        ["-mch_files", small, small, "-compile", "1-3", "--sequential"],
        ["--mch-files", small, "--compile=1-3", "-sequential"],
        [f"--mch_files={small}", "-c", "1-3"],
    ]
    assert [spmi_json("replay", *words)["contexts"] for words in spellings] == [3, 3, 3]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["colect"], "Did you mean collect?"),
        (["collect", "-colection_type", "run"], "Did you mean -collection_type?"),
        (["collect", "-collection_type"], "requires an argument"),
        (["collect", "-collection_type", "run_pg"], "Did you mean run_pgo?"),
        (["collect", "-collection_type", "run", "-payload", "sample"], "Did you mean samples?"),
        (["collect", "-collection_type", "run", "-payload", "samples/loop"], "Did you mean loops?"),
        (["collect", "-collection_type", "run", "-max_failed_percent", "nan"], "finite"),
        (["collect", "-collection_type", "run", "-jitoption", "JitNoInline"], "not a JIT option"),
        (["collect", "-collection_type", "run", "-runtime", "../x"], "not a .NET version"),
        (["collect", "-collection_type", "run", "-runtime", "10", "-dotnet", "."], "only one"),
    ],
)
def test_usage_errors(words, message):
    assert message in spmi(*words, code=2).stderr
    if words[0] in COMMANDS:
        assert message in "".join(spmi_json(*words, code=2).values())


def test_the_types_are_listed_with_their_settings():
    kinds = {kind["name"]: kind["settings"] for kind in spmi_json("types")["types"]}
    assert kinds["run_tiered"] == {"TieredCompilation": "1", "TieredPGO": "0"}
    assert kinds["run_pgo_optrepeat"] == {**kinds["run_pgo"], "JitOptRepeat": "*"}


def test_the_bundled_sets_are_listed():
    sets = {entry["name"]: entry["payloads"] for entry in spmi_json("payloads")["sets"]}
    assert len(sets["samples"]) >= 12
    assert sets["compilers"] == ["csc", "fsc"]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("spmi asm", "asmdiffs"),
        ("spmi pgo me", "merge"),
        ("spmi collect -collection_t", "-collection_type"),
    ],
)
def test_shell_completion(line, offered):
    asked = {"_SPMI_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": line.count(" ")}
    assert spmi(env=asked).stdout.split() == [f"plain,{offered}"]
