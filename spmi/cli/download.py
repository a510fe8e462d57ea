from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.ops.download import DownloadRequest, download
from spmi.ops.workspace import Workspace

FLAGS = {"Which collections": options.DOWNLOAD, **options.FROM_A_STORE}


@spmi_command("download", "download -store az://collections -filter run_pgo", FLAGS)
def command(workspace: Workspace, request: DownloadRequest) -> Shown:
    """Bring collections from a store into the cache, and print their paths."""
    downloaded = download(workspace, request)
    return downloaded, "\n".join(map(str, downloaded.files))
