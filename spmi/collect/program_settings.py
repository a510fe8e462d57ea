"""The tiering settings of a program's own that a recording overrides."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from spmi.dotnet.frameworks import tiering_settings
from spmi.dotnet.settings import PREFIX
from spmi.workloads.payload import Payload
from spmi.workloads.programs import runtime_config


def overridden_settings(
    payload: Payload, environment: Mapping[str, str], read: Sequence[Path]
) -> Iterator[str]:
    """`read` has the files that it read, among which are the programs that a script started."""
    known = runtime_config(payload)
    beside = (path.with_suffix(".runtimeconfig.json") for path in read if path.suffix == ".dll")
    for config in [known] if known else filter(Path.is_file, beside):
        program = config.name.removesuffix(".runtimeconfig.json")
        for name, own in tiering_settings(config).items():
            used = environment.get(PREFIX + name)
            if used and used != own:
                yield f"{program} sets {name}={own}, but was recorded with {name}={used}"
