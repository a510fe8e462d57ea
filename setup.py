"""What setup.cfg cannot say: the native build, and the data folders' place in the package."""

import os
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT))

from spmi.engines.builtin.native.build import build_or_explain  # noqa: E402
from spmi.engines.builtin.native.compilers import ZIGLANG, needs_ziglang  # noqa: E402

# scripts/wheels sets this, to build for every machine of a platform.
PLATFORM = os.environ.get("SPMI_WHEEL_PLATFORM")
TAGS = {"linux-x64": "manylinux_2_17_x86_64", "windows-x64": "win_amd64"}
NATIVE_OUTPUT = Path("spmi", "engines", "builtin", "bin")
DATA = {f"spmi.data.{name}": name for name in ("collection_types", "payloads", "helix")}


class BuildNative(build_ext):
    """Builds the shim and the replayer. Where that fails, the rest of spmi still installs."""

    def run(self) -> None:
        in_place = self.inplace or self.editable_mode
        destination = (ROOT if in_place else Path(self.build_lib)) / NATIVE_OUTPUT
        reason = build_or_explain(destination, PLATFORM)
        if reason and PLATFORM:
            raise SystemExit(reason)
        if reason:
            self.warn(f"spmi's built-in engine will be unavailable: {reason}")

    def get_outputs(self) -> list[str]:
        return []

    def get_output_mapping(self) -> dict[str, str]:
        return {}


class PlatformWheel(bdist_wheel):
    """The native parts do not link to Python, so one wheel serves every Python version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", TAGS[PLATFORM] if PLATFORM else super().get_tag()[2]


setup(
    packages=[*find_packages(include=["spmi", "spmi.*"]), *DATA],
    package_dir=DATA,
    setup_requires=[ZIGLANG] if PLATFORM or needs_ziglang() else [],
    ext_modules=[Extension("spmi.engines.builtin.bin", sources=[])],
    cmdclass={"build_ext": BuildNative, "bdist_wheel": PlatformWheel},
)
