"""The base JIT of a diff in a checkout: upstream's rolling build of the commit that it left."""

import os
import re
from pathlib import Path

from spmi.engines.core_root.layout import GUID_HEADER, CoreRoot
from spmi.engines.request import BaselineRequest
from spmi.store.address import PUBLIC_JIT_BUILDS, open_public_store, open_store
from spmi.store.interface import Store
from spmi.support.console import log, some
from spmi.support.errors import UnavailableError, UsageError
from spmi.support.files import StagedFile
from spmi.support.locations import Cache
from spmi.support.platforms import host_os
from spmi.support.processes import run_tool

_CANDIDATES = 20


def rolling_build(core_root: CoreRoot, cache: Cache, request: BaselineRequest) -> Path:
    build = core_root.build
    name = core_root.jit_file_name(host_os())
    hashes = _candidates(core_root.checkout, request.git_hash, request.base_git_hash)
    address = request.jit_store or os.environ.get("SPMI_JIT_STORE")
    store: Store | None = None
    for commit in hashes:
        path = cache.claim(cache.root / "basejit" / f"{commit}.{build.name}" / name)
        if not path.is_file():
            if store is None and address:
                store = open_store(address, cache)
            elif store is None:
                store = open_public_store(PUBLIC_JIT_BUILDS, cache, "-jit_store")
            folder = f"builds/{commit}/{build.os}/{build.arch}/{build.build_type}/"
            _download(store, folder, path, cache)
        if path.is_file():
            if commit != hashes[0]:
                log.warning(
                    "%s has no rolling build, so the diffs include the JIT changes after %s",
                    hashes[0],
                    commit,
                )
            log.info("The baseline is the JIT of %s", commit)
            return path
    raise UnavailableError(
        f"there is no rolling build of {name} for {build.name} at {some(hashes, 1) or 'all'}",
        "Build the baseline yourself, and pass -base_jit_path.",
    )


def _candidates(
    checkout: Path | None, git_hash: str | None, base_git_hash: str | None
) -> list[str]:
    if base_git_hash and re.fullmatch(r"[0-9a-fA-F]{40}", base_git_hash):
        return [base_git_hash.lower()]
    if checkout is None:
        raise UsageError(
            "outside a dotnet/runtime checkout, there is no history to find a baseline JIT in",
            "Pass -base_jit_path, or all 40 digits of -base_git_hash.",
        )

    def git(*arguments: str) -> list[str]:
        done = run_tool(["git", *arguments], "find the baseline commit", directory=checkout)
        return done.stdout.split()

    if base_git_hash:
        return git("rev-parse", "--verify", "--end-of-options", f"{base_git_hash}^{{commit}}")
    mains = git(
        "for-each-ref", "--sort=-committerdate", "--format=%(objectname)", "refs/remotes/*/main"
    )
    if not mains:
        raise UnavailableError(
            f"{checkout} has no remote branch called main", "Fetch one, or pass -base_git_hash."
        )
    base = git("merge-base", "--end-of-options", git_hash or "HEAD", mains[0])[0]
    jit_sources = ["src/coreclr/jit", GUID_HEADER.as_posix()]
    return git("log", "--format=%H", f"-{_CANDIDATES}", base, "--", *jit_sources)


def _download(store: Store, folder: str, path: Path, cache: Cache) -> None:
    for blob in store.blobs(folder):
        if blob.name == folder + path.name:
            with StagedFile(path) as file:
                for chunk in store.stream(blob):
                    file.write(chunk)
                cache.add(path)  # only now, as superpmi.py keeps its own under the same names
                file.commit()
