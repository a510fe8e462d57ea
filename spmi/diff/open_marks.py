"""What a partition knows of inlining marks, in the form in which its report carries that."""

import base64
import itertools
import json
import zlib
from collections.abc import Iterator

from spmi.diff.marks import MarkLedger, Waiting
from spmi.diff.names import public_name
from spmi.diff.report.model import OpenMarks
from spmi.mch.collection import Collection
from spmi.support.spool import Spool

_CONTEXTS_IN_A_BLOCK = 4096


def pack_marks(ledger: MarkLedger, waiting: Spool[Waiting], collection: Collection) -> OpenMarks:
    blocks = []
    contexts = iter(waiting)
    while block := list(itertools.islice(contexts, _CONTEXTS_IN_A_BLOCK)):
        infos = collection.describe([each.number for each in block])
        names = [public_name(info) or "" for info in infos]
        text = json.dumps([names, block], separators=(",", ":"))
        blocks.append(base64.b64encode(zlib.compress(text.encode())).decode())
    return OpenMarks(agreed=sorted(ledger.agreed), disputed=sorted(ledger.disputed), waiting=blocks)


def waiting_blocks(marks: OpenMarks) -> Iterator[dict[int, tuple[Waiting, str]]]:
    """Each context with its name, by its number."""
    for block in marks.waiting:
        names, rows = json.loads(zlib.decompress(base64.b64decode(block)))
        contexts = [Waiting(*row) for row in rows]
        yield {each.number: (each, name) for each, name in zip(contexts, names, strict=True)}
