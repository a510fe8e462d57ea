"""Every flag and argument in flags.toml keeps its meaning. A release may add others."""

import contextlib
import tomllib
from pathlib import Path

import click
import pytest

from spmi.cli.main import spmi

PINS = tomllib.loads(Path(__file__).with_name("flags.toml").read_text(encoding="utf-8"))
COMMANDS = sorted({name for group in PINS["group"] for name in group["commands"]})
SPELLINGS = {
    "upstream": lambda flag: "-" + flag.lstrip("-").replace("-", "_"),
    "usual": lambda flag: "--" + flag.lstrip("-").replace("_", "-"),
    "mixed": lambda flag: "--" + flag.lstrip("-").replace("-", "_"),
}

every_command = pytest.mark.parametrize("name", COMMANDS)


def pinned_flags(name):
    groups = [group for group in PINS["group"] if name in group["commands"]]
    return {flag: pin for group in groups for flag, pin in group["flags"].items()}


def find(name):
    """The command, and the context of its parent."""
    command, parent = spmi, None
    for word in name.split():
        parent = click.Context(command, parent, word, **command.context_settings)
        assert word.replace("_", "-") in command.list_commands(parent)
        command = command.get_command(parent, word)
    return command, parent


def parse(name, words):
    command, parent = find(name)
    command.make_context(name, list(words), parent)


def options_of(name):
    options = [each for each in find(name)[0].params if isinstance(each, click.Option)]
    return {flag: option for option in options for flag in option.opts}


def sample(pin):
    """A value that the flag takes. K=V is a path and a text as well as a JIT option."""
    if "choices" in pin:
        return pin["choices"][0]
    return "7" if "type" in pin else "K=V"


def required_words(name):
    """The least that the command takes: its arguments, and each flag with its value."""
    argument = PINS["arguments"].get(name, {})
    words = [["a"]] if argument.get("required") else []
    for flag, pin in pinned_flags(name).items():
        if pin.get("required"):
            words.append([flag, sample(pin)])
    return words


def joined(lists):
    return [word for words in lists for word in words]


def as_texts(value):
    values = value if isinstance(value, tuple) else [value]
    return [f"{each:g}" if isinstance(each, float) else str(each) for each in values]


@pytest.fixture
def received(monkeypatch):
    """What the parser last gave to each flag, and under "arguments" to the arguments."""
    values = {}
    convert = click.Parameter.type_cast_value

    def watch(parameter, context, value):
        converted = convert(parameter, context, value)
        keys = parameter.opts if isinstance(parameter, click.Option) else ["arguments"]
        values.update(dict.fromkeys(keys, as_texts(converted)))
        return converted

    monkeypatch.setattr(click.Parameter, "type_cast_value", watch)
    return values


@every_command
def test_flags_are_declared(name):
    options = options_of(name)
    for flag, pin in pinned_flags(name).items():
        assert flag in options
        option = options[flag]
        assert pin.get("alias", flag) in option.opts
        assert option.is_flag == (pin["takes"] == "nothing"), flag
        assert option.multiple == (pin["takes"] in ("one each time", "several")), flag
        assert option.required == pin.get("required", False), flag
        assert option.nargs == 1, flag


@every_command
def test_choices_and_ranges(name):
    options = options_of(name)
    for flag, pin in pinned_flags(name).items():
        kind = options[flag].type
        for choice in pin.get("choices", ()):
            assert kind(choice) == choice, flag
            assert not pin.get("any_case") or kind(choice.swapcase()) == choice, flag
        refused = ["nonsense"] if "choices" in pin else []
        if "type" in pin:
            limits = (pin.get("min", pin.get("above")), "above" in pin, pin.get("max"), False)
            assert (kind.min, kind.min_open, kind.max, kind.max_open) == limits, flag
            refused = ["nonsense", "nan", "inf"]
        if pin.get("type") == "integer":
            refused.append("7.5")
        if pin.get("type") == "number":
            assert kind("7.5") == 7.5, flag
        for text in refused:
            with pytest.raises(click.BadParameter):
                kind(text)


@every_command
def test_what_is_required_and_the_defaults(name, received):
    required = required_words(name)
    parse(name, joined(required))
    for flag, pin in pinned_flags(name).items():
        if "default" in pin:
            assert received[flag] == as_texts(pin["default"]), flag
        if pin["takes"] == "nothing":
            assert received.get(flag) != ["True"], flag
    for left_out in required:
        with pytest.raises(click.UsageError):
            parse(name, joined(words for words in required if words != left_out))


@every_command
def test_every_spelling_parses(name, received):
    flags = pinned_flags(name)
    flags |= {pin["alias"]: pin for pin in flags.values() if "alias" in pin}
    for style, spell in SPELLINGS.items():
        words, expected = joined(required_words(name)), {}
        for flag, pin in flags.items():
            if pin["takes"] == "nothing":
                words.append(spell(flag))
                expected[flag] = "True"
            elif style == "mixed":
                words.append(f"{spell(flag)}={sample(pin)}")
                expected[flag] = sample(pin)
            else:
                words += [spell(flag), sample(pin)]
                expected[flag] = sample(pin)
        received.clear()
        parse(name, words)
        assert {flag: received[flag][-1] for flag in flags} == expected, style


@every_command
def test_how_many_words_a_flag_takes(name, received):
    """Each flag is given twice, with two words after it each time."""
    counts = {"one": 1, "one each time": 2, "several": 4}
    flags = {flag: pin for flag, pin in pinned_flags(name).items() if pin["takes"] != "nothing"}
    words = joined([flag, sample(pin), sample(pin)] for flag, pin in flags.items())
    with contextlib.suppress(click.UsageError):  # most commands refuse the words left over
        parse(name, words + words)
    for flag, pin in flags.items():
        assert received[flag] == [sample(pin)] * counts[pin["takes"]], flag


@pytest.mark.parametrize(("name", "pin"), PINS["arguments"].items())
def test_arguments(name, pin, received):
    flags = joined(words for words in required_words(name) if words[0].startswith("-"))
    words = ["a", "b", "c"] if pin["takes"] == "several" else ["a"]
    parse(name, [*words, *flags])
    assert received["arguments"] == words
    dashed = [f"-{word}" for word in words]
    parse(name, [*flags, "--", *dashed])
    assert received["arguments"] == dashed


def test_an_argument_string_may_start_with_a_dash(received):
    parse("collect", ["corerun", "-p x app.dll"])
    assert received["arguments"] == ["corerun", "-p x app.dll"]


@pytest.mark.parametrize("words", [["-no_such_flag"], ["-jit_path"], ["-jit_path", "--exact"]])
def test_an_unknown_flag_or_a_missing_value_is_wrong_usage(words):
    with pytest.raises(click.UsageError, match=words[0]):
        parse("replay", words)


@pytest.mark.parametrize("flag", PINS["refused"])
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
