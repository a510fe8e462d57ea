"""Which .NET a JIT-EE version belongs to, where spmi knows."""

from spmi.engines.builtin.binaries import version_with


def series_with(guid: str | None) -> str | None:
    version = version_with(guid)
    return version.series if version else None


def guid_and_series(guid: str | None) -> str:
    series = series_with(guid)
    return f"{guid} (.NET {series})" if series else str(guid)
