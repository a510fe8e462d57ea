"""A script that installs conda-forge packages: fetch.py PREFIX SPEC...

Progress goes to stderr. The outcome goes to stdout: "installed", or what went wrong. It stops when
its standard input closes.
"""

import asyncio
import os
import shutil
import sys
import threading
from pathlib import Path


async def _install(prefix: Path, specs: list[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    # Not before the import: on Windows, a read that waits can block the loading of a library.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    downloads = prefix / "downloads"
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr, flush=True)
    await install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        execute_link_scripts=False,
        show_progress=sys.stderr.isatty(),
    )
    shutil.rmtree(downloads)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
        print("installed", flush=True)
    except Exception as error:  # rattler's errors share no base class
        print(" ".join(str(error).split()) or type(error).__name__, flush=True)
    except KeyboardInterrupt:
        pass
    os._exit(0)  # rattler's threads do not wait for an orderly shutdown


if __name__ == "__main__":
    main()
