from collections.abc import Iterator
from pathlib import Path

from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.cli.flags import PATH, argument
from spmi.mch.header import Trait
from spmi.ops.info import Info, InfoRequest, info
from spmi.ops.workspace import Workspace
from spmi.support.console import count, printable, size, some

_ASSEMBLIES_SHOWN = 10


@spmi_command(
    "info", "info app.mch", {"Engine": [argument("file", "FILE", PATH), *options.CORE_ROOT]}
)
def command(workspace: Workspace, request: InfoRequest) -> Shown:
    """Check every context of the collection FILE, and summarize them."""
    result = info(workspace, request)
    lines = [f"{label:<16}{printable(text)}" for label, text in _rows(request.file, result)]
    return result, "\n".join(lines)


def _rows(file: Path, result: Info) -> Iterator[tuple[str, str]]:
    census = result.census
    yield "Collection", f"{file} ({size(result.size)})"
    yield "Engine", result.engine
    yield "JIT-EE version", result.jit_ee_version or "unknown"
    if manifest := result.manifest:
        yield "Type", manifest.collection_type.name if manifest.collection_type else "unknown"
        yield "Runtime", manifest.runtime or "unknown"
        yield "Payloads", some(payload.name for payload in manifest.payloads) or "unknown"
        if manifest.heat:
            yield "Heat", "sampled in part" if manifest.heat.gaps else "sampled"
        if manifest.part:
            yield "Part", manifest.part.describe()
        if manifest.partial:
            yield "Partial", f"nothing from {some(manifest.missing) or 'some damaged bytes'}"
    yield "Contexts", f"{census.contexts:,}"
    for tier, number in (census.tiers or {}).items():
        profiled = census.count(tier, having=Trait.DYNAMIC_PROFILE)
        yield "", f"{number:>9,} {tier}" + (f", {profiled:,} with profile data" if profiled else "")
    assemblies = list((result.assemblies or {}).items())
    if assemblies:
        yield "Assemblies", f"{len(assemblies):,}"
    for name, number in assemblies[:_ASSEMBLIES_SHOWN]:
        yield "", f"{number:>9,} {name}"
    if others := assemblies[_ASSEMBLIES_SHOWN:]:
        yield "", f"{sum(number for _, number in others):>9,} in others, which --json lists"
    yield "Methods", "unknown" if census.methods is None else f"{census.methods:,}"
    options = [
        f"{name}={value}" + (f" (in {number:,} contexts)" if number < census.contexts else "")
        for (name, value), number in sorted(census.options.items())
    ]
    yield "JIT options", ", ".join(options) or "none"
    if result.shadowed:
        yield "Shadow", _shadow(result)
    if result.wide:
        yield "Wide", count(result.wide, "context")


def _shadow(result: Info) -> str:
    if result.shadow is None:
        return f"unknown, in {count(result.shadowed, 'context')}"
    options = [f"{name}={value}" for name, value in result.shadow.options.items()]
    jit = f"{result.shadow.path} (sha256 {result.shadow.sha256[:12]})"
    return f"{jit} with {', '.join(options)}" if options else jit
