"""Chooses the .NET to use: the one that was named, one that is installed, or a fetched one."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from spmi.dotnet.installation import FRAMEWORK, Runtime, Sdk, executable_name, versions_in
from spmi.dotnet.releases import DEFAULT_SERIES, RELEASES, is_too_new, series_of
from spmi.support.console import log
from spmi.support.errors import InputError, UnavailableError, UsageError
from spmi.support.locations import Cache

_VERSION = re.compile(r"\d+(\.\d+){0,2}(-[\w.]+)?")


@attrs.frozen
class Finder:
    cache: Cache
    root: Path | None = None  # -dotnet
    version: str | None = None  # -runtime
    series: str | None = None  # the one to take where those two leave a choice

    def __attrs_post_init__(self) -> None:
        if self.root and self.version:
            raise UsageError("-dotnet and -runtime both name a runtime", "Pass only one of them.")
        if self.version is not None and not _VERSION.fullmatch(self.version):
            raise UsageError(f"{self.version!r} is not a .NET version", "Write it like 10.0.0.")

    @property
    def wanted_series(self) -> str:
        return series_of(self.version or self.series or DEFAULT_SERIES)

    def runtime(self, *, with_sdk: bool = False) -> Runtime:
        """`with_sdk` says that an SDK is needed too, so that one download can bring both."""
        if self.root is not None:
            return _named_runtime(self.cache.claim(self.root), self.wanted_series)
        if found := self.installed_runtime():
            return found
        version = self._version_to_fetch()
        release = RELEASES.get(self.wanted_series)
        if with_sdk and release and release.runtime == version:
            return self.fetch_sdk(self.wanted_series).runtime
        operator = "==" if version.count(".") > 1 else "="  # the second means any patch
        spec = f"dotnet-runtime{operator}{version}"
        return self.fetch(f"runtime-{version}", f"the .NET runtime {version}", [spec])

    def installed_runtime(self) -> Runtime | None:
        for root in self._roots(self.wanted_series):
            runtime = Runtime.inside(root, self.version or self.wanted_series)
            # The host rolls forward to the newest patch, so an older one beside it never runs.
            if runtime and runtime == Runtime.inside(root, runtime.series):
                return runtime
        return None

    def newest_installed_series(self) -> str | None:
        runtimes = (Runtime.inside(root, "") for root in _own_roots())
        return max((each.series for each in runtimes if each), key=float, default=None)

    def can_provide(self, series: str) -> bool:
        if self.root is not None:
            return _named_runtime(self.root, series).series == series
        wanting = Finder(self.cache, series=series)
        return not self.cache.offline or wanting.installed_runtime() is not None

    def sdk(self, runtime: Runtime | None, series: str = DEFAULT_SERIES) -> Sdk:
        """One that compiles for `series`. It is looked for beside `runtime` first."""
        roots = [runtime.root] if runtime else []
        if is_too_new(series) and (sdk := _sdk_in([*roots, *self._roots(series)], series)):
            return sdk
        series = series if series in RELEASES else DEFAULT_SERIES
        return _sdk_in([*roots, *self._roots(series)], series) or self.fetch_sdk(series)

    def users_roots(self) -> list[Path]:
        """The installations that the user has named, or else installed."""
        fetched = (self.cache.root / "dotnet").resolve()  # which users put on their PATH too
        installed = [root for root in _own_roots() if not root.resolve().is_relative_to(fetched)]
        return [self.runtime().root, *installed] if self.root else installed

    def fetched_roots(self) -> Iterator[Path]:
        """Those with an SDK, the newest first."""
        for prefix in filter(Path.is_dir, map(self._sdk_prefix, RELEASES)):
            yield _root_in(self.cache.claim(prefix))

    def can_fetch_sdk(self, series: str) -> bool:
        return not self.cache.offline or self._sdk_prefix(series).is_dir()

    def _sdk_prefix(self, series: str) -> Path:
        return self.cache.root / "dotnet" / f"sdk-{RELEASES[series].sdk}"

    def _version_to_fetch(self) -> str:
        release = RELEASES.get(self.wanted_series)
        if self.version and (release is None or self.version.count(".") > 1):
            return self.version
        return release.runtime if release else self.wanted_series

    def _roots(self, series: str) -> Iterator[Path]:
        yield from map(self.cache.claim, _own_roots())
        # A runtime that was once fetched by its version does not become the default.
        names = [f"sdk-{RELEASES[series].sdk}"] if series in RELEASES else []
        names.append(f"runtime-{self._version_to_fetch()}")
        if self.version:
            names.append(f"runtime-{self.version}")
        for prefix in filter(Path.is_dir, (self.cache.root / "dotnet" / name for name in names)):
            yield _root_in(self.cache.claim(prefix))

    def fetch_sdk(self, series: str) -> Sdk:
        runtime, version = RELEASES[series]
        specs = [f"dotnet-sdk=={version}", f"dotnet-runtime=={runtime}"]
        sdk = Sdk.beside(self.fetch(f"sdk-{version}", f"the .NET SDK {version}", specs))
        if sdk is None:
            raise _broken(self._sdk_prefix(series))
        return sdk

    def fetch(self, name: str, what: str, specs: list[str]) -> Runtime:
        prefix = self.cache.root / "dotnet" / name
        if self.cache.offline and not prefix.is_dir():
            raise UnavailableError(
                f"{what} is not installed, and offline mode forbids fetching it",
                "Pass -dotnet DIR, or run once without --offline and SPMI_OFFLINE.",
            )

        def install(staged: Path) -> None:
            log.info("Fetching %s from conda-forge into %s", what, prefix)
            download(what, specs, staged)

        self.cache.build_once(prefix, install)
        runtime = Runtime.inside(_root_in(prefix), "")
        if runtime is None:
            raise _broken(prefix)
        return runtime


def download(what: str, specs: list[str], prefix: Path) -> None:
    import subprocess

    # In a process of its own, so that Ctrl-C stops rattler's threads too.
    script = Path(__file__).with_name("fetch.py")
    command = [sys.executable, "-P", str(script), str(prefix), *specs]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        outcome = process.stdout.read().decode(errors="replace").strip()
    if outcome != "installed":
        raise UnavailableError(
            f"cannot fetch {what} from conda-forge: {outcome or 'the download was stopped'}",
            "Check the version and the network, or install .NET yourself and pass -dotnet DIR.",
        )


def _own_roots() -> Iterator[Path]:
    if root := os.environ.get("DOTNET_ROOT"):
        yield Path(root).absolute()
    if host := shutil.which("dotnet"):
        yield Path(host).resolve().parent


def _sdk_in(roots: Sequence[Path], series: str) -> Sdk | None:
    for root in roots:
        runtime = Runtime.inside(root, series)
        if sdk := runtime and Sdk.beside(runtime):
            return sdk
    return None


def _root_in(prefix: Path) -> Path:
    return prefix / "dotnet" if sys.platform == "win32" else prefix / "lib" / "dotnet"


def _broken(prefix: Path) -> UnavailableError:
    return UnavailableError(
        f"{prefix} holds no working .NET", "Remove it, to have it fetched again."
    )


def _named_runtime(named: Path, series: str) -> Runtime:
    root = named.absolute()
    host = root if root.is_file() else root / executable_name("dotnet")
    if not host.is_file():
        raise InputError(
            f"{named} has no `dotnet` host", "-dotnet takes the folder that holds `dotnet`."
        )
    root = host.resolve().parent  # the host looks for its runtimes beside its real path
    for wanted in (series, *RELEASES, ""):
        if runtime := Runtime.inside(root, wanted):
            return runtime
    present = ", ".join(versions_in(root / "shared" / FRAMEWORK)) or "none"
    raise InputError(
        f"{named} holds no .NET runtime (found: {present})",
        "Leave out -dotnet to have one fetched.",
    )
