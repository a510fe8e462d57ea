"""Imports point down the table in docs/architecture.md."""

import ast
import re

from support import ROOT


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `spmi/(\w+)/` \|", table, re.MULTILINE)
    package = ROOT / "spmi"
    assert sorted(layers) == sorted(path.parent.name for path in package.glob("*/__init__.py"))
    upward = []
    for path in package.rglob("*.py"):
        top = path.relative_to(package).parts[0]
        above = layers[: layers.index(top)] if top in layers else layers
        prefixes = tuple(f"spmi.{layer}." for layer in above)
        if top not in ("__init__.py", "__main__.py"):
            upward += [(path, name) for name in imported(path) if f"{name}.".startswith(prefixes)]
    assert not upward
