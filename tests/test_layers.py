"""The rules of docs/architecture.md."""

import ast
import functools
import re
import subprocess
import sys
from collections import Counter

from support import ROOT

PACKAGE = ROOT / "spmi"
ENGINE_NAMES = {"builtin", "core_root"}
ENGINE_CLASSES = {"BuiltinEngine", "CoreRootEngine", "CoreRoot"}


@functools.cache
def modules():
    """Each one's path in the package, and its syntax tree."""
    paths = sorted(PACKAGE.rglob("*.py"))
    return [(path.relative_to(PACKAGE), ast.parse(path.read_bytes())) for path in paths]


@functools.cache
def imported(tree):
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and not node.level:
            names += (f"{node.module}.{alias.name}." for alias in node.names)
        elif isinstance(node, ast.Import):
            names += (f"{alias.name}." for alias in node.names)
    return names


def importers(prefix):
    """The top folders and modules that import something below `prefix`."""
    return {
        path.parts[0]
        for path, tree in modules()
        if any(name.startswith(f"{prefix}.") for name in imported(tree))
    }


def layers():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    return re.findall(r"^\| `spmi/(\w+)/` \|", table, re.MULTILINE)


def test_the_page_has_every_folder():
    assert sorted(layers()) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def test_the_page_names_only_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w[\w/]*/[\w.]+\.(?:py|cpp|html))`", page)
    places = [ROOT, PACKAGE, PACKAGE / "engines" / "builtin", PACKAGE / "report"]
    assert named
    assert [name for name in named if not any((place / name).exists() for place in places)] == []


def test_imports_point_down():
    order = layers()
    for position, layer in enumerate(order):
        assert importers(f"spmi.{layer}") & set(order[position + 1 :]) == set(), layer


def test_the_api_and_the_command_line_are_siblings():
    assert importers("spmi.cli") == {"cli", "__main__.py"}
    assert importers("spmi.api") == {"__init__.py"}


def test_only_the_command_line_imports_click():
    assert importers("click") == {"cli"}


def test_the_api_works_without_click():
    collection = next((ROOT / "tests" / "stored" / "1" / "collection").glob("*.mch"))
    script = """
import sys
sys.modules["click"] = None  # importing it now fails
import spmi
print(len(spmi.open_collection(sys.argv[1]).find("Shapes:Measure*")))
"""
    assert subprocess.check_output([sys.executable, "-c", script, collection]) == b"1\n"


def engine_questions(tree):
    """The lines that compare with an engine's name, or test for an engine's class."""
    for node in ast.walk(tree):
        is_isinstance = isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
        if not (is_isinstance or isinstance(node, ast.Compare | ast.match_case)):
            continue
        for part in ast.walk(getattr(node, "pattern", node)):
            names_one = isinstance(part, ast.Constant) and part.value in ENGINE_NAMES
            if names_one or (isinstance(part, ast.Name) and part.id in ENGINE_CLASSES):
                yield part.lineno


def test_only_engines_ask_which_engine_there_is():
    asking = {path for path, tree in modules() if any(engine_questions(tree))}
    assert {path.parts[0] for path in asking} == {"engines"}, asking
    assert importers("spmi.engines.builtin") == {"engines"}
    assert importers("spmi.engines.core_root.engine") == {"engines"}


def test_no_class_name_stands_twice():
    names = Counter(
        node.name for _, tree in modules() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_recording_needs_nothing_of_comparing():
    for layer in ("report", "compare", "listing", "replay"):
        assert importers(f"spmi.{layer}") <= {"api.py", "cli", "ops", "report", "compare", layer}


def test_no_function_takes_loose_keywords():
    loose = [
        (path, node.lineno)
        for path, tree in modules()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.args.kwarg
    ]
    assert loose == []
