"""A value of the wrong kind in a stored file is named, and never converted."""

import json
from pathlib import Path

import pytest
from support import ROOT

from spmi.collect.plan import read_plan
from spmi.support.errors import DamagedError

STORED = ROOT / "tests" / "stored" / "2" / "plan" / "plan.json"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"name": 7}, "`name` has a value of the wrong kind"),
        ({"engine": "steam"}, "`engine` has"),
        ({"is_strict": "no"}, "`is_strict` has"),
        ({"max_dropped_percent": "1"}, "`max_dropped_percent` has"),
        ({"max_failed_percent": True}, "`max_failed_percent` has"),
        ({"partitions": [[0.5]]}, "`partitions` has"),
        ({"executables": "abc"}, "`executables` has"),
        ({"jit_options": [["a", "b"]]}, "`jit_options` has"),
        ({"shadows": []}, "`shadows` has"),
        ({"shadows": {"wide": 1}}, "`shadows.wide` has"),
        ({"payloads": [{}]}, "`payloads.name` is missing"),
    ],
)
def test_the_field_is_named(change, problem):
    Path("plan.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(DamagedError, match=f"plan.json is damaged: {problem}"):
        read_plan(Path("plan.json"))
