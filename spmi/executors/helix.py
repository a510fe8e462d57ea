"""Writes the Helix project and the Azure Pipelines YAML, from the templates in helix/."""

from __future__ import annotations

import json
import math
import re
import shlex
import string
from collections.abc import Mapping, Sequence
from xml.sax.saxutils import escape

import attrs

from spmi.locations import data_folder

_IMAGES = {"linux": "ubuntu-latest", "windows": "windows-latest", "osx": "macOS-latest"}
_JOB_MARGIN_MINUTES = 120  # for building, queueing and merging


class _Template(string.Template):
    delimiter = "@@"  # MSBuild, shells and pipelines all use $


@attrs.frozen
class WorkItem:
    name: str
    seconds: float  # its time limit
    downloads: Sequence[str]


@attrs.frozen
class Row:
    """One collection that the pipeline makes."""

    name: str
    type: str
    os: str
    arch: str
    queue: str


@attrs.frozen(kw_only=True)
class Pipeline:
    arguments: Sequence[str]  # for `spmi helix generate`, beside those of a row
    merge_arguments: Sequence[str]
    store: str
    spmi_source: str
    items: Sequence[WorkItem]


def _fill(name: str, /, **values: object) -> str:
    text = (data_folder("helix") / name).read_text(encoding="utf-8")
    return _Template(text).substitute(
        {key: str(value).rstrip("\n") for key, value in values.items()}
    )


def msbuild_text(text: str) -> str:
    return escape(
        re.sub(r"[%$@;'*?]", lambda match: f"%{ord(match[0]):02X}", text), {'"': "&quot;"}
    )


def time_span(seconds: float) -> str:
    """Helix falls back to five minutes if this does not parse, and 24:00:00 would mean 24 days."""
    minutes, second = divmod(math.ceil(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return f"{f'{days}.' if days else ''}{hour:02}:{minute:02}:{second:02}"


def project(row: Row, items: Sequence[WorkItem]) -> str:
    """A command has nothing of the user's in it: the plan has that."""
    # Helix picks the shell by the queue's name.
    start = '"$HELIX_PYTHONPATH" "$HELIX_CORRELATION_PAYLOAD/run.py"'
    if "windows" in row.queue.lower():
        start = r'"%HELIX_PYTHONPATH%" "%HELIX_CORRELATION_PAYLOAD%\run.py"'
    work_items = (
        _fill(
            "work-item.proj",
            name=msbuild_text(item.name),
            index=index,
            command=msbuild_text(f"{start} {index}"),
            timeout=time_span(item.seconds),
            downloads=";".join(map(msbuild_text, item.downloads)),
        )
        for index, item in enumerate(items)
    )
    helix_type = msbuild_text(f"test/superpmi/{row.name}/{row.type}/{row.arch}")
    return _fill(
        "project.proj",
        queue=msbuild_text(row.queue),
        helix_type=helix_type,
        work_items="\n".join(work_items),
    )


def _shell_words(words: Sequence[str]) -> str:
    """Pipelines expand $( and ${{ before bash sees a quote, so a $ is parted from what follows."""
    return " ".join(shlex.quote(word).replace("$", "$''") for word in words)


def _matrix(rows: Mapping[str, Mapping[str, object]]) -> str:
    return "\n".join(f"        {key}: {json.dumps(values)}" for key, values in rows.items())


def _pipeline(
    template: str, pipeline: Pipeline, first: str, upload_flags: str, **values: object
) -> str:
    generate = f'spmi helix generate -output_dir "$OUT" {first} {_shell_words(pipeline.arguments)}'
    header = _fill(
        "header.yml", store=json.dumps(pipeline.store), spmi_source=json.dumps(pipeline.spmi_source)
    )
    return header + _fill(
        template,
        generate=json.dumps(generate.strip()),
        install=_fill("install.yml"),
        finish=_fill(
            "finish.yml",
            merge_flags=_shell_words(pipeline.merge_arguments),
            upload_flags=upload_flags,
        ),
        minutes=math.ceil(max(item.seconds for item in pipeline.items) / 60) + _JOB_MARGIN_MINUTES,
        **values,
    )


def helix_pipeline(pipeline: Pipeline, rows: Sequence[Row]) -> str:
    """A job's variables reach its scripts in capitals."""
    matrix = {
        re.sub(
            r"\W", "_", f"c{number}_{row.name}_{row.type}_{row.os}_{row.arch}", flags=re.ASCII
        ): {
            "collection": row.name,
            "kind": row.type,
            "system": row.os,
            "architecture": row.arch,
            "queue": row.queue,
            "image": _IMAGES[row.os],
        }
        for number, row in enumerate(rows)
    }
    first = '-collection_name "$COLLECTION" -collection_type "$KIND"'
    first += ' -host_os "$SYSTEM" -arch "$ARCHITECTURE" -queue "$QUEUE"'
    upload = '-target_os "$SYSTEM" -target_arch "$ARCHITECTURE"'
    return _pipeline("helix.yml", pipeline, first, upload, matrix=_matrix(matrix))


def matrix_pipeline(pipeline: Pipeline, row: Row) -> str:
    """For teams with no Helix: a job for each partition."""
    words = ["-collection_name", row.name, "-collection_type", row.type, "-queue", row.queue]
    partitions = {
        f"partition{index}": {"partition": str(index)} for index in range(len(pipeline.items))
    }
    upload = f"-target_os {row.os} -target_arch {row.arch}"
    return _pipeline(
        "matrix.yml",
        pipeline,
        _shell_words(words),
        upload,
        image=_IMAGES[row.os],
        partitions=_matrix(partitions),
    )
