"""Compiles C# with the SDK's compiler alone, so that neither MSBuild nor NuGet is needed."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from spmi.dotnet.installation import FRAMEWORK, Sdk
from spmi.support.processes import run_tool

_FLAGS = ["-nologo", "-noconfig", "-optimize+", "-unsafe", "-nullable:enable", "-deterministic"]


def copy_references(sdk: Sdk, folder: Path) -> None:
    """Give `folder` the reference assemblies, and references.rsp, which names them.

    The compilers split paths at commas and semicolons, and read quotes. Names relative to the
    folder avoid all that.
    """
    shutil.copytree(sdk.references, folder / "ref", ignore=shutil.ignore_patterns("*.xml"))
    lines = [f"-r:ref/{path.name}\n" for path in sorted(sdk.references.glob("*.dll"))]
    (folder / "references.rsp").write_text("".join(lines), encoding="utf-8")


def compile_program(sdk: Sdk, folder: Path, output: str, sources: Sequence[str]) -> None:
    """`output` and `sources` are relative to `folder`, which `copy_references` has prepared."""
    sdk = sdk.runnable()
    (folder / output).parent.mkdir(exist_ok=True)
    # Written last, it could seem to have changed during a run that follows at once.
    write_runtime_config((folder / output).with_suffix(".runtimeconfig.json"), sdk.runtime.series)
    flags = [*_FLAGS, "@references.rsp", f"-out:{output}"]
    flags.append(f"-define:NET{sdk.runtime.series.replace('.', '_')}")  # as MSBuild does
    run_tool(
        [sdk.runtime.host, "exec", sdk.csc, *flags, *sources],
        f"compile {sources[0]}",
        environment=sdk.runtime.tool_environment(),
        directory=folder,
    )


def write_runtime_config(path: Path, series: str, name: str = FRAMEWORK) -> None:
    """Lets a program run on any runtime from the first release of `series` on."""
    framework = {"name": name, "version": f"{series}.0"}
    options = {"tfm": f"net{series}", "framework": framework, "rollForward": "Major"}
    path.write_text(json.dumps({"runtimeOptions": options}, indent=2), encoding="utf-8")
