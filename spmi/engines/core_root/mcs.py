"""Calls upstream's `mcs`. It exits with 0 after dropping the rest of a file, so all is counted."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from spmi.engines.core_root.layout import CoreRoot
from spmi.engines.core_root.tool_folder import tool_folder
from spmi.mch.collection import CollectionFile
from spmi.mch.header import ContextInfo, Trait
from spmi.support.console import command_line, log
from spmi.support.errors import SpmiError
from spmi.support.platforms import is_guid
from spmi.support.processes import Ending, ToolOutput, run_tool

Kinds = Counter[tuple[str | None, int | None]]

_MAP_ROW = re.compile(r'(\d+),(.*?),"(.*)"(?:,([^,]*),[^,]*)?')  # the name is unquoted, with commas
_FLAG_ROW = re.compile(r"^[0-9a-f]{16}[ ,]+(\d+)[ ,]+[\d.]+%,?(.*)$", re.MULTILINE | re.IGNORECASE)
_TRAITS = {
    "BBINSTR": Trait.INSTRUMENTED | Trait.PGO_ON,
    "BBINSTR_IF_LOOPS": Trait.PGO_ON,
    "HAS_DYNAMIC_PROFILE": Trait.DYNAMIC_PROFILE | Trait.PGO_ON,
    "HAS_STATIC_PROFILE": Trait.STATIC_PROFILE,
    "TIER0": Trait.TIERED,
    "TIER1": Trait.TIERED,
    "IL_STUB": Trait.GENERATED,
}


class Mcs:
    def __init__(self, core_root: CoreRoot) -> None:
        self._core_root = core_root

    def _run(
        self,
        purpose: str,
        arguments: Sequence[str | Path],
        shown: Sequence[str | Path] = (),
        check: bool = False,
    ) -> ToolOutput:
        mcs = self._core_root.tool("mcs")
        return run_tool(
            [mcs, *arguments],
            purpose,
            environment=self._core_root.tool_environment(),
            check=check,
            shown=command_line(mcs, *(shown or arguments)),
        )

    def _read(self, purpose: str, verb: str, collection: CollectionFile) -> ToolOutput:
        with tool_folder(collection) as folder:
            return self._run(purpose, [verb, folder.new_input()], [verb, collection.path])

    def guid(self) -> str | None:
        """Old tools do not say."""
        output = self._run("read the JIT-EE version", ["-printJITEEVersion"])
        guid = output.stdout.strip().lower()
        return guid if is_guid(guid) and output.ending.succeeded else None

    def remove_duplicates(self, collection: CollectionFile, output: Path) -> CollectionFile:
        with tool_folder(collection) as folder:
            words: list[str | Path] = ["-removeDup", "-thin", folder.new_input()]
            shown = [*words, folder.folder / output.name]
            try:
                done = self._run("remove duplicates", [*words, output], shown, check=True)
            except SpmiError:
                folder.keep()
                raise
        counts = re.search(r"Loaded (\d+), Saved (\d+)", done.stdout)
        loaded, saved = map(int, counts.groups()) if counts else (0, 0)
        if loaded != len(collection) or not saved or not output.is_file():
            raise _incomplete("-removeDup read", loaded, len(collection), done)
        result = CollectionFile.open(output)
        if len(result) != saved:
            raise _incomplete("-removeDup wrote", len(result), saved, done)
        return result

    def describe(self, collection: CollectionFile) -> tuple[dict[int, ContextInfo], Ending]:
        """The contexts that it lists before it gives up, and how it ended."""
        done = self._read("list the methods", "-dumpMap", collection)
        if done.stderr:
            log.debug("mcs printed: %s", done.stderr[-1000:])
        whole_lines = done.stdout.rpartition("\n")[0]
        return {info.number: info for info in _map_rows(whole_lines)}, done.ending

    def kinds(self, collection: CollectionFile) -> Kinds | None:
        """How many contexts there are of each tier and traits. Old tools do not say."""
        done = self._read("read the JIT flags", "-jitflags", collection)
        if not done.ending.succeeded and "-jitflags" in done.stderr:
            return None
        rows = [
            (_classify(set(flags.split())), int(n)) for n, flags in _FLAG_ROW.findall(done.stdout)
        ]
        # Not every version marks each Tier0 context, so one sign of PGO counts for them all.
        pgo = Trait.PGO_ON if any(traits & Trait.PGO_ON for (_, traits), _ in rows) else 0
        kinds: Kinds = Counter()
        for (tier, traits), number in rows:
            kinds[tier, traits | (pgo if tier == "Tier0" else 0)] += number
        if kinds.total() != len(collection) or not done.ending.succeeded:
            raise _incomplete("-jitflags counted", kinds.total(), len(collection), done)
        return kinds


def _map_rows(text: str) -> Iterator[ContextInfo]:
    for row in filter(None, map(_MAP_ROW.fullmatch, text.splitlines())):
        number, name, signature, flags = row.groups()
        tier, traits = (None, None) if flags is None else _classify(set(flags.split()))
        name += "".join(signature.partition("(")[1:])
        method = f"{name} {signature}".encode()
        yield ContextInfo(int(number), name, tier=tier, traits=traits, method=method)


def _classify(flags: Set[str]) -> tuple[str, int]:
    traits = 0
    for flag in flags:
        traits |= _TRAITS.get(flag, 0)
    prefix = "Instrumented" if "BBINSTR" in flags else ""
    for flag, tier in (
        ("OSR", "OSR"),
        ("TIER0", f"{prefix}Tier0"),
        ("MIN_OPT", "MinOpts"),
        ("DEBUG_CODE", "MinOpts"),
        ("TIER1", f"{prefix}Tier1"),
    ):
        if flag in flags:
            return tier, traits
    return "FullOpts", traits


def _incomplete(what: str, found: int, expected: int, done: ToolOutput) -> SpmiError:
    return SpmiError(
        f"mcs {what} {found:,} of {expected:,} contexts\n{done.stderr[-1000:]}".strip(),
        "Use the mcs of the build that recorded them.",
    )
