"""Writes the Helix project and the Azure Pipelines YAML, from the templates in helix/."""

import math
import os
import re
import shlex
from collections.abc import Sequence

import attrs
import jinja2

from spmi.support.locations import data_folder

_IMAGES = {"linux": "ubuntu-latest", "windows": "windows-latest", "osx": "macOS-latest"}
AGENT_ARCH = "x64"  # that of all those images


@attrs.frozen
class WorkItem:
    name: str
    seconds: float  # its time limit
    downloads: Sequence[str]


@attrs.frozen(kw_only=True)
class Row:
    """One collection that a pipeline makes."""

    job: str
    platform: str
    queue: str
    arguments: Sequence[str]  # for `spmi helix generate`
    has_merge_tools: bool

    @property
    def image(self) -> str:
        return _IMAGES[self.platform.partition("-")[0]]


@attrs.frozen(kw_only=True)
class Pipeline:
    rows: Sequence[Row]
    partitions: int
    minutes: int  # the time limit of a job
    allow_partial: bool
    store: str
    spmi_source: str
    trigger_paths: Sequence[str]
    has_global_json: bool  # one that names an SDK


def is_windows_queue(queue: str) -> bool:
    """Helix itself goes by the name."""
    return "windows" in queue.lower()


def may_run(queue: str, system: str, arch: str) -> bool:
    """As far as the queue's name tells."""
    words = set(queue.lower().split("."))
    is_arm = not words.isdisjoint({"arm", "arm32", "arm64", "armarch"})
    fits_system = is_windows_queue(queue) == (system == "windows")
    fits_system = fits_system and ("osx" in words) == (system == "osx")
    return fits_system and is_arm == arch.startswith("arm")


def project(queue: str, helix_type: str, items: Sequence[WorkItem]) -> str:
    """A command has nothing of the user's in it: the plan has that."""
    start = '"$HELIX_PYTHONPATH" "$HELIX_CORRELATION_PAYLOAD/run.py"'
    if is_windows_queue(queue):
        start = r'"%HELIX_PYTHONPATH%" "%HELIX_CORRELATION_PAYLOAD%\run.py"'
    template = _template("project.proj.j2")
    return template.render(queue=queue, helix_type=helix_type, items=items, start=start)


def helix_pipeline(pipeline: Pipeline) -> str:
    return _template("helix.yml.j2").render(pipeline=pipeline)


def matrix_pipeline(pipeline: Pipeline) -> str:
    """For teams with no Helix: the first row alone, with a job for each partition."""
    return _template("matrix.yml.j2").render(pipeline=pipeline)


def replay_pipeline(pipeline: Pipeline, report: str, summary: Sequence[str]) -> str:
    """`report` is the file that each work item leaves, and `summary` are flags of `summarize`."""
    return _template("replay.yml.j2").render(pipeline=pipeline, report=report, summary=summary)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(data_folder("helix")),
        autoescape=jinja2.select_autoescape(["proj.j2"]),
        undefined=jinja2.StrictUndefined,
        variable_start_string="[[",  # pipelines use {{ themselves
        variable_end_string="]]",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"msbuild": _msbuild_text, "shell": _shell_words, "time_span": time_span}
    return environment.get_template(name)


def _msbuild_text(text: str) -> str:
    return re.sub(r"[%$@;'*?]", lambda match: f"%{ord(match[0]):02X}", text)


def time_span(seconds: float) -> str:
    """Helix falls back to five minutes if this does not parse, and 24:00:00 would mean 24 days."""
    minutes, second = divmod(math.ceil(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    clock = f"{hour:02}:{minute:02}:{second:02}"
    return f"{days}.{clock}" if days else clock


def _shell_words(words: Sequence[str]) -> str:
    """For bash, on one line of a YAML block."""
    return "".join(map(_inside_quotes, shlex.join(words)))


def _inside_quotes(character: str) -> str:
    """shlex has put single quotes around both kinds that change here."""
    if character == "$":
        return "$''"  # a pipeline expands $( and ${{ before bash sees a quote
    if character.isprintable():
        return character
    escapes = "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
    return f"'$'{escapes}''"
