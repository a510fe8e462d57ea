"""The built-in engine: spmi's own shim and replayer, on a stock .NET."""

from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import attrs

from spmi.dotnet.installation import Runtime, Sdk
from spmi.dotnet.releases import RELEASES, is_too_new
from spmi.engines.builtin import binaries, jits
from spmi.engines.builtin.recorder import BuiltinRecorder
from spmi.engines.builtin.replayer import BuiltinReplayer
from spmi.engines.builtin.shipper import BuiltinShipper
from spmi.engines.interface import JIT_OPTIONS, Check, Engine, present
from spmi.engines.recorder import Recorder
from spmi.engines.replay_types import Jit
from spmi.engines.replayer import LocalReplayer
from spmi.engines.request import BaselineRequest
from spmi.engines.shipper import Shipper
from spmi.support.console import log, some
from spmi.support.errors import UnavailableError, UsageError
from spmi.support.platforms import host_arch, host_os

_NEED_A_CORE_ROOT = (
    "product_location", "jit_name", "altjit", "break_on_assert", "break_on_error", "no_ir_checks"
)  # fmt: skip


class BuiltinEngine(Engine):
    name = "builtin"

    @property
    def recorder(self) -> Recorder:
        return BuiltinRecorder(self.finder)

    @property
    def replayer(self) -> LocalReplayer:
        return BuiltinReplayer(self)

    @property
    def shipper(self) -> Shipper:
        return BuiltinShipper(self)

    def check_request(self) -> None:
        for name in _NEED_A_CORE_ROOT:
            if getattr(self.request, name):
                self.core_root_for(f"-{name}")
        if self.request.build.target != (host_os(), host_arch()):
            self.core_root_for("another platform")

    def runtime(self, *, with_sdk: bool = False) -> Runtime:
        binaries.check_built()  # so that an engine that cannot work costs no download
        return self.finder.runtime(with_sdk=with_sdk)

    def for_programs(self, needs: Mapping[str, str]) -> Engine:
        """Programs for a version before those that spmi knows are rolled forward."""
        needs = {name: each for name, each in needs.items() if each in RELEASES or is_too_new(each)}
        if self.finder.version or self.finder.series or not needs:
            return self
        newest = max(needs.values(), key=float)
        if older := [f"{name} for {series}" for name, series in needs.items() if series != newest]:
            raise UsageError(
                f"a collection holds one version of .NET, but some payloads ask for {newest}, "
                f"and {some(older)}",
                f"Collect each version's apart, or run them all on one with -runtime {newest}.",
            )
        if not self.finder.can_provide(newest):
            log.warning(".NET %s is not installed, and is not fetched", newest)
            return self
        return self._on(newest)

    def for_guid(self, guid: str | None) -> Engine:
        version = binaries.version_with(guid)
        return self._on(version.series) if version else self

    def _on(self, series: str) -> Engine:
        request = attrs.evolve(self.request, series=series)
        return BuiltinEngine(request, attrs.evolve(self.finder, series=series))

    def sdk(self) -> Sdk:
        runtime = self.finder.runtime(with_sdk=True)
        return self.finder.sdk(runtime, self.request.sdk_series or runtime.series)

    def core_root_for(self, purpose: str) -> NoReturn:
        raise UsageError(
            f"{purpose} needs the tools of a dotnet/runtime build", "Pass -core_root DIR."
        )

    @property
    def config(self) -> str:
        return "release"

    def default_guid(self) -> str:
        series = self.finder.runtime().series if self.finder.root else self.finder.wanted_series
        return (binaries.version_of(series) or binaries.usual_version()).guid

    def checks(self) -> list[Check]:
        def runtime() -> Runtime:
            found = self.finder.runtime() if self.finder.root else self.finder.installed_runtime()
            if found is None:
                problem = f"no .NET {self.finder.wanted_series} is installed"
                raise UnavailableError(problem, "spmi fetches one unless it is offline.")
            return found

        def engine() -> str:
            binaries.check_built()
            return f"JIT-EE {jits.supported_guids()}"

        def jit() -> str:
            found = self.jit(runtime().jit)
            self.recorder.check(found)
            return f"JIT-EE {found.guid}; tpdiff can use {', '.join(self.replayer.meters(found))}"

        def options() -> str:
            return " ".join(sorted(self.jit(runtime().jit).options or ()))

        def sdk() -> object:
            found = Sdk.beside(runtime())
            return present(found and found.version, "SDK", "The samples and pmi fetch one.")

        is_needed = self.finder.cache.offline or self.finder.root is not None
        return [
            Check("built-in engine", True, engine),
            Check("runtime", is_needed, lambda: runtime().describe()),
            Check("JIT", is_needed, jit),
            Check("SDK", False, sdk),
            Check(JIT_OPTIONS, False, options),
        ]

    def baseline_jit(self, request: BaselineRequest, *, sides_differ: bool) -> None:
        if request != BaselineRequest():
            self.core_root_for("a baseline from git history")

    def jit(self, path: Path | None = None) -> Jit:
        return jits.describe((path or self.runtime().jit).absolute(), self.finder.cache)
