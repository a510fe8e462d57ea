"""What the user says about the engine: which runtime or build, and for which platform."""

from pathlib import Path

import attrs

from spmi.support.errors import UsageError
from spmi.support.platforms import can_run, host_arch, host_os
from spmi.support.processes import cpu_count

MAX_WORKERS = 1024


@attrs.frozen(kw_only=True)
class Build:
    """The machine that a JIT runs on, and the one that it compiles for."""

    os: str = attrs.Factory(host_os)
    arch: str = attrs.Factory(host_arch)
    build_type: str = "Checked"
    target_os: str | None = None
    target_arch: str | None = None

    @property
    def name(self) -> str:
        return f"{self.os}.{self.arch}.{self.build_type}"

    @property
    def target(self) -> tuple[str, str]:
        arch = self.target_arch or self.arch
        usual = {"wasm": "browser", "loongarch64": "linux", "riscv64": "linux"}.get(arch, self.os)
        return self.target_os or usual, arch

    @property
    def is_cross(self) -> bool:
        return self.target != (self.os, self.arch)

    @property
    def mch_arch(self) -> str:
        """Targets with no collections of their own replay the host's."""
        arch = self.target[1]
        return self.arch if arch in ("wasm", "loongarch64", "riscv64") else arch

    @property
    def runs_here(self) -> bool:
        return self.os == host_os() and can_run(host_arch(), self.arch)

    @property
    def jit_stem(self) -> str:
        if not self.is_cross:
            return "clrjit"
        system, arch = self.target
        if arch in ("arm", "arm64", "wasm"):
            family = "universal"
        else:
            family = "win" if system == "windows" else "unix"
        return f"clrjit_{family}_{arch}_{self.arch}"


@attrs.frozen(kw_only=True)
class EngineRequest:
    """The fields are the flags of those names. None stands for one that was not given."""

    dotnet: Path | None = None
    runtime: str | None = None
    core_root: Path | None = None
    arch: str | None = None
    host_os: str | None = None
    build_type: str | None = None
    target_os: str | None = None
    target_arch: str | None = None
    mch_arch: str | None = None
    product_location: Path | None = None
    jit_name: str | None = None
    altjit: bool = False
    break_on_assert: bool = False
    break_on_error: bool = False
    no_ir_checks: bool = False
    skip_cleanup: bool = False
    wants_stock_runtime: bool = False  # though neither `dotnet` nor `runtime` names one
    series: str | None = None  # the .NET to take, such as "8.0", where those two leave a choice
    sdk_series: str | None = None  # what to build the bundled payloads for, if not for the runtime

    @property
    def build(self) -> Build:
        return Build(
            os=self.host_os or host_os(),
            arch=self.arch or host_arch(),
            build_type=self.build_type or "Checked",
            target_os=self.target_os,
            target_arch=self.target_arch,
        )

    @property
    def names_a_runtime(self) -> bool:
        return bool(self.dotnet or self.runtime or self.wants_stock_runtime)

    @property
    def implied_options(self) -> dict[str, str]:
        """The JIT options that stand for some of these flags."""
        options = {}
        if self.no_ir_checks:
            options["JitEnablePhaseChecks"] = "0"
        if self.altjit or self.target_arch == "wasm":
            options |= {"AltJit": "*", "AltJitNgen": "*"}
        return options


@attrs.frozen(kw_only=True)
class BaselineRequest:
    """Where in dotnet/runtime's history the base of a diff is."""

    git_hash: str | None = None
    base_git_hash: str | None = None
    jit_store: str | None = None


@attrs.frozen(kw_only=True)
class CheckedJitRequest:
    """What only a Checked JIT can add to a diff."""

    diff_jit_dump: bool = False
    gcinfo: bool = False
    debuginfo: bool = False
    alignloops: bool = False
    full_ir_checks: bool = False
    diff_with_release: bool = False

    @property
    def flags(self) -> list[str]:
        return [f"--{name}" for name, is_given in attrs.asdict(self).items() if is_given]


@attrs.frozen
class Workers:
    parallelism: int | None = None
    sequential: bool = False

    def __attrs_post_init__(self) -> None:
        if self.parallelism is not None and not 1 <= self.parallelism <= MAX_WORKERS:
            raise UsageError(f"parallelism must be 1 to {MAX_WORKERS}, not {self.parallelism}")

    @property
    def count(self) -> int:
        if self.sequential:
            return 1
        return self.parallelism or cpu_count()
