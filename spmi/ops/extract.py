"""`extract`: the contexts of a few methods."""

from pathlib import Path

import attrs

from spmi.ops.replay import SomeMethodsRequest, select_for_replay
from spmi.ops.result import Result
from spmi.ops.workspace import Workspace
from spmi.replay.failures import (
    repros,
)
from spmi.support.files import StagedFile, check_output


@attrs.frozen(kw_only=True)
class ExtractRequest(SomeMethodsRequest):
    output: Path
    overwrite: bool = False


@attrs.frozen(kw_only=True)
class Extracted(Result):
    mc: Path
    contexts: int


def extract(workspace: Workspace, request: ExtractRequest) -> Extracted:
    check_output(request.output, overwrite=request.overwrite)
    selected, _ = select_for_replay(workspace, request)
    with StagedFile(request.output) as file:
        for collection, numbers, setup in selected:
            for context in repros(workspace.engine.replayer, collection, numbers, [setup]):
                file.write(context)
        file.commit()
    total = sum(len(each.numbers) for each in selected)
    return Extracted(mc=request.output.absolute(), contexts=total)
