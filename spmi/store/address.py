"""From what the user wrote to a store."""

import os
import re
from pathlib import Path

from spmi.store.folder import FolderStore
from spmi.store.interface import Store, StoreError
from spmi.support.console import log
from spmi.support.errors import UnavailableError, UsageError
from spmi.support.locations import Cache
from spmi.support.secrets import has_secret

PUBLIC_COLLECTIONS = "https://clrjit2.blob.core.windows.net/superpmi"
PUBLIC_JIT_BUILDS = "https://clrjit2.blob.core.windows.net/jitrollingbuild"

# All before the question mark is printed and stored, so it has no room for a credential.
_CONTAINER = re.compile(
    r"az://[\w$-]+/?|https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?(/[\w$.-]+)+/?(\?[^@]*)?"
)
_MEANT_AS_URL = re.compile(r"\w\w://|^\W*(https?|az):|\?\w+=", re.IGNORECASE)


def open_public_store(url: str, cache: Cache, flag: str) -> Store:
    """One of upstream's, which people with a Core_Root expect to read by default."""
    if cache.offline:
        raise UnavailableError(
            f"offline mode forbids reading upstream's store {url}", f"Name another with {flag}."
        )
    log.info("Reading upstream's public store %s (%s names another)", url, flag)
    return open_store(url, cache)


def location_of(address: str) -> str:
    """As the store would state it, if it could be opened."""
    is_container = _CONTAINER.fullmatch(address)
    return address.partition("?")[0] if is_container else str(Path(address).absolute())


def open_store(
    address: str | None, cache: Cache, *, writing: bool = False, must_exist: bool = False
) -> Store:
    """With no address and no SPMI_STORE it is a folder in the cache: nothing leaves unasked.

    A writer makes the folder or the container, unless it `must_exist`.
    """
    address = address or os.environ.get("SPMI_STORE")
    if not address:
        return FolderStore(cache.root / "store")
    creates = writing and not must_exist
    if _CONTAINER.fullmatch(address):
        from spmi.store.azure import AzureStore

        return AzureStore(address, writing=writing, creates=creates)
    if has_secret(address) or _MEANT_AS_URL.search(address):
        raise UsageError(  # it does not repeat the address, as any part of that may be a secret
            "the store is neither a folder, a container's URL, nor az://CONTAINER",
            "A URL has no user or password, and its SAS follows a question mark. "
            "A connection string belongs in AZURE_STORAGE_CONNECTION_STRING.",
        )
    folder = Path(address)
    if not folder.is_dir() and (folder.exists() or not creates):
        raise StoreError(f"the store {folder} is not a folder", "Check the path.")
    return FolderStore(folder)
