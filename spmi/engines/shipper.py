"""What plans, Helix and Dask ask of an engine, so that other machines can run it."""

import abc
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import attrs

from spmi.engines.replay_types import Jit
from spmi.engines.request import EngineRequest


@attrs.frozen(kw_only=True)
class Shipment:
    """What the work items of a Helix job need of an engine."""

    folder: Path
    assemblies: Sequence[Path]  # the programs that the payloads are known to start
    bundles: Sequence[Path]  # the folders with all their files
    compilers: Sequence[str]  # programs of a Core_Root that they run
    has_own_jit: bool
    release_core_root: Path | None


class Shipper(abc.ABC):
    merges_with_tools: ClassVar[bool] = False  # whether an agent needs `ship_merge_tools`

    @abc.abstractmethod
    def ship(self, shipment: Shipment) -> tuple[str, Path]:
        """Copies the runtime into the shipment's folder. Returns the flag and path that name it."""

    def ship_replayer(self, folder: Path, jit: Jit) -> tuple[str, Path] | None:
        """The same for work items that are sent their JITs. None if they need no flag."""
        shipment = Shipment(
            folder=folder,
            assemblies=(),
            bundles=(),
            compilers=(),
            has_own_jit=True,
            release_core_root=None,
        )
        return self.ship(shipment)

    def ship_merge_tools(self, named: Path | None, agent_arch: str, folder: Path) -> bool:
        """Copies what an agent needs to merge. False if there is nothing that it could run."""
        return True

    @property
    def request_for_workers(self) -> EngineRequest:
        """One that chooses the engine on a machine that is sent the JITs."""
        return EngineRequest(wants_stock_runtime=True)

    @property
    def target_flags(self) -> list[str]:
        """Those of the engine's flags that name no path, and so hold on another machine."""
        return []
