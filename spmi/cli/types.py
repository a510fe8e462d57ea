from __future__ import annotations

import attrs

from spmi.cli.base import Result, spmi_command
from spmi.collect.types import load_type, type_files
from spmi.dotnet.settings import variables


@spmi_command("types")
def command() -> Result:
    """List the collection types and their settings.

    A type is one TOML file. Pass yours to -collection_type, or put its folder in SPMI_TYPE_PATH.
    """
    kinds = {path: load_type(path) for path in type_files().values()}
    lines = []
    for kind in kinds.values():
        lines.append(f"{kind.name}: {kind.description}" if kind.description else kind.name)
        lines += [f"    {name}={value}" for name, value in variables(kind.settings).items()]
    facts = [{**attrs.asdict(kind), "file": str(path)} for path, kind in kinds.items()]
    return Result({"types": facts}, "\n".join(lines))
