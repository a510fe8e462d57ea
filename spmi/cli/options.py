"""Flags that several commands take."""

from collections.abc import Sequence

import click

from spmi.cli import superpmi_flags
from spmi.cli.flags import PATH, argument, flag, one_of
from spmi.engines.options import parse_options
from spmi.engines.replay_types import DEFAULT_TIMEOUT
from spmi.engines.request import MAX_WORKERS
from spmi.mch.header import TIERS
from spmi.support.defaults import (
    DEFAULT_MAX_DROPPED_PERCENT,
    DEFAULT_SAMPLER,
    DEFAULT_TOP,
    DEFAULT_WORKER_WAIT,
    PAYLOAD_TIMEOUT,
)
from spmi.support.errors import UsageError
from spmi.workloads.service import split_load


def jit_option(spelling: str, name: str, text: str) -> click.Parameter:
    def parse(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, str]:
        try:
            return parse_options(values)
        except UsageError as error:
            raise click.BadParameter(f"{error.message}. {error.hint}") from None

    option = flag(f"{spelling} K=V", f"{text} Repeatable.", name=name, repeatable=True)
    option.callback = parse
    return option


def _load() -> click.Parameter:
    def split(_: click.Context, __: click.Parameter, text: str | None) -> list[str]:
        try:
            return [] if text is None else split_load(text)
        except UsageError as error:
            raise click.BadParameter(f"{error.message}. {error.hint}") from None

    option = flag("-load COMMAND", "Then run this, unrecorded, and stop the server after it.")
    option.callback = split
    return option


OVERWRITE = flag("--overwrite", "Replace files that are in the way.")
OUTPUT_MCH = flag("-output_mch_path FILE", "The collection to write.", name="output")
LOG_DIR = flag("-log_dir DIR", "Put payloads' logs and dropped contexts here.")
METHODS = [
    flag("-method GLOB", "Only these, such as '*List*:Add'.", name="methods", repeatable=True),
    flag("-tier TIER...", "Only these tiers, such as Tier1.", name="tiers", kind=one_of(*TIERS)),
    flag("-assembly GLOB...", "Only these assemblies.", name="assembly_globs"),
]
GREP = flag("-grep REGEX", "Only those whose listing matches.")
PROFILE = flag("-profile FILE", "Rank by this CPU profile of another tool, matched by name.")
SAMPLER = flag(
    "-sampler builtin|eventpipe|perf",
    "Who takes the samples.",
    kind=one_of("builtin", "eventpipe", "perf"),
    default=DEFAULT_SAMPLER,
)

RUNTIME = [
    flag("-runtime VERSION", "A .NET version, fetched if it is missing."),
    flag("-dotnet DIR", "The folder that holds `dotnet`."),
]
CORE_ROOT = [flag("-core_root DIR", "Use a dotnet/runtime build's tools."), *superpmi_flags.BUILD]
ENGINE = [*RUNTIME, *CORE_ROOT]
WORKERS = [
    flag(
        "--parallelism N",
        "Use so many processes.  [default: one a core]",
        kind=click.IntRange(1, MAX_WORKERS),
    ),
    flag("--sequential", "Use one process."),
]

STORE = [
    flag("-store STORE", "A folder, a container's URL, or az://CONTAINER.  [default: $SPMI_STORE]"),
    flag("-private_store DIR", "A further store.", repeatable=True),
    flag("-jit_ee_version GUID", "[default: that of the engine in use]"),
]
FILTER = flag("-filter -f NAME...", "By name, type or glob. NAME@N is version N.", name="filters")
DOWNLOAD = [FILTER, flag("--force_download", "Ignore the cache.")]
FROM_A_STORE = {
    "Store": STORE,
    "Engine": [flag("-runtime VERSION", "The collections of this .NET version."), *CORE_ROOT],
}
UPLOAD = [
    flag("-mch_files PATH...", "Files or folders.", required=True),
    flag("--allow_partial", "Publish even one beyond its -max_failed_percent."),
    flag("--allow_shrink", "Publish even one under half of what it replaces."),
    flag("--force", "Allow both, and publish even if the store has these bytes."),
]

COMMAND = argument("command", "[-- COMMAND ARG...]")
EXPECT_EXIT = flag(
    "-expect_exit N",
    "An exit code that means success, in place of 0. Repeatable.",
    name="exit_codes",
    kind=click.IntRange(min=0),
    repeatable=True,
)
PROJECT = flag("-project PATH", "Build this project, and run it with the words after --.")
SERVER = [
    flag("-ready ADDRESS", "A server is up when this http:// or tcp:// address answers."),
    _load(),
    flag("-duration SECONDS", "Ask it to stop after so long, repeating -load until then."),
]
DISABLE_R2R = flag("--disable_r2r", "Ignore precompiled code, so that the JIT sees it all.")
WORKLOAD = [
    flag("-payload NAME...", "Bundled sets or payload files.  [default: samples]", name="payloads"),
    PROJECT,
    COMMAND,
    EXPECT_EXIT,
    DISABLE_R2R,
]
WHAT_TO_RECORD = [
    flag("-collection_type TYPE", "One that `spmi types` lists, or a .toml file."),
    *WORKLOAD,
    flag("--heat", "Keep samples of the run too, so that diffs put the hottest first."),
    *superpmi_flags.TYPES,
]
ASSEMBLIES = [
    flag("-assemblies PATH...", "What the types pmi and crossgen2 compile.", name="paths"),
    flag("-exclude TEXT...", "Skip paths that contain this."),
    flag("-pmi_path DIR...", "Look for their dependencies here.", name="probe"),
]
RECORDING = {
    "Servers": SERVER,
    "Benchmarks": [
        flag("-benchmark_project PATH", "A BenchmarkDotNet project, its folder or its .dll."),
        flag("-performance_directory DIR", "A dotnet/performance checkout."),
        flag("-benchmark_filter GLOB...", "Only these of their benchmarks."),
    ],
    "Whole assemblies": [
        *ASSEMBLIES,
        *superpmi_flags.DRIVERS,
    ],
    "Runtime and JIT": [
        *ENGINE,
        flag("-jit_path FILE", "Record with this JIT."),
        jit_option("-jitoption", "jit_options", "Record with this setting too."),
    ],
    "Recording for a change": [
        jit_option(
            "-shadow_jit_option",
            "shadow_jit_options",
            "Also record what a JIT with this option asks.",
        ),
        flag("-shadow_jit_path FILE", "Also record what this JIT asks."),
        flag("--wide", "Record for inlining changes that are not known yet."),
    ],
    "Failures": [
        flag("-timeout SECONDS", f"The time limit of a payload.  [default: {PAYLOAD_TIMEOUT:g}]"),
        flag("--allow_partial", "Keep what the good payloads recorded."),
        flag("-max_failed_percent PERCENT", "The same, up to so many failed payloads."),
        flag(
            "-max_dropped_percent PERCENT",
            "Allow so many contexts that do not replay.",
            default=DEFAULT_MAX_DROPPED_PERCENT,
        ),
    ],
}
COLLECTION_NAME = flag("-collection_name NAME", "The start of the default file name.")
PARTITIONS = [
    flag("-partition_count N", "Divide the work into so many partitions."),
    flag("-durations MCH...", "Balance them by these collections' durations."),
    *WORKERS,
]

EXECUTOR = [
    flag("-executor ADDRESS", "Run on the Dask scheduler at this address.", default="local"),
    flag(
        "-worker_wait SECONDS", "How long to wait for a Dask worker.", default=DEFAULT_WORKER_WAIT
    ),
]
SPREADING = {
    "On many machines": [
        *EXECUTOR,
        flag("-partition_count N", "Divide the contexts into so many partitions."),
        flag("-partition_index I", "Run only this one, from 0. `spmi summarize` joins them."),
    ]
}

COLLECTIONS = argument("files", "[COLLECTION]...", PATH)
CONTEXTS = [
    flag("-mch_files PATH...", "Collections, or folders of them.  [default: the store's]"),
    *METHODS,
    flag("-compile -c LIST", "Only these contexts: 5,10-99 or FILE.mcl.", name="contexts"),
]
EXACT = flag("--exact", "Count a miss rather than borrow an answer.")
REPLAYING = {
    "Running": [
        *WORKERS,
        flag("-timeout SECONDS", "The time limit of one context.", default=DEFAULT_TIMEOUT),
        EXACT,
        flag("-error_limit N"),
    ],
    "Runtime": ENGINE,
    "Collections from a store": [*STORE, *DOWNLOAD],
}
ONE_JIT = [
    flag("-jit_path FILE", "The JIT.  [default: the runtime's]"),
    jit_option("-jitoption", "jit_options", "Beats the recorded value; K= gives the default."),
]
SIDES = [
    jit_option("-diff_jit_option", "diff_jit_options", "An option of the changed side."),
    jit_option("-base_jit_option", "base_jit_options", "An option of the side to compare with."),
    flag("-diff_jit_path FILE", "The changed JIT.  [default: the runtime's]"),
    flag("-base_jit_path FILE", "The JIT to compare with.  [default: the runtime's]"),
    flag("-diff_runtime VERSION", "Instead, that .NET's JIT, fetched if need be."),
    flag("-base_runtime VERSION", "The same for the base."),
]
TWO_JITS = [
    *SIDES,
    jit_option("-jitoption", "jit_options", "An option of both."),
    *superpmi_flags.BASELINE,
]
FAIL_ON_DIFFS = flag("--fail_on_diffs", "Exit with 1 unless the outcome is `same`.")
TOP = flag(
    "-top N", "Diffs to list for each collection.", kind=click.IntRange(min=0), default=DEFAULT_TOP
)
MAX_MISSED = flag("-max_missed_percent PERCENT", "Fail above this miss rate.")
DETAILS = flag("-details PATH", "Write a CSV row for each context, to this file or folder.")
REPORT = [
    flag("-output_dir DIR", "Write the reports here.  [default: a new folder in the cache]"),
    OVERWRITE,
    MAX_MISSED,
    *superpmi_flags.ALWAYS_SO,
]

UNRECORDED_WORKLOAD = [
    flag("-payload NAME...", "Bundled sets or payload files.", name="payloads"),
    PROJECT,
    COMMAND,
    EXPECT_EXIT,
    jit_option("-jitoption", "jit_options", "Run with this DOTNET_ setting."),
    DISABLE_R2R,
    flag("-timeout SECONDS", "The time limit of a run."),
    *RUNTIME,
]
