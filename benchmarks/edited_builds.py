"""Builds the program in edited/ with its edits, and runs it with and without spmi."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
from comparing import Result, compare
from judging import Truth
from measuring import run
from real_code import PRINTING, changed_methods, depends_on_timing, method_name, parse
from seeded import DATA_FILE, FOLDER, Case, case_name, planted, read_sources, with_new_names

from spmi.dotnet.csharp import compile_program, copy_references, write_runtime_config
from spmi.dotnet.installation import QUIET, Sdk
from spmi.dotnet.settings import variables, without_strays

SETTINGS = {
    "run": {"TieredCompilation": "0"},
    "run_pgo": {"TieredCompilation": "1", "TieredPGO": "1"},
}
# How often each side really runs. The base's runs serve all cases, so it can afford more.
BASE_RUNS = {"run": 2, "run_pgo": 6}
DIFF_RUNS = 2
CONFIRMING_RUNS = 6
BASE: Case = ()
# With a PDB, even a comment makes another assembly.
COMPILING = ["-nologo", "-optimize+", "-unsafe", "-deterministic", "-debug:portable", "-warn:0"]
# Reading all reference assemblies would take most of a compilation's time.
REFERENCES = "Collections ComponentModel.Primitives Console Memory Runtime Threading.Thread"
COMPILING += [f"-r:ref/System.{name}.dll" for name in REFERENCES.split()]


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    return {**without_strays(os.environ)[0], **QUIET, **variables(settings)}


def without_data(case: Case) -> Case:
    return tuple(edit for edit in case if not edit.is_data)


def without_order(case: Case) -> Case:
    """What differs only through the order of initialization is noise, and no part of the truth."""
    return tuple(edit for edit in case if not edit.order_only)


@attrs.frozen
class Builds:
    """A folder with the base, and a subfolder for each case."""

    sdk: Sdk
    root: Path

    def folder(self, case: Case) -> Path:
        name = case_name(case)
        if len(case) > 2:
            name = f"{case[0].name}+{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        return self.root / name

    def build(self, cases: Sequence[Case]) -> None:
        """Also the base, and the parts of a case that its truth needs."""
        copy_references(self.sdk, self.root)
        shutil.copy(FOLDER / "Compile.cs", self.root)
        compile_program(self.sdk, self.root, "compile/Compile.dll", ["Compile.cs"])
        parts = [*map(without_data, cases), *map(without_order, cases)]
        builds = dict.fromkeys([BASE, *cases, *parts])
        responses = [name for case in builds for name in self._write_sources(case)]
        command = [self.sdk.runtime.host, "compile/Compile.dll", self.sdk.csc, *responses]
        run(*command, env=environment({"TieredPGO": "0"}), cwd=self.root)

    def _write_sources(self, case: Case) -> list[str]:
        """Returns the response files that compile them."""
        folder = self.folder(case)
        (folder / "bin").mkdir(parents=True)
        write_runtime_config(folder / "bin/app.runtimeconfig.json", self.sdk.runtime.series)
        for name, text in planted(read_sources(), case).items():
            place = folder / "bin" if name == DATA_FILE else folder
            (place / name).write_text(text, encoding="utf-8")

        here = folder.name
        outputs = {
            "library": ["-target:library", f"{here}/Library.cs"],
            "app": [f"-r:{here}/bin/library.dll", f"{here}/Program.cs"],
        }
        for name, inputs in outputs.items():
            flags = [*COMPILING, f'-pathmap:"{folder}=/src"', f"-out:{here}/bin/{name}.dll"]
            (folder / f"{name}.rsp").write_text("\n".join([*flags, *inputs]), encoding="utf-8")
        return [f"{here}/{name}.rsp" for name in outputs]

    def real_run(self, case: Case, kind: str) -> str:
        """What the JIT prints. Cases that run at once share the base, so each run has its file."""
        folder = self.folder(case)
        output = folder / f"{kind}.{uuid.uuid4().hex[:8]}.asm"
        settings = {**SETTINGS[kind], **PRINTING, "JitStdOutFile": str(output)}
        run(self.sdk.runtime.host, "app.dll", env=environment(settings), cwd=folder / "bin")
        return output.read_text(encoding="utf-8")

    def base_runs(self, kind: str) -> list[str]:
        return [self.real_run(BASE, kind) for _ in range(BASE_RUNS[kind])]

    def truth(self, case: Case, kind: str, base: Sequence[str]) -> Truth:
        """`base` is what the base's real runs printed."""
        code, ordered = without_data(case), without_order(case)
        by_edit = self._changed(code, kind, base) if code else set()
        by_data = self._changed(ordered, kind, base) if ordered != code else set()
        return Truth(by_edit | by_data, bool(by_edit))

    def _changed(self, case: Case, kind: str, base: Sequence[str]) -> set[str]:
        base_runs = [parse(with_new_names(case, printed)) for printed in base]
        diff_runs = [parse(self.real_run(case, kind)) for _ in range(DIFF_RUNS)]
        changed = changed_methods(base_runs, diff_runs)
        # A busy moment can shift a profile. Where a verdict would rest on such code alone, the
        # sides run again by turns, so that the load falls on both.
        for _ in range(CONFIRMING_RUNS):
            if changed and all(map(depends_on_timing, changed)):
                base_runs.append(parse(with_new_names(case, self.real_run(BASE, kind))))
                diff_runs.append(parse(self.real_run(case, kind)))
                changed = changed_methods(base_runs, diff_runs)
        return set(map(method_name, changed)).union(*(edit.unseen for edit in case))

    def compare(self, case: Case, kind: str) -> Result:
        base, diff = self.folder(BASE), self.folder(case)
        return compare(base / "bin", diff / "bin", kind, diff / kind, ["--", "dotnet", "app.dll"])
