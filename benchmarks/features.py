"""Times each command on a tiny input and a large one. docs/performance.md has the method."""

import argparse
import functools
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs
from measuring import SPMI, compile_bytecode, cost_of, print_row, run

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.mch.collection import CollectionFile
from spmi.ops.workspace import Workspace

Words = Sequence[object]
_OPTION = "JitConstCSE=3"
_PARTITIONS = 4
_LAMBDAS = """using System;
static class Many {{
    static readonly Func<int, int>[] all = {{
{}
    }};
    static void Main() {{ int x = 1; foreach (var f in all) x = f(x); Console.WriteLine(x); }}
}}"""


@attrs.frozen(slots=False)
class Inputs:
    """Each is made when a row first asks for it."""

    folder: Path
    is_large: bool
    pmi_file: Path

    @property
    def pmi(self) -> Words:
        framework = Workspace().engine.runtime().framework
        assemblies = framework if self.is_large else framework / "System.Threading.Channels.dll"
        flags = ["-assemblies", assemblies, "-output_mch_path", self.pmi_file, "--overwrite"]
        return [SPMI, "collect", "-collection_type", "pmi", *flags]

    @functools.cached_property
    def collection(self) -> Path:
        if not self.pmi_file.exists():
            run(*self.pmi)
        return self.pmi_file

    @functools.cached_property
    def store(self) -> Path:
        store = self.new()
        run(SPMI, "upload", "-mch_files", self.collection, "-store", store)
        return store

    def new(self, name: str = "out") -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def partitions(self) -> list[Path]:
        folders = [self.new() for _ in range(_PARTITIONS)]
        for index, folder in enumerate(folders):
            share = ["-partition_count", _PARTITIONS, "-partition_index", index]
            run(*self.asmdiffs(), *share, "-output_dir", folder)
        return [folder / "diff_summary.json" for folder in folders]

    def asmdiffs(self) -> Words:
        return [SPMI, "asmdiffs", "-mch_files", self.collection, "-diff_jit_option", _OPTION]

    def payloads(self) -> Path:
        entry = (
            '[[payload]]\nname = "p{0}"\ncommand = ["dotnet", "Many.dll", "{0}"]\nfiles = ["."]\n'
        )
        file = shutil.copytree(self.lambdas("x + {}", 1), self.new()) / "many.toml"
        file.write_text("".join(map(entry.format, range(5000 if self.is_large else 1))))
        return file

    def lambdas(self, body: str, count: int) -> Path:
        """One method that makes them all, built with its source."""
        folder, sdk = self.new().parent, Workspace().engine.sdk()
        lines = (f"        x => {body.format(number)}," for number in range(count))
        (folder / "Many.cs").write_text(_LAMBDAS.format("\n".join(lines)))
        copy_references(sdk, folder)
        compile_program(sdk, folder, "bin/Many.dll", ["Many.cs", "-debug:embedded", "-embed"])
        return folder / "bin"

    def compare_lambdas(self, diff_body: str, more: int) -> Words:
        count = 12_000 if self.is_large else 3
        sides = ["-base_dir", self.lambdas("x + {}", count)]
        sides += ["-diff_dir", self.lambdas(diff_body, count + more)]
        return [SPMI, "compare", *sides, "-output_dir", self.new(), "--", "dotnet", "Many.dll"]

    def profiles(self, *words: object, suffix: str) -> list[Path]:
        """Those of ten days."""
        file = self.new(f"day{suffix}")
        if self.is_large:
            run(SPMI, *words, "-output", file, "-payload", "compilers")
        else:
            run(
                SPMI,
                *words,
                "-output",
                file,
                "--",
                "dotnet",
                self.lambdas("x + {}", 999) / "Many.dll",
            )
        return [shutil.copy(file, self.new(file.name)) for _ in range(10 if self.is_large else 1)]


class Row(NamedTuple):
    command: Callable[[Inputs], Words]
    limit: str  # the name of what it cannot beat


def _api(call: str) -> Callable[[Inputs], Words]:
    program = f"import spmi, sys; path, out = sys.argv[1:]; spmi.{call}"
    return lambda own: [sys.executable, "-c", program, own.collection, own.new()]


def _on_the_collection(name: str, *flags: object) -> Callable[[Inputs], Words]:
    return lambda own: [SPMI, name, own.collection, *flags]


def _extract(own: Inputs) -> Words:
    return [SPMI, "extract", own.collection, "-method", "*:TryWrite", "-output", own.new("a.mc")]


def _upload(own: Inputs) -> Words:
    return [SPMI, "upload", "-mch_files", own.collection, "-store", own.new()]


def _download(own: Inputs) -> Words:
    runtime = ["-jit_ee_version", CollectionFile.open(own.collection).guid]
    return [SPMI, "download", "-store", own.store, *runtime, "-spmi_location", own.new()]


def _summarize(own: Inputs) -> Words:
    reports = ["-summary_type", "asmdiffs", "-summaries", *own.partitions()]
    return [SPMI, "summarize", *reports, "-output_dir", own.new()]


def _plan(own: Inputs) -> Words:
    work = ["-collection_type", "run", "-payload", own.payloads(), "-partition_count", 30]
    return [SPMI, "plan", *work, "-output_dir", own.new()]


def _pgo_merge(own: Inputs) -> Words:
    days = own.profiles("pgo", "collect", "--exact", suffix=".jit.gz")
    return [SPMI, "pgo", "merge", *days, "-output", own.new("all.jit.gz")]


def _profile_merge(own: Inputs) -> Words:
    days = own.profiles("profile", "record", suffix=".pprof")
    return [SPMI, "profile", "merge", *days, "-output", own.new("all.pprof")]


LIMITS: dict[str, Callable[[Inputs], Words]] = {
    "md5sum": lambda own: ["md5sum", own.collection],
    "replay": lambda own: [SPMI, "replay", "-mch_files", own.collection],
}
ROWS = {
    "pmi": Row(lambda own: own.pmi, "replay"),
    "info": Row(_on_the_collection("info"), "md5sum"),
    "methods": Row(_on_the_collection("methods"), "md5sum"),
    "methods-grep": Row(_on_the_collection("methods", "-grep", "lock"), "replay"),
    "disasm": Row(_on_the_collection("disasm", "-method", "*:TryWrite"), "md5sum"),
    "extract": Row(_extract, "md5sum"),
    "upload": Row(_upload, "md5sum"),
    "download": Row(_download, "md5sum"),
    "summarize": Row(_summarize, "replay"),
    "api-find": Row(_api("open_collection(path).find('*:TryWrite')"), "md5sum"),
    "api-replay": Row(_api("replay(path)"), "replay"),
    "api-asmdiffs": Row(
        _api("asmdiffs(path, diff_jit_options={'JitConstCSE': '3'}, output_dir=out)"), "replay"
    ),
    "plan": Row(_plan, ""),
    "pgo-merge": Row(_pgo_merge, ""),
    "profile-merge": Row(_profile_merge, ""),
    "lambda-added": Row(lambda own: own.compare_lambdas("x + {}", 1), ""),
    "lambdas-edited": Row(lambda own: own.compare_lambdas("x * 3 + {}", 1), ""),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the collections")
    arguments = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory(prefix="spmi-features-") as name:
        kept = (arguments.keep or Path(name)).absolute()
        tiny = Inputs(Path(name), is_large=False, pmi_file=kept / "tiny.mch")
        large = Inputs(Path(name), is_large=True, pmi_file=kept / "large.mch")
        limit_seconds = functools.cache(lambda limit: cost_of(*LIMITS[limit](large))[0].seconds)
        start = min(cost_of(SPMI, "--help")[0].seconds for _ in range(5))
        print_row("", ["Tiny / --help", "Large, seconds", "Peak memory", "Large / limit"])
        for label in arguments.only:
            command, limit = ROWS[label]
            small, big = (cost_of(*command(own))[0] for own in (tiny, large))
            against = f"{big.seconds / limit_seconds(limit):.2f} of {limit}" if limit else ""
            cells = [f"{small.seconds / start:.1f}", f"{big.seconds:.1f}"]
            print_row(label, [*cells, f"{big.peak / 1e6:.0f} MB", against])


if __name__ == "__main__":
    main()
