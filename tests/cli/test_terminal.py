"""Names from workloads reach the terminal as text."""

import json
from pathlib import Path

from support import collect, payload_file, spmi

from spmi.support.console import for_terminal

ESCAPE = "\x1b]0;title\x07"
SPELT_OUT = r"\x1b]0;title\x07"


def check_spelt_out(text):
    assert SPELT_OUT in text
    assert not {"\x1b", "\x07"} & set(text)


def test_a_methods_name_is_spelt_out(program):
    collect("odd.mch", "--", "dotnet", program("Escapes"))
    odd = ["odd.mch", "-method", "*Odd*"]
    commands = [["methods", *odd, "--show_values"], ["disasm", *odd], ["disasm", *odd, "--json"]]
    *shown, facts = [spmi(*arguments) for arguments in commands]
    for done in shown:
        check_spelt_out(done.stdout)
    assert ESCAPE in json.loads(facts.stdout)["listings"][0]["name"]


def test_a_payloads_name_is_spelt_out(program):
    payloads = {
        "good": ["dotnet", program("Escapes")],
        f"bad{ESCAPE}": ["sh", "-c", f"echo '{ESCAPE}'; false"],
    }
    flags = ["-payload", payload_file(Path("p.toml"), **payloads), "-log_file", "log"]
    flags += ["-collection_type", "run", "-output_mch_path", "part.mch"]
    runs = [spmi("collect", *flags, "--allow_partial")]
    merge = ["merge-mch", "-pattern", "part.mch", "-output_mch_path", "all.mch"]
    upload = ["upload", "-mch_files", "part.mch", "-store", "store"]
    commands = [["info", "part.mch"], upload, merge, [*merge, "--allow_partial"]]
    runs += [spmi(*arguments, code=None) for arguments in commands]
    for done in runs:
        check_spelt_out(done.stdout + done.stderr)
    check_spelt_out(Path("log").read_text())


def test_only_what_steers_a_terminal_is_spelt_out():
    assert for_terminal("a\x1b[2J\x9b\r\u202eb") == r"a\x1b[2J\x9b\r\u202eb"
    plain = "é\u3000日\tcolumn\r\n\x1b[1mverdict\x1b[0m\n"
    assert for_terminal(plain) == plain
