from spmi.cli import options
from spmi.cli.base import Shown, spmi_command
from spmi.ops.publish import Uploaded, UploadRequest, upload
from spmi.ops.workspace import Workspace
from spmi.support.console import size

FLAGS = {"What to publish": options.UPLOAD, "Store": options.STORE, "Engine": options.CORE_ROOT}


@spmi_command("upload", "upload -mch_files app.mch -store az://collections", FLAGS)
def command(workspace: Workspace, request: UploadRequest) -> Shown:
    """Publish collections to a store, each as a new version."""
    uploaded = upload(workspace, request)
    return uploaded, "\n".join(describe_uploaded(uploaded))


def describe_uploaded(result: Uploaded) -> list[str]:
    new = [f"Published {v.name}@{v.version} ({size(v.stored_bytes)}) to" for v in result.uploaded]
    old = [f"{v.name}@{v.version} is already in" for v in result.unchanged]
    return [f"{line} {result.location}" for line in [*new, *old]]
