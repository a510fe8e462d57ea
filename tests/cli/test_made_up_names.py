"""A name that a program gave to a dynamic method is a value of its run."""

import os
import subprocess
from pathlib import Path

from support import collect, command, spmi


def test_methods_shows_it_only_at_a_terminal_or_if_asked(program):
    collect("c.mch", "--", "dotnet", program("MadeUp"), "1")
    arguments = ["methods", "c.mch", "-method", "*Tenant*"]
    assert ":<hidden>(" in spmi(*arguments).stdout
    assert "TenantQzx" not in spmi("methods", "c.mch", "--json").stdout
    assert "TenantQzx" not in spmi("methods", "c.mch", "-method", "TenantQz", code=1).stderr
    assert "TenantQzx" in spmi(*arguments, "--show_values").stdout
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stdout:
        subprocess.run(command(*arguments), stdout=stdout, check=True)
        assert b"TenantQzx" in shown.read(4096)


def test_a_profile_holds_it_only_if_asked(program):
    def folded(*flags):
        spmi("profile", "record", *flags, "--", "dotnet", program("MadeUp"), "300")
        return Path("cpu.folded").read_text()

    hidden = folded()
    assert "dynamicClass.<hidden>" in hidden
    assert "TenantQzx" not in hidden
    assert "dynamicClass.TenantQzx" in folded("--show_values")
