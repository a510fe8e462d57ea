"""What setup.cfg cannot say: the native build, and the data folders' place in the package."""

import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent
NATIVE_OUTPUT = Path("spmi", "engines", "builtin", "bin")
DATA = {f"spmi.data.{name}": name for name in ("collection_types", "payloads", "helix")}


class BuildNative(build_ext):
    """Builds the shim and the replayer. Where that fails, the rest of spmi still installs."""

    def run(self) -> None:
        sys.path.insert(0, str(ROOT))
        from spmi.engines.builtin.native.build import build_or_explain

        in_place = self.inplace or self.editable_mode
        reason = build_or_explain((ROOT if in_place else Path(self.build_lib)) / NATIVE_OUTPUT)
        if reason:
            self.warn(f"spmi's built-in engine will be unavailable: {reason}")

    def get_outputs(self) -> list[str]:
        return []

    def get_output_mapping(self) -> dict[str, str]:
        return {}


class PlatformWheel(bdist_wheel):
    """The native parts do not link to Python, so one wheel serves every Python version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    packages=[*find_packages(include=["spmi", "spmi.*"]), *DATA],
    package_dir=DATA,
    ext_modules=[Extension("spmi.engines.builtin.bin", sources=[])],
    cmdclass={"build_ext": BuildNative, "bdist_wheel": PlatformWheel},
)
