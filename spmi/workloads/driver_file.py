"""A driver: one C# file that is run against what a project or a solution builds."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import attrs

from spmi.dotnet.builds import ProjectCopy
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.source_copy import mapped_path
from spmi.support.errors import InputError, SpmiError
from spmi.workloads.libraries import built_assemblies
from spmi.workloads.payload import Payload
from spmi.workloads.source import Stage

_DRIVER = "SpmiDriver"
_NAMESPACES = ("", ".Collections.Generic", ".IO", ".Linq", ".Threading", ".Threading.Tasks")


def with_driver(payload: Payload, file: Path, stage: Stage) -> Payload:
    assert payload.project is not None
    projects = stage.builds.projects(payload.project, payload.directory)
    key = (file, payload.project, stage.series)
    output = stage.builds.once(key, lambda: _build(file, projects, stage))
    command = ["dotnet", str(output / f"{_DRIVER}.dll"), *payload.command]
    return attrs.evolve(payload, command=command, project=None, driver_file=None, built=[output])


def _build(file: Path, projects: Sequence[ProjectCopy], stage: Stage) -> Path:
    built = built_assemblies(projects, stage.series)
    folder = stage.builds.new_folder()  # a report reads the assemblies, after the stage has gone
    for output in dict.fromkeys(assembly.parent for assembly in reversed(built.all.values())):
        shutil.copytree(output, folder / "bin", dirs_exist_ok=True)
    _compile(file, list(built.all), folder, stage)
    return folder / "bin"


def _compile(file: Path, references: Sequence[str], folder: Path, stage: Stage) -> None:
    """It has the implicit usings of a new project."""
    sdk = stage.engine.sdk()
    copy_references(sdk, folder)
    (folder / "source").mkdir()
    shutil.copyfile(file, folder / "source" / file.name)
    usings = "".join(f"global using global::System{name};\n" for name in _NAMESPACES)
    (folder / "Usings.cs").write_text(usings, encoding="utf-8")
    flags = [f'-r:"bin/{name}"' for name in references if not (folder / "ref" / name).exists()]
    flags += ["-debug:embedded", "-embed", f"-pathmap:{mapped_path(folder / 'source')}=."]
    try:
        compile_program(
            sdk, folder, f"bin/{_DRIVER}.dll", ["-recurse:source/*", "Usings.cs", *flags]
        )
    except SpmiError as error:
        lines = [line for line in error.message.splitlines()[1:] if "error" in line]
        problem = "\n".join([f"cannot compile {file.name}:", *lines]).replace("source/", "")
        raise InputError(problem, "A driver can use only what is public on both sides.") from None
