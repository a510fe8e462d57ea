"""Chooses the SDK that builds a project. What a global.json allows is for `dotnet` to say."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import attrs

from spmi.dotnet.finder import Finder
from spmi.dotnet.frameworks import UNREADABLE, read_json, version_in
from spmi.dotnet.installation import Runtime, Sdk, version_order
from spmi.dotnet.releases import DEFAULT_SERIES, RELEASES, series_of
from spmi.support.errors import InputError, SpmiError, UnavailableError
from spmi.support.processes import run_tool


@attrs.define
class SdkChoice:
    finder: Finder
    folder: Path  # the project's
    _answers: dict[Path, Sdk | None] = attrs.Factory(dict)
    # Python 3.11 has one lock for a cached_property, so two sides would wait for each other.
    _first: Sdk | None = None

    @property
    def first(self) -> Sdk:
        """Any that global.json allows. It can read the project, even if it cannot build it."""
        self._first = self._first or self._find_first()
        return self._first

    def _find_first(self) -> Sdk:
        roots = [*self.finder.users_roots(), *self.finder.fetched_roots()]
        sdk = next(filter(None, map(self._chosen_in, roots)), None)
        for series in filter(None, (pinned_series(self.folder), DEFAULT_SERIES)):
            sdk = sdk or next(self._fetched(series), None)
        if sdk is None:
            raise self._none_allowed()
        return sdk

    def for_target(self, series: str | None, *, runs_it: bool = False) -> Sdk:
        """The user's own if that will do. A newer one that is fetched would need NuGet's packs.

        With `runs_it`, the runtime of that series must be beside it.
        """
        oldest = version_order(series or "0")

        def will_do(sdk: Sdk | None) -> bool:
            if sdk is None or (runs_it and not Runtime.inside(sdk.runtime.root, series or "")):
                return False
            return version_order(series_of(sdk.version)) >= oldest

        candidates = itertools.chain(
            map(self._chosen_in, self.finder.users_roots()),
            self._fetched(series),
            map(self._chosen_in, self.finder.fetched_roots()),
        )
        return next(filter(will_do, candidates), None) or self.first

    def _fetched(self, series: str | None) -> Iterator[Sdk]:
        if series in RELEASES and self.finder.can_fetch_sdk(series):
            yield from filter(None, [self._chosen_in(self.finder.fetch_sdk(series).runtime.root)])

    def _chosen_in(self, root: Path) -> Sdk | None:
        if root not in self._answers:
            self._answers[root] = self._ask(root)
        return self._answers[root]

    def _ask(self, root: Path) -> Sdk | None:
        newest = Runtime.inside(root, "")
        if newest is None or not (root / "sdk").is_dir():
            return None
        newest = newest.runnable()
        environment = newest.tool_environment()
        command = [str(newest.host), "--version"]
        asked = run_tool(
            command, "choose an SDK", environment=environment, directory=self.folder, check=False
        )
        if not asked.ending.succeeded:
            return None
        version = asked.stdout.split()[-1]
        return Sdk(Runtime.inside(newest.root, series_of(version)) or newest, version)

    def _none_allowed(self) -> SpmiError:
        file = global_json(self.folder)
        if file is None:
            return UnavailableError(
                "no .NET SDK is installed, and offline mode forbids fetching one",
                "Pass -dotnet DIR, or run once without --offline and SPMI_OFFLINE.",
            )
        hint = "Install the SDK that it asks for, or let it roll forward."
        other = file.with_name(f"global.net{DEFAULT_SERIES.partition('.')[0]}.json")
        if other.is_file():  # dotnet/performance has those
            hint = f"For the SDK {RELEASES[DEFAULT_SERIES].sdk}, copy {other} over global.json."
        return InputError(f"a compatible .NET SDK was not found for {file}", hint)


def global_json(folder: Path) -> Path | None:
    """The one that applies there."""
    files = (each / "global.json" for each in (folder, *folder.parents))
    return next(filter(Path.is_file, files), None)


def global_setting(folder: Path, section: str, key: str) -> str | None:
    file = global_json(folder)
    try:
        return str(read_json(file)[section][key]) if file else None
    except UNREADABLE:  # `dotnet` says best what is wrong with it
        return None


def pinned_series(folder: Path) -> str | None:
    file = global_json(folder)
    try:
        return series_of(version_in(read_json(file)["sdk"])) if file else None
    except UNREADABLE:
        return None
