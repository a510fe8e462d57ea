"""Source lines in listings, checked by a constant that only one line of the source has."""

import re
import shutil
from pathlib import Path

import pytest
from support import spmi_json

from spmi.compare.model import FORMAT_VERSION, Report
from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.finder import Finder
from spmi.support import records
from spmi.support.locations import Cache

FIRST = 0x5A0000


def program(salt):
    """Each statement stores a number that tells its line. Half of them are in inlined methods."""
    lines = ["using System.Runtime.CompilerServices;", "static class Lines {"]

    def statements(count):
        for _ in range(count):
            lines.append(f"    seen = x ^ {FIRST + len(lines) + 1};")

    lines.append("  static volatile int seen;")
    lines.append("  static System.Collections.Generic.List<int> list;")
    for number in range(12):
        lines.append(f"  [MethodImpl(256)] static void Inner{number}<T>(int x) {{")
        statements(2)
        lines += ["  }", f"  [MethodImpl(256)] static void Middle{number}(int x) {{"]
        statements(2)
        lines += [f"    Inner{number}<long>(x);", "  }"]
        lines += [f"  [MethodImpl(8)] static void Outer{number}(int x) {{", f"    seen = {salt};"]
        statements(2)
        lines += ["    for (; x > 0; x--) {", f"      Middle{number}(x);"]
        statements(1)
        lines.append(f"    list.Add({FIRST + len(lines) + 1});")  # whose code has no source
        lines.append("    }")
        statements(2)
        lines.append("  }")
    calls = "".join(f"Outer{number}(a.Length);" for number in range(12))
    return "\r\n".join([*lines, f"  static void Main(string[] a) {{ list = new(); {calls} }}", "}"])


@pytest.mark.parametrize(("debug", "series"), [("portable", "10.0"), ("embedded", "9.0")])
def test_each_instruction_has_the_line_that_holds_its_constant(sdk, tools_cache, debug, series):
    sdk = Finder(Cache(tools_cache)).sdk(None, series)
    for side, salt in (("base", 1), ("diff", 2)):
        Path(side).mkdir()
        copy_references(sdk, Path(side))
        Path(side, "Lines.cs").write_text(program(salt), encoding="utf-8-sig", newline="")
        compile_program(
            sdk, Path(side).absolute(), "bin/Lines.dll", ["Lines.cs", f"-debug:{debug}"]
        )
    sides = ["-base_dir", "base", "-diff_dir", "diff", "-output_dir", "out", "--no_heat"]
    result = spmi_json("compare", *sides, "--", "dotnet", "bin/Lines.dll")
    shutil.rmtree("base")
    shutil.rmtree("diff")
    again = spmi_json("asmdiffs", *result["command"].split()[2:])

    for path in (result["reports"]["json"], again["reports"]["json"]):
        report = records.from_json(Report, Path(path).read_text(), FORMAT_VERSION, "", "")
        lines = [line for each in report.changes for run in each.aligned() for line in run.diff]
        marked = [(line, re.search(r"xor .*0x(5A\w{4})$", line.text)) for line in lines]
        numbers = {line: int(found[1], 16) for line, found in marked if found}
        assert len(numbers) >= 108
        assert sum(bool(line.place.inlinee) for line in numbers) >= 48
        for line, number in numbers.items():
            assert (line.place.file, line.place.line) == ("Lines.cs", number - FIRST)
            assert line.place.text == f"seen = x ^ {number};"
        stores = [(line, re.search(r"mov .*0x(5A\w{4})$", line.text)) for line in lines]
        added = [(line.place.line, int(found[1], 16) - FIRST) for line, found in stores if found]
        assert len(added) >= 12
        assert [each for each in added if each[0] != each[1]] == []
