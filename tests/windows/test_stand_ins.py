"""Branches that only Windows takes, run here with its part played by a stand-in."""

import subprocess
import sys
from pathlib import Path

from spmi.dotnet.settings import without_strays

CLICK_ON_WINDOWS = """
import click.core, os, types
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
from spmi.cli.main import main
main()
"""


def test_wildcards_reach_spmi_as_they_were_typed():
    Path("a.mch").touch()
    command = [sys.executable, "-c", CLICK_ON_WINDOWS, "*"]
    assert "no command '*'" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_shims_variables_are_strays_in_capitals_too():
    environment = {"SUPERPMISHIMFILTER": "Main", "SUPERPMI_CACHE_DIRECTORY": "cache"}
    assert without_strays(environment)[1] == ["SUPERPMISHIMFILTER"]
