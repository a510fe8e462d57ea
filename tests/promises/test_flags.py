"""How the command line is read. The flags themselves are in surface.txt."""

import typing

import attrs
import click
import pytest

from spmi.cli.main import COMMANDS, spmi
from spmi.support.both import Both

SPELLINGS = {
    "upstream": lambda flag: "-" + flag.lstrip("-").replace("-", "_"),
    "usual": lambda flag: "--" + flag.lstrip("-").replace("_", "-"),
    "mixed": lambda flag: "--" + flag.lstrip("-").replace("-", "_"),
}


def parse(name, words):
    parent = click.Context(spmi, **spmi.context_settings)
    return spmi.get_command(parent, name).make_context(name, list(words), parent).params


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_parses(spell):
    words = [spell("-collection_type"), "run", f"{spell('-partition_count')}=7"]
    read = parse("collect", [*words, spell("--allow_partial")])
    assert (read["collection_type"], read["partition_count"]) == ("run", 7)
    assert read["allow_partial"]


def test_only_some_flags_take_several_words():
    read = parse(
        "collect", ["-mch_files", "a", "b", "-collection_type", "c", "d", "-mch_files", "e"]
    )
    assert [path.name for path in read["mch_files"]] == ["a", "b", "e"]
    assert (read["collection_type"], read["command"]) == ("c", ("d",))


@pytest.mark.parametrize("words", [["corerun", "-p x app.dll"], ["--", "-a", "--json"]])
def test_an_argument_may_start_with_a_dash(words):
    assert parse("collect", words)["command"] == tuple(words[-2:])


@pytest.mark.parametrize("words", [["-no_such_flag"], ["-jit_path"], ["-jit_path", "--exact"]])
def test_an_unknown_flag_or_a_missing_value_is_wrong_usage(words):
    with pytest.raises(click.UsageError, match=words[0]):
        parse("replay", words)


@pytest.mark.parametrize("flag", ["-spmi_log_file", "--git_diff"])
@pytest.mark.parametrize("name", ["collect", "replay", "asmdiffs", "tpdiff", "metricdiff"])
def test_some_of_upstreams_flags_are_refused_by_name(name, flag):
    for spell in SPELLINGS.values():
        with pytest.raises(click.UsageError, match=f"does not support {spell(flag)}: ."):
            parse(name, [spell(flag)])


@pytest.mark.parametrize("name", [name for name in COMMANDS if "-" in name])
def test_a_name_with_underscores_is_corrected(name):
    with pytest.raises(click.UsageError, match=f"Did you mean {name}"):
        spmi.main([name.replace("-", "_")], "spmi", standalone_mode=False)


@pytest.mark.parametrize("flag", ["--help", "-h"])
@pytest.mark.parametrize("name", ["", "helix", "pgo", "profile", "types", "pgo merge"])
def test_help(name, flag, capsys):
    assert spmi.main([*name.split(), flag], "spmi", standalone_mode=False) == 0
    assert f"Usage: spmi {name}" in capsys.readouterr().out


def test_version(capsys):
    assert spmi.main(["--version"], "spmi", standalone_mode=False) == 0
    assert capsys.readouterr().out.startswith("spmi, version ")


def commands(group):
    context = click.Context(group)
    for command in (group.get_command(context, name) for name in group.list_commands(context)):
        yield from commands(command) if isinstance(command, click.Group) else [command]


def filling_flags(holder, flags, prefix=""):
    """One for each field that it fills, below a command's function or in a record."""
    for name, kind in typing.get_type_hints(holder).items():
        if prefix + name in flags:
            yield prefix + name
        elif typing.get_origin(kind) is Both:
            for side in Both._fields:
                yield from filling_flags(*typing.get_args(kind), flags, f"{side}_")
        elif attrs.has(kind) and name != "cache":
            yield from filling_flags(kind, flags, prefix)


def test_a_flag_fills_one_field():
    """It is bound by its name, so a misspelt one would be lost without a word."""
    for command in commands(spmi):
        flags = {param.name for param in command.params}
        # upstream's -summary_as_json asks for what is always written
        flags -= {"summary_as_json", *(each.name for each in command.sections["Every command"])}
        flags -= {"error_limit"} if command.name == "collect" else set()  # taken, and ignored
        assert sorted(filling_flags(command.function, flags)) == sorted(flags), command.name
