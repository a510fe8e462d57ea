"""What all commands share: from flags to a request, and from a result or an error to the screen."""

import json
import logging
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from spmi.cli.flags import flag, one_of, read_words
from spmi.cli.superpmi_flags import REFUSED
from spmi.ops.result import Result
from spmi.support.both import Both
from spmi.support.console import bars, for_terminal, log
from spmi.support.errors import SpmiError, UsageError, from_os_error
from spmi.support.locations import Cache
from spmi.support.quotes import without_quotes
from spmi.support.secrets import has_secret, redact

Sections = Mapping[str, Sequence[click.Parameter]]  # by their headings in the help
Shown = tuple[Result, str]  # a result, and its text for a terminal

_LEVELS = one_of("debug", "info", "warning", "error", "critical")
_COMMON = [
    flag("--json", "Print one JSON object."),
    flag("-log_level LEVEL", "What stderr shows.", kind=_LEVELS, default="info"),
    flag("-log_file FILE", "Append a full log here."),
    flag("-spmi_location DIR", "The cache.  [default: $SUPERPMI_CACHE_DIRECTORY, or the user's]"),
    flag("--offline", "Reach only the stores that you name."),
    flag("--no_progress"),
]


class OperationCommand(click.Command):
    """Each parameter of its function is filled from the flags, by its name or by its fields."""

    def __init__(self, name: str, function: Callable[..., Shown], example: str, sections: Sections):
        self.function = function
        self.sections = {**sections, "Every command": _COMMON}
        params = [param for section in self.sections.values() for param in section]
        epilog = f"\b\nExample:\n  spmi {example}"
        super().__init__(name, params=params, help=function.__doc__, epilog=epilog)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, params in self.sections.items():
            if rows := [row for param in params if (row := param.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # the shell wants completions
            return super().parse_args(ctx, args)
        try:
            ctx.obj = read_words(ctx, args, REFUSED)
            return super().parse_args(ctx, ctx.obj.for_click())
        except click.UsageError as error:
            message = redact(error.format_message())
            flags = args[: args.index("--")] if "--" in args else args
            if "--json" in flags or "-json" in flags:
                hint = f"`{ctx.command_path} --help` lists the flags."
                click.echo(json.dumps({"error": message, "hint": hint}))
            raise click.UsageError(for_terminal(message), ctx) from None

    def invoke(self, ctx: click.Context) -> None:
        try:
            result, text = self._run({**ctx.params, "words": ctx.obj})
            failure = result.failure
            output = result.facts() if ctx.params["json"] else text
        except (SpmiError, OSError, UnicodeEncodeError, KeyboardInterrupt) as error:
            failure = _explained(error)
            output = failure.facts if ctx.params["json"] else ""
        if isinstance(output, dict):
            if failure:
                output |= {"error": redact(failure.message), "hint": redact(failure.hint)}
            click.echo(json.dumps(output))
        elif output:
            click.echo(for_terminal(output))
        if failure:
            log.critical("%s", failure)
            ctx.exit(failure.exit_code)

    def _run(self, values: dict[str, Any]) -> Shown:
        bars.disabled = values["no_progress"]
        _start_logging(values["log_level"], None)
        self._refuse_secrets_in_paths(values)
        _start_logging(values["log_level"], values["log_file"])
        values["cache"] = Cache.locate(values["spmi_location"], offline=values["offline"])
        parameters = typing.get_type_hints(self.function)
        del parameters["return"]
        return self.function(**_fill(parameters, values))

    def _refuse_secrets_in_paths(self, values: Mapping[str, Any]) -> None:
        """A path is printed, and may become the name of a file."""
        for param in self.params:
            value = values.get(param.name or "")
            for each in value if isinstance(value, tuple) else [value]:
                if isinstance(each, Path) and has_secret(each.as_posix()) and not each.exists():
                    name = param.opts[0] if isinstance(param, click.Option) else param.metavar
                    raise UsageError(
                        f"{name} takes a path, and got an address with a credential",
                        "Only -store takes a container's URL.",
                    )


def spmi_command(
    name: str, example: str, sections: Sections
) -> Callable[[Callable[..., Shown]], OperationCommand]:
    return lambda function: OperationCommand(name, function, example, sections)


def _fill(types: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A record that no flag gives whole is built from the flags that name its fields."""
    filled = {}
    for name, kind in types.items():
        if name in values:
            filled[name] = values[name]
        elif typing.get_origin(kind) is Both:
            (each,) = typing.get_args(kind)
            filled[name] = Both(*(_record(each, _of_side(side, values)) for side in Both._fields))
        elif attrs.has(kind):
            filled[name] = _record(kind, values)
    return filled


def _record(kind: Any, values: Mapping[str, Any]) -> Any:
    fields = attrs.fields(attrs.resolve_types(kind))
    return kind(**_fill({field.name: field.type for field in fields if field.init}, values))


def _of_side(side: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """-base_runtime fills the base's `runtime`."""
    names = (name for name in values if name.startswith(f"{side}_"))
    return {name.removeprefix(f"{side}_"): values[name] for name in names}


def _explained(error: BaseException) -> SpmiError:
    if isinstance(error, OSError):
        return from_os_error(error)
    if isinstance(error, UnicodeEncodeError):
        problem = f"this locale cannot express {error.object!r}"
        return SpmiError(problem, "Use a UTF-8 locale, or set PYTHONUTF8=1.")
    return error if isinstance(error, SpmiError) else SpmiError("interrupted")


class _SafeFormatter(logging.Formatter):
    """Messages quote what the user typed, and what libraries and workloads said."""

    def format(self, record: logging.LogRecord) -> str:
        return for_terminal(redact(super().format(record)))


class _FileFormatter(_SafeFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_quotes(super().format(record))


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = ""
        if record.levelno >= logging.ERROR:
            label = click.style("error: ", fg="red", bold=True)
        elif record.levelno == logging.WARNING:
            label = click.style("warning: ", fg="yellow", bold=True)
        click.echo(label + self.format(record), err=True)


def _start_logging(level: str, file: Path | None) -> None:
    console = _Console(level.upper())
    console.setFormatter(_SafeFormatter())
    log.handlers = [console]
    log.propagate = False
    log.setLevel(logging.DEBUG if file else console.level)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(_FileFormatter("[%(asctime)s] %(message)s", "%H:%M:%S"))
        log.addHandler(handler)
