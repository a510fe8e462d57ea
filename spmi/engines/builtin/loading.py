"""The variables that bring the loader into a workload's processes. native/loader/ has its code."""

import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from spmi.engines.builtin import other_users
from spmi.engines.builtin.binaries import FOLDER, NAMES, preloadable_folder

_ANY_CLASS = "{5b0a7f52-3c1e-4f7b-9a55-73706d690001}"  # the loader never looks at it
_PROFILER_LISTS = ("CORECLR_NOTIFICATION_PROFILERS_64", "CORECLR_NOTIFICATION_PROFILERS")


def with_loader(environment: Mapping[str, str], directory: Path) -> dict[str, str]:
    """`directory` is one that lasts as long as the processes."""
    if sys.platform == "win32":
        return _as_a_profiler(environment, directory)
    return {**environment, **_preloaded(environment)}


def _preloaded(environment: Mapping[str, str]) -> dict[str, str]:
    loader = other_users.readable_by_all(preloadable_folder() / NAMES.loader)
    # A program that is built with AddressSanitizer otherwise refuses to start behind a preload.
    sanitizer = ["verify_asan_link_order=0", environment.get("ASAN_OPTIONS")]
    return {
        "LD_PRELOAD": ":".join(filter(None, [str(loader), environment.get("LD_PRELOAD")])),
        "ASAN_OPTIONS": ":".join(filter(None, sanitizer)),
    }


def _as_a_profiler(environment: Mapping[str, str], directory: Path) -> dict[str, str]:
    """It joins the list of further profilers, so a workload keeps its own."""
    loader = FOLDER / NAMES.loader
    if re.search("[;=]", str(loader)):  # these divide that list
        loader = Path(shutil.copy(loader, directory))
    settings = {name.upper(): value for name, value in environment.items()}
    theirs = ""
    if settings.get("CORECLR_ENABLE_NOTIFICATION_PROFILERS") == "1":
        theirs = next(filter(None, map(settings.get, _PROFILER_LISTS)), "")
    settings["CORECLR_ENABLE_NOTIFICATION_PROFILERS"] = "1"
    settings |= dict.fromkeys(_PROFILER_LISTS, f"{loader}={_ANY_CLASS};{theirs}")

    # Profilers are a part of diagnostics. The other parts stay off where the workload has them off.
    if "0" in (settings.get(f"{prefix}_ENABLEDIAGNOSTICS") for prefix in ("DOTNET", "COMPLUS")):
        settings["DOTNET_ENABLEDIAGNOSTICS"] = "1"
        settings["DOTNET_ENABLEDIAGNOSTICS_IPC"] = "0"
        settings["DOTNET_ENABLEDIAGNOSTICS_DEBUGGER"] = "0"
        settings["CORECLR_ENABLE_PROFILING"] = "0"
    settings["DOTNET_ENABLEDIAGNOSTICS_PROFILER"] = "1"
    return settings
