"""What an operation works with: the cache, the engine, the runtime finder and the stores."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import attrs

from spmi.dotnet.finder import Finder
from spmi.engines.choice import choose_engine
from spmi.engines.interface import Engine
from spmi.engines.request import EngineRequest
from spmi.store.address import location_of, open_public_store, open_store
from spmi.store.interface import Store
from spmi.support.errors import UsageError
from spmi.support.locations import Cache
from spmi.support.platforms import Target, is_guid


@attrs.frozen(kw_only=True, slots=False)
class Workspace:
    cache: Cache = attrs.Factory(Cache.locate)
    engine_request: EngineRequest = attrs.Factory(EngineRequest)
    store: str | None = None
    private_store: Sequence[Path] = ()
    jit_ee_version: str | None = None  # which of a store's collections are meant
    finder: Finder = attrs.field(init=False)

    @finder.default
    def _finder(self) -> Finder:
        request = self.engine_request
        return Finder(self.cache, request.dotnet, request.runtime, request.series)

    def __attrs_post_init__(self) -> None:
        if self.jit_ee_version is not None and not is_guid(self.jit_ee_version):
            raise UsageError(
                f"{self.jit_ee_version!r} is not a JIT-EE version",
                "It is a GUID, as `spmi info` and `spmi list-collections --all` show.",
            )

    def with_engine(self, request: EngineRequest) -> Self:
        return attrs.evolve(self, engine_request=request)

    def on_stock_runtime(self) -> Self:
        """Even inside a dotnet/runtime checkout."""
        return self.with_engine(attrs.evolve(self.engine_request, wants_stock_runtime=True))

    @functools.cached_property
    def engine(self) -> Engine:
        """The one to record and replay with."""
        return choose_engine(self.engine_request, self.finder, must_run=True)

    @functools.cached_property
    def engine_at_hand(self) -> Engine:
        """For reading, merging and storing, which work even where no JIT can run."""
        return choose_engine(self.engine_request, self.finder, must_run=False)

    def target(self, guid: str | None = None) -> Target:
        """`guid` is that of the JIT or collection at hand, if there is one."""
        return self.engine_at_hand.target(self.jit_ee_version or guid)

    def writable_store(self, *, must_exist: bool = False) -> Store:
        return open_store(self.store, self.cache, writing=True, must_exist=must_exist)

    @property
    def _private_addresses(self) -> list[str]:
        addresses = self.private_store or os.environ.get("SUPERPMI_PRIVATE_STORE", "").split(";")
        return [str(address) for address in addresses if address]

    @property
    def store_locations(self) -> list[str]:
        """Those of `readable_stores`, also where they are out of reach."""
        main = self.store or os.environ.get("SPMI_STORE") or self.engine_at_hand.public_store
        return list(map(location_of, filter(None, [main, *self._private_addresses])))

    def readable_stores(self) -> list[Store]:
        private = [open_store(address, self.cache) for address in self._private_addresses]
        public = self.engine_at_hand.public_store
        if self.store or os.environ.get("SPMI_STORE") or public is None:
            return [open_store(self.store, self.cache), *private]
        if self.cache.offline and private:
            return private
        return [open_public_store(public, self.cache, "-store"), *private]
