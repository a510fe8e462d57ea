"""The JITs of a recording: the real one, and the shadows that compile each method after it."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import attrs

from spmi.collect.request import Recording
from spmi.engines.guids import guid_and_series
from spmi.engines.interface import Engine
from spmi.engines.options import check_values, has_no_effect
from spmi.engines.recording_types import RecordingSetup, Role
from spmi.engines.replay_types import Jit, ReplaySetup
from spmi.mch.manifest import ShadowJit
from spmi.support.errors import UsageError, VersionError, suggest


@attrs.frozen(kw_only=True)
class Jits:
    real: Jit
    is_named: bool  # the real one then takes the place of each process's own
    shadow: Jit | None
    shadow_options: Mapping[str, str]
    wide: bool

    @classmethod
    def of(cls, engine: Engine, request: Recording) -> Self:
        """Raises unless the engine can record with them."""
        real = engine.jit(request.jit_path)
        engine.recorder.check(real)
        if request.jit_path:
            _check_replacement(real, engine)
        shadow = None
        if request.has_shadow:
            shadow = engine.jit(request.shadow_jit_path) if request.shadow_jit_path else real
            _check_shadow(shadow, request.shadow_jit_options, real)
        return cls(
            real=real,
            is_named=request.jit_path is not None,
            shadow=shadow,
            shadow_options=request.shadow_jit_options,
            wide=request.wide,
        )

    @property
    def described_shadow(self) -> ShadowJit | None:
        if self.shadow is None:
            return None
        path, sha256 = str(self.shadow.path), self.shadow.sha256
        return ShadowJit(path=path, sha256=sha256, options=self.shadow_options)

    def install(self, folder: Path) -> RecordingSetup:
        """`folder` gets the shadows' copies."""

        def copy(jit: Jit, role: Role) -> Path:
            return Path(shutil.copy(jit.path, folder / f"{role}-{jit.path.name}"))

        return RecordingSetup(
            guid=self.real.guid,
            jit=self.real.path if self.is_named else None,
            shadow=copy(self.shadow, "shadow") if self.shadow else None,
            wide=copy(self.real, "wide") if self.wide else None,
            shadow_options=self.shadow_options,
        )

    def replay_setup(self, role: Role) -> ReplaySetup:
        if role == "shadow" and self.shadow:
            return ReplaySetup(jit=self.shadow, options=self.shadow_options)
        return ReplaySetup(jit=self.real)


def _check_replacement(jit: Jit, engine: Engine) -> None:
    own = engine.jit()
    engine.recorder.check(own)
    if own.guid and jit.guid and own.guid != jit.guid:
        raise VersionError(
            "-jit_path and the runtime's own JIT have different JIT-EE versions:\n"
            f"  {guid_and_series(jit.guid)}  {jit.path}\n"
            f"  {guid_and_series(own.guid)}  {own.path}",
            "Name the runtime that it belongs to with -runtime or -dotnet.",
        )


def _check_shadow(shadow: Jit, options: Mapping[str, str], real: Jit) -> None:
    if shadow.guid != real.guid:
        raise VersionError(
            "the shadow and the recording JIT have different JIT-EE versions:\n"
            f"  {guid_and_series(shadow.guid)}  {shadow.path}\n"
            f"  {guid_and_series(real.guid)}  {real.path}",
            "Record once with each, and compare with -base_mch_files and -diff_mch_files.",
        )
    check_values(shadow, options)
    for name in options:
        if has_no_effect(shadow, name):
            known = shadow.options or {}
            hint = ""
            if name not in known:
                hint = f"{shadow.path} does not read it. {suggest(name, known)}"
            raise UsageError(
                f"the option {name} would do nothing to a shadow JIT",
                f"{hint}If it is a setting of the runtime, record it apart, with -jitoption.",
            )
