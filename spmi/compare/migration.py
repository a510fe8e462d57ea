"""Brings a stored report of format 4 or earlier, which knew no causes, up to date."""

from typing import Any

from spmi.compare.parts import packed, unpacked

_LAST_WITHOUT_CAUSES = 4
_LACK = 5  # its place in a stored pair


def migrate(report: Any) -> None:
    if report["format_version"] > _LAST_WITHOUT_CAUSES:
        return
    for collection in report.get("collections", ()):
        if pairing := collection.get("pairing"):
            diffs = sum(totals["diffs"] for totals in collection["groups"].values())
            has_a_change = pairing["has_two_jits"] or pairing["has_two_builds"]
            is_steady = has_a_change and not pairing["is_tiered"]
            pairing["proven"] = diffs if is_steady else pairing.get("edits", 0)
            pairing["has_control"] = pairing["noise"] is not None
        if pairs := collection.get("pairs"):
            blocks = (unpacked(block) for block in pairs["blocks"])
            pairs["blocks"] = [packed([*map(_with_causes, rows)]) for rows in blocks]


def _with_causes(row: list[object]) -> list[object]:
    if row[_LACK] == "certainty":
        row[_LACK] = "variant"
    return [*row, [], False]
