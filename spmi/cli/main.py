"""The `spmi` command. A subcommand's module is imported only when it runs, to keep help fast."""

import gc
import importlib
import io
import signal
import sys

import click

from spmi import __version__
from spmi.support.errors import suggest
from spmi.support.secrets import redact

GROUPS = {
    "Record and compare": {
        "compare": "Show what a change does to a program's code, and why.",
        "collect": "Record a workload's JIT compilations into a collection.",
        "asmdiffs": "Show how the code changes between two JITs or sets of options.",
        "tpdiff": "Show how the JIT's own cost changes.",
        "metricdiff": "Show how the metrics that a JIT reports change.",
        "replay": "Compile a collection's methods again, with no runtime.",
    },
    "Look into a collection": {
        "info": "Summarize a collection.",
        "methods": "List a collection's methods.",
        "disasm": "Print the listings of some methods.",
        "extract": "Write some contexts to a small file, to attach to a bug.",
    },
    "Share collections": {
        "upload": "Publish collections to a store.",
        "upload-private": "Publish collections to a private store.",
        "download": "Bring collections from a store into the cache.",
        "list-collections": "List a store's collections.",
        "pin": "Keep versions in a store from being pruned.",
        "prune": "Remove old versions from a store.",
    },
    "Use many machines": {
        "plan": "Write a plan, to spread a collection over machines.",
        "run-partition": "Run one partition of a plan.",
        "merge-mch": "Merge collections and recordings, and salvage damaged ones.",
        "helix": "Collect, replay or diff on Helix and in Azure Pipelines.",
        "summarize": "Join the reports of several runs.",
    },
    "Profile and time a program": {
        "pgo": "Collect, merge and apply PGO data.",
        "profile": "Record, merge and check CPU profiles.",
        "bench": "Time payloads, and compare them with a baseline.",
    },
    "See what spmi has": {
        "types": "List the collection types and their settings.",
        "payloads": "List the bundled payloads.",
        "doctor": "Show what spmi finds on this machine, and what is missing.",
        "cache": "Show or prune the cache.",
    },
}
COMMANDS = [name for group in GROUPS.values() for name in group]
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # with the default, the collector slows the start down
_FOR_WORKERS = ["run-replay"]  # no user types these


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in [*COMMANDS, *_FOR_WORKERS]:
            if ctx.resilient_parsing:
                return None
            hint = suggest(cmd_name, COMMANDS)
            ctx.fail(f"there is no command {redact(cmd_name)!r}. {hint}".strip())
        module = importlib.import_module(f"spmi.cli.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, group in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in group.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["--help", "-h"]})
@click.version_option(__version__, prog_name="spmi")
def spmi() -> None:
    """Record the .NET JIT's compilations, and replay them to see what a JIT change does.

    Flags take superpmi.py's spelling (-collection_type) or the usual one (--collection-type).
    `spmi COMMAND --help` lists them, with an example.
    """


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A pipeline's cancellation and a closed terminal get the same clean-up as Ctrl-C.
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
            if sys.platform == "win32":  # a pipe would get the ANSI code page
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # On Windows, click would turn `-method *` and a workload's own arguments into file names.
    try:
        spmi(prog_name="spmi", windows_expand_args=False)
    finally:
        gc.freeze()  # or the exit would search all objects for garbage, several times
