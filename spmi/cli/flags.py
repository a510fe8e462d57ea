"""Declares flags, and reads them in superpmi.py's spelling as well as in the usual one."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from spmi.support.errors import suggest


class Number(click.FloatRange):
    """click's own range lets "nan" through, which would then pass every limit."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


PATH = click.Path(path_type=Path)
_KINDS: dict[str, Any] = {
    **dict.fromkeys(("FILE", "DIR", "PATH", "MCH", "PLAN", "ZIP"), PATH),
    "SECONDS": Number(0, min_open=True),
    "PERCENT": Number(0, 100),
    "N": click.IntRange(min=1),
    "I": click.IntRange(min=0),
}


class TakesSeveral(click.Option):
    """It takes all the words up to the next flag, like `-mch_files A B`."""


def flag(
    usage: str,
    text: str | None = None,
    *,
    name: str | None = None,
    kind: Any = None,
    default: object = None,
    required: bool = False,
    repeatable: bool = False,
) -> click.Parameter:
    """`usage` is as the help shows it: "--overwrite", "-keep N" or "-filter -f NAME...".

    The placeholder gives the kind of value, unless `kind` does. A flag with no `text` is hidden.
    Its value goes to the request's field of the flag's name, or of `name`.
    """
    spellings = [word for word in usage.split() if word.startswith("-")]
    declarations = [*spellings, name or spellings[0].lstrip("-")]
    placeholder = usage.split()[-1]
    if placeholder in spellings:
        return click.Option(declarations, is_flag=True, help=text, hidden=text is None)
    takes_several = placeholder.endswith("...")
    option_class = TakesSeveral if takes_several else click.Option
    option = option_class(
        declarations,
        type=kind or _KINDS.get(placeholder.removesuffix("...")),
        metavar=placeholder,
        help=text,
        hidden=text is None,
        required=required,
        multiple=repeatable or takes_several,
        show_default=bool(default),
    )
    if default is not None:
        option.default = default
    return option


def argument(name: str, usage: str, kind: Any = None) -> click.Parameter:
    """`usage` is like "FILE", "PATH..." or, if it may be left out, "[PATH]..."."""
    nargs = -1 if "..." in usage else 1
    is_required = not usage.startswith("[")
    return click.Argument([name], type=kind, metavar=usage, nargs=nargs, required=is_required)


def one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


class Words(NamedTuple):
    """A command line, with each flag as it is declared and once for each value."""

    options: list[list[str]]
    before_dashes: list[str]  # the other words
    after_dashes: list[str] | None  # None where there is no --

    def others(self) -> list[str]:
        if self.after_dashes is None:
            return self.before_dashes
        return [*self.before_dashes, "--", *self.after_dashes]

    def for_click(self) -> list[str]:
        flags = [word for option in self.options for word in option]
        return [*flags, "--", *self.before_dashes, *(self.after_dashes or [])]


def read_words(ctx: click.Context, words: Sequence[str], refused: Mapping[str, str]) -> Words:
    """`refused` says what to do instead of some flags that are not taken."""
    options = {
        _spelling(declared): (declared, param)
        for param in ctx.command.get_params(ctx)
        if isinstance(param, click.Option)
        for declared in param.opts
    }
    rest = list(words)
    read = Words([], [], None)
    while rest:
        word = rest.pop(0)
        given, equals, value = word.partition("=")
        if word == "--":
            return read._replace(after_dashes=rest)
        # As with argparse, a word with a space is an argument string even if it starts with a dash.
        if not word.startswith("-") or word == "-" or " " in given:
            read.before_dashes.append(word)
            continue
        if instead := refused.get(_spelling(given)):
            ctx.fail(f"spmi does not support {given}: {instead}")
        if _spelling(given) not in options:
            hint = suggest(given, [declared for declared, _ in options.values()])
            ctx.fail(f"spmi {ctx.command.name} has no option {given}. {hint}".strip())
        declared, option = options[_spelling(given)]
        if option.is_flag:
            read.options.append([declared + equals + value])
            continue
        if not equals and not rest:
            ctx.fail(f"{declared} requires an argument")
        if not equals and rest[0].startswith("-") and _spelling(rest[0]) in options:
            ctx.fail(f"{declared} requires an argument, and {rest[0]} is another flag")
        read.options.append([declared, value if equals else rest.pop(0)])
        while isinstance(option, TakesSeveral) and rest and not rest[0].startswith("-"):
            read.options.append([declared, rest.pop(0)])
    return read


def _spelling(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")
