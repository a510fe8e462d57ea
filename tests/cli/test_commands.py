"""Every command runs from end to end with only what it requires."""

import shlex
from pathlib import Path

import click
from support import spmi

from spmi.cli.main import spmi as top

# In order, as later ones use what earlier ones leave. `pgo mibc` needs a tool that is not here.
STORY = """
doctor
types
payloads
compare -diff_jit_option JitNoInline=1 -- dotnet {app} plain
collect -- dotnet {app} plain
info {mch}
methods {mch}
disasm {mch} -method Main
extract {mch} -method Main
merge-mch -pattern {mch} -output_mch_path merged.mch
upload -mch_files {mch}
upload-private -mch_files {mch} -private_store private
list-collections
download
pin Workload@1
prune -keep 1
replay
asmdiffs
tpdiff
metricdiff
summarize -summary_type asmdiffs -summaries {report}
cache
plan -collection_type run -output_dir plan -- dotnet {app} plain
run-partition plan -partition_index 0
helix generate -collection_type run -output_dir job -queue ubuntu.2204.amd64 -- dotnet {app} plain
pgo collect -output a.jit.gz -- dotnet {shapes} square 200000
pgo merge a.jit.gz -output b.jit.gz
pgo run -profile b.jit.gz -- dotnet {shapes} square 200000
profile record -- dotnet {shapes} spin 50
profile merge -output all.pprof {pprof}
profile check empty --expect_none
bench -- dotnet {app} plain
""".strip().splitlines()


def test_the_story_has_every_command():
    context = click.Context(top)
    names = []
    for name in top.list_commands(context):
        members = getattr(top.get_command(context, name), "commands", [""])
        names += [f"{name} {member}".strip() for member in members]
    untold = [name for name in names if not any(f"{s} ".startswith(f"{name} ") for s in STORY)]
    assert untold == ["pgo mibc"]


def test_each_command_with_only_its_required_arguments(runtime, workload, shapes):
    for folder in ("empty", "private"):
        Path(folder).mkdir()
    environment = {"SUPERPMI_CACHE_DIRECTORY": Path("cache").absolute(), "SPMI_OFFLINE": 1}
    environment["DOTNET_ROOT"] = runtime.root
    for line in STORY:
        known = {
            "app": workload,
            "shapes": shapes,
            "mch": next(Path().glob("Workload*.mch"), None),
            "report": next(Path().rglob("diff_summary.json"), None),
            "pprof": next(Path().glob("*.pprof"), None),
        }
        words = [word.format(**known) for word in shlex.split(line)]
        assert spmi(*words, env=environment, fresh=True).stdout, line
