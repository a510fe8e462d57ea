"""Which of a store's collections a command means."""

import fnmatch
import re
from collections.abc import Sequence

from spmi.mch.framing import EngineName
from spmi.store.catalog import History, Published, guids, histories
from spmi.store.interface import Store
from spmi.support.console import some
from spmi.support.errors import InputError, suggest
from spmi.support.platforms import Target


def matching(names: Sequence[str], text: str, *, is_exact: bool = False) -> list[str]:
    """`text` is a glob, or part of a name, as for superpmi.py. Letter case never matters.

    With `is_exact`, a whole name or type selects just that, and so `run_pgo` does not bring
    `run_pgo_optrepeat` along.
    """
    wanted = text.casefold().removesuffix(".mch")

    def exact(name: str) -> bool:
        # <name>.<type>.<os>.<arch>.<config>, where the name may have dots of its own
        parts = name.casefold().split(".")
        front = parts[:-3] if len(parts) >= 5 else parts[:2]
        return wanted in (".".join(parts), ".".join(front), ".".join(front[:-1]), front[-1])

    def loose(name: str) -> bool:
        if set(wanted) & set("*?"):
            return fnmatch.fnmatchcase(name.casefold(), wanted.replace("[", "[[]"))
        return text.casefold() in f"{name}.mch".casefold()

    chosen = list(filter(exact, names if is_exact else ())) or list(filter(loose, names))
    if not chosen:
        parts = {part for name in names for part in (name, *name.split(".")[:2])}
        raise InputError(
            f"no collection matches {text!r}",
            f"{suggest(text, parts)}The names are: {some(names, 20)}",
        )
    return chosen


def histories_for(
    stores: Sequence[Store], target: Target, engine: EngineName | None = None
) -> list[History]:
    """Of two stores that have one name, the later one counts."""
    platforms = []
    found = {}
    for store in stores:
        for history in histories(store, target.guid):
            if history.versions or ".mch" in history.upstream:
                platforms.append(f"{history.target.platform} ({history.engine} engine)")
                if history.target == target and engine in (None, history.engine):
                    found[history.engine, history.name] = history
    if found:
        return list(found.values())
    where = " or ".join(store.location for store in stores)
    problem = f"{where} has no collection for the JIT-EE version {target.guid} on {target.platform}"
    if platforms:
        raise InputError(problem, f"For that version it has {', '.join(dict.fromkeys(platforms))}.")
    if known := sorted({guid for store in stores for guid in guids(store)} - {target.guid}):
        raise InputError(problem, "\n  ".join(["It has these versions (-jit_ee_version):", *known]))
    raise InputError(problem, "It is empty. Upload to it, or name another with -store.")


def split_version(text: str) -> tuple[str, int | None]:
    """A filter may end in @N to mean that version, and not the current one."""
    match = re.fullmatch(r"(.+)@([0-9]{1,18})", text)
    return (match[1], int(match[2])) if match else (text, None)


def choose(
    found: Sequence[History], filters: Sequence[str], *, is_exact: bool = False
) -> list[tuple[History, int | None]]:
    chosen: dict[tuple[str, str, int | None], tuple[History, int | None]] = {}
    for text, number in map(split_version, filters or ["*"]):
        all_names = [history.name for history in found]
        names = matching(all_names, text, is_exact=is_exact or number is not None)
        for history in found:
            if history.name not in names:
                continue
            if number is not None and number not in history.versions:
                hint = f"Its versions: {', '.join(map(str, history.versions)) or 'none'}."
                if len(names) > 1:
                    hint += f" {text} also matches others, so give more of the name that you mean."
                raise InputError(f"{history.name} has no version {number}", hint)
            chosen[history.engine, history.name, number] = history, number
    return list(chosen.values())


def resolve(found: Sequence[History], filters: Sequence[str]) -> list[Published]:
    versions = []
    for history, number in choose(found, filters):
        versions.append(history.current() if number is None else history.version(number))
    return list(filter(None, versions))
