"""Checks that `spmi compare` under PGO finds nothing in equal builds, and only what was planted.

The workload is the bundled ASP.NET service, or one that follows `--` as a command or as flags:

    steadiness.py -folder bin/Release/net10.0 -- dotnet app.dll
    steadiness.py -folder checkout -- -benchmark_project bench -benchmark_filter '*Parse*'
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from comparing import Result, compare, parse_with_a_workload
from judging import described, names_an_edit, share
from seeded import planted, read_edits

from spmi.dotnet.csharp import compile_program, copy_references, write_runtime_config
from spmi.dotnet.hosting import ASPNET
from spmi.dotnet.installation import Sdk, versions_in
from spmi.ops.workspace import Workspace
from spmi.workloads import bundled

KIND = "run_pgo"
WRONG_KINDS = ("edit", "declaration", "layout", "no cause")  # between equal copies
ENOUGH = 0.9  # of the outcomes that are `same`, and of the changes that name a planted edit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-count", type=int, default=20, help="comparisons of equal copies: 20")
    parser.add_argument("-duration", type=float, help="seconds of load: the payload's own")
    parser.add_argument("-folder", type=Path, metavar="DIR", help="copy it for your own workload")
    parser.add_argument("-keep", type=Path, metavar="DIR", help="a new folder for all files")
    arguments = parse_with_a_workload(parser)
    if arguments.folder and arguments.duration:
        parser.error("-duration is the service's. Put that of your workload after --")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists")
    return arguments


def service_flags(built: Path, duration: float | None) -> list[str]:
    """The bundled payload, but run in each side's folder."""
    (payload,) = bundled.read_set("aspnet").members
    service = payload.service
    load = [str(built / word) if word.endswith(".dll") else word for word in service.load]
    flags = ["--disable_r2r", "-ready", str(service.ready), "-load", shlex.join(load)]
    return [*flags, "-duration", str(duration or service.duration), "--", *payload.command]


def compile_service(sdk: Sdk, folder: Path) -> None:
    copy_references(sdk, folder)
    packs = sdk.runtime.root / "packs" / f"{ASPNET}.Ref"
    references = sorted(packs.glob(f"{versions_in(packs, sdk.runtime.series)[0]}/ref/*/*.dll"))
    flags = [f"-r:ref/{Path(shutil.copy(file, folder / 'ref')).name}" for file in references]
    compile_program(sdk, folder, "bin/Service.dll", ["Service.cs", *flags])
    write_runtime_config(folder / "bin/Service.runtimeconfig.json", sdk.runtime.series, ASPNET)
    shutil.rmtree(folder / "ref")


def kinds_of_cause(result: Result) -> Counter[str]:
    """A change counts once for each kind that it has."""
    kinds = Counter[str]()
    for change in result["changes"]:
        kinds.update({cause["kind"] for cause in change.get("causes", ())} or {"no cause"})
    return kinds


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def print_result(label: str, result: Result) -> None:
    print(f"{label}: {result['outcome']}; changes: {listed(kinds_of_cause(result))}", flush=True)
    for reason in result["reasons"]:
        print(f"    {reason}", flush=True)


def check_equal_copies(root: Path, workload: Sequence[str], count: int, *, keep: bool) -> bool:
    outcomes, kinds = Counter[str](), Counter[str]()
    for number in range(1, count + 1):
        output = root / f"equal-{number}"
        result = compare(root / "a", root / "b", KIND, output, workload)
        print_result(f"Equal copies, {number} of {count}", result)
        outcomes[result["outcome"]] += 1
        kinds += kinds_of_cause(result)
        if not keep:  # the recordings are large
            shutil.rmtree(output, ignore_errors=True)
    print(f"Outcomes: {listed(outcomes)}")
    print(f"Listed changes by kind of cause: {listed(kinds)}")
    wrong = outcomes["different"] + outcomes["failed"] + sum(kinds[kind] for kind in WRONG_KINDS)
    return not wrong and outcomes["same"] >= ENOUGH * count


def check_planted_edits(sdk: Sdk, root: Path, workload: Sequence[str]) -> bool:
    edits = tuple(read_edits("service.toml"))
    source = Path(shutil.copytree(root / "a", root / "edited"), "Service.cs")
    (text,) = planted({source.name: source.read_text(encoding="utf-8")}, edits).values()
    source.write_text(text, encoding="utf-8")
    compile_service(sdk, source.parent)

    result = compare(root / "a", source.parent, KIND, root / "planted", workload)
    print_result(f"{len(edits)} planted edits", result)
    changes = result["changes"]
    strays = [change for change in changes if not names_an_edit(change, edits)]
    for change in strays:
        print(f"    names no planted edit: {described(change)}")
    found = [edit for edit in edits if any(names_an_edit(change, (edit,)) for change in changes)]
    traced = len(changes) - len(strays)
    print(f"Listed changes that trace to them: {share(traced, len(changes))}")
    print(f"Edits that a change names: {len(found)} of {len(edits)}")
    return result["outcome"] == "different" and traced >= ENOUGH * len(changes)


def main() -> None:
    arguments = parse_arguments()
    workspace = Workspace()
    folder, workload = arguments.folder, arguments.workload
    if not folder:
        folder = bundled.built("aspnet", workspace.engine.sdk(), workspace.cache)
        workload = service_flags(folder, arguments.duration)
    elif not workload[0].startswith("-"):
        workload = ["--", *workload]

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(arguments.keep or scratch).resolve()
        for side in ("a", "b"):
            shutil.copytree(folder, root / side, symlinks=True)
        passed = check_equal_copies(root, workload, arguments.count, keep=bool(arguments.keep))
        if not arguments.folder:
            passed &= check_planted_edits(workspace.engine.sdk(), root, workload)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
