"""Checks the verdicts and causes of `spmi compare` against seeded edits.

edited/edits.toml has the edits. The truth is what the JIT prints in runs with no recorder.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edited_builds import SETTINGS, Builds
from judging import Judgement, judge, passes, share
from seeded import Case, case_name, random_pairs, read_edits, read_sources

from spmi.ops.workspace import Workspace

VERDICTS = ("right", "inconclusive", "false same", "false different")
CASES_AT_ONCE = 2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-edit", action="append", metavar="NAME", help="only this edit, group, or pair as A+B"
    )
    parser.add_argument("-type", choices=list(SETTINGS), help="only this collection type")
    parser.add_argument("-pairs", type=int, help="how many random pairs: 20, or with -edit none")
    parser.add_argument("-seed", type=int, default=1, help="of the random pairs")
    parser.add_argument("-keep", type=Path, metavar="DIR", help="a new folder for all files")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists")
    if arguments.pairs is None:
        arguments.pairs = 0 if arguments.edit else 20
    return arguments


def chosen_cases(names: Sequence[str] | None, pairs: int, seed: int) -> list[Case]:
    edits = {edit.name: edit for edit in read_edits()}
    cases: list[Case] = []
    for name in names or edits:
        if group := [edit for edit in edits.values() if edit.group == name]:
            cases += [(edit,) for edit in group]
        elif set(name.split("+")) <= set(edits):
            cases.append(tuple(edits[part] for part in name.split("+")))
        else:
            sys.exit(f"edited/edits.toml has no edit or group {name!r}")
    alone = [case[0] for case in dict.fromkeys(cases) if len(case) == 1]
    return list(dict.fromkeys([*cases, *random_pairs(read_sources(), alone, pairs, seed)]))


def judge_all(builds: Builds, cases: Sequence[Case], kind: str) -> dict[Case, Judgement]:
    base = builds.base_runs(kind)

    def judge_one(case: Case) -> Judgement:
        truth, result = builds.truth(case, kind, base), builds.compare(case, kind)
        methods = "".join(f"{name}\n" for name in sorted(truth.methods))
        (builds.folder(case) / f"{kind}.truth.txt").write_text(methods, encoding="utf-8")
        outcomes = f"{result['outcome']} (truth: {truth.right_outcome})"
        sys.stderr.write(f"{kind} {case_name(case)}: {outcomes}\n")
        return judge(case, truth, result)

    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        return dict(zip(cases, pool.map(judge_one, cases), strict=True))


def print_table(judgements: Mapping[str, Mapping[Case, Judgement]]) -> None:
    print(
        "| Edits | Type | Cases | Right | Inconclusive | False `same` | False `different` "
        "| Changes that name the edit | Changed methods listed |"
    )
    print("|---|---|" + "--:|" * 7)
    for kind, cases in judgements.items():
        rows = defaultdict[str, Counter[str]](Counter)
        for case, judgement in cases.items():
            rows[case[0].group if len(case) == 1 else "pairs"].update(judgement.counts)
        rows["**all**"] = sum(rows.values(), Counter())
        for group, counts in rows.items():
            cells = [group, f"`{kind}`", *(str(counts[key]) for key in ("cases", *VERDICTS))]
            cells.append(share(counts["named"], counts["changes"]))
            cells.append(share(counts["listed"], counts["methods"]))
            print(f"| {' | '.join(cells)} |")


def print_faults(judgements: Mapping[str, Mapping[Case, Judgement]]) -> None:
    for kind, cases in judgements.items():
        for case, judgement in cases.items():
            if judgement.faults:
                print(f"\n-edit {case_name(case)} -type {kind}")
                print("\n".join(f"    {fault}" for fault in judgement.faults))


def main() -> None:
    arguments = parse_arguments()
    cases = chosen_cases(arguments.edit, arguments.pairs, arguments.seed)
    kinds = [arguments.type] if arguments.type else list(SETTINGS)
    with tempfile.TemporaryDirectory() as scratch:
        builds = Builds(Workspace().engine.sdk(), Path(arguments.keep or scratch).resolve())
        builds.build(cases)
        judgements = {kind: judge_all(builds, cases, kind) for kind in kinds}
    print_table(judgements)
    print_faults(judgements)
    totals = [
        sum((each.counts for each in of_kind.values()), Counter[str]())
        for of_kind in judgements.values()
    ]
    sys.exit(0 if all(map(passes, totals)) else 1)


if __name__ == "__main__":
    main()
