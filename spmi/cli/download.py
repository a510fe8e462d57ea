from __future__ import annotations

from collections.abc import Sequence

from spmi.cli.base import Result, spmi_command
from spmi.cli.storing import Place, filter_option, force_download_option, place_options
from spmi.store.choosing import resolve


@spmi_command("download")
@filter_option
@place_options
@force_download_option
def command(filters: Sequence[str], place: Place, force_download: bool) -> Result:
    """Bring collections from a store into the cache, and print their paths."""
    paths = place.fetch(resolve(place.histories(), filters), force=force_download)
    return Result({"files": list(map(str, paths))}, "\n".join(map(str, paths)))
