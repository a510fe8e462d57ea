"""What a program read while it ran is in nothing that is made to be passed on."""

import base64
import contextlib
import json
import re
import struct
import uuid
import zlib
from pathlib import Path

import pytest
from support import collect, spmi, spmi_json

from spmi.engines.replay_types import Compilation, Meaning
from spmi.listing.values import without_values
from spmi.mch.header import ContextInfo, Trait
from spmi.mch.names import public_name

TEXTS = {"TEXT": "Qzjxw", "TREE": "KvQ7pLm3Zx9WbYc5Rt2", "REGEX": "WvKqZjXy", "NAME": "Jq8Vz4Xk"}
NUMBERS = {"PIN": 4821, "KEY": 0x5EC2E7A1C0FFEE77, "BRANCH": 73519, "NUMBER": 91827364}
NUMBERS |= {"LENGTH": 6173, "EMITTED": 52817}
RATE, GUID = 1234.5678, "c0ffee11-5ec2-e7a1-9b3d-7e57ab1e0dd5"
SECRETS = {**TEXTS, **NUMBERS, "RATE": RATE, "GUID": GUID}
ENVIRONMENT = {f"SECRET_{name}": value for name, value in SECRETS.items()}
ENVIRONMENT["DOTNET_SYSTEM_TEXT_REGULAREXPRESSIONS_PATTERNINNAME"] = "1"
RAW = ["-jitoption", "JitDisasmDiffable=0", "-jitoption", "JitDisasmWithCodeBytes=1"]


def spellings(name):
    """Each way in which a listing could give that secret, or a piece of it, in lower case."""
    value = SECRETS[name]
    if name in NUMBERS:
        for near in range(value - 1, value + 0x20):  # folded with a constant or an array's header
            yield from (f"0x{each:x}{end}" for each in (near, -near % 2**32) for end in " ]\n")
        yield from (f"{sign}{value}{end}" for sign in " -" for end in " ]\n")
        yield value.to_bytes(8 if value >> 32 else 4, "little").hex() + " "  # as code bytes
        return
    yield str(value).lower()
    if name in TEXTS:
        data = value.encode("utf-16-le")
    else:
        data = uuid.UUID(value).bytes_le if name == "GUID" else struct.pack("<d", value)
    for at in range(0, len(data) - 5, 2):  # in a constant or in data
        yield data[at : at + 6][::-1].hex().lstrip("0")


def is_spelt_out(name, text):
    """By compares of one character each."""
    operands = (rf", {ord(char)}\n" for char in TEXTS.get(name, "")[1:4])
    return name in TEXTS and re.search("(?s:.{0,600}?)".join(operands), text)


def unpacked(text):
    """With the strings of its JSON unescaped, and what those hold compressed."""
    yield text
    for literal in re.findall(r'"(?:[^"\\\n]|\\.){40,}"', text):
        with contextlib.suppress(ValueError, zlib.error):
            yield (inner := json.loads(literal))
            yield zlib.decompress(base64.b64decode(inner)).decode()


def found_in(*paths, printed=""):
    files = [file for path in map(Path, paths) for file in [path, *path.rglob("*")]]
    texts = [file.read_text(errors="replace") for file in files if file.is_file()]
    whole = "\n".join({each for text in [printed, *texts] for each in unpacked(text)}).lower()
    return {
        name
        for name in SECRETS
        if any(each in whole for each in spellings(name)) or is_spelt_out(name, whole)
    }


@pytest.fixture(scope="module")
def recordings(once, program):
    """`other` is the old build with another PIN."""

    def build(folder):
        runs = {"old": ((), {}), "new": (("NEW",), {}), "other": ((), {"SECRET_PIN": 7319})}
        for name, (symbols, changed) in runs.items():
            flags = ["-log_file", folder / "logs/spmi.log", "-log_dir", folder / "logs" / name]
            flags += ["-shadow_jit_option", "JitNoInline=1"]  # which changes each of its methods
            command = ["dotnet", program("Secrets", *symbols)]
            collect(folder / f"{name}.mch", *flags, "--", *command, env=ENVIRONMENT | changed)

    return once("secrets", build)


def sides(folder, diff):
    return ["-base_mch_files", folder / "old.mch", "-diff_mch_files", folder / f"{diff}.mch"]


def listings(result, method):
    (change,) = (each for each in result["changes"] if f":{method}(" in each["name"])
    files = (Path("out/asm.old", side, f"{change['context']}.dasm") for side in ("base", "diff"))
    return [file.read_text() for file in files]


@pytest.mark.parametrize("kind", ["two recordings", "one recording", "raw partition"])
def test_secrets_are_in_a_report_only_if_they_are_asked_for(recordings, kind):
    one = ["-mch_files", recordings / "old.mch", "-diff_jit_option", "JitNoInline=1"]
    flags = {
        "two recordings": sides(recordings, "new"),
        "one recording": one,
        "raw partition": [*one, *RAW, "-partition_count", 1, "-partition_index", 0],
    }[kind]

    def found(folder, *more):
        output = ["-output_dir", folder, "-log_file", f"{folder}/spmi.log", "-show", "unified"]
        done = spmi("asmdiffs", *flags, *output, *more)
        return found_in(folder, printed=done.stdout + done.stderr)

    assert not found("hidden")
    too_wide_to_be_diffable = {"KEY", "NUMBER"} if kind == "one recording" else set()
    assert found("shown", "--show_values") == set(SECRETS) - too_wide_to_be_diffable
    assert "--show_values" in json.loads(Path("shown/diff_summary.json").read_text())["command"]


def test_secrets_are_in_no_manifest_plan_or_log(recordings, program):
    flags = ["-collection_type", "run", "-output_dir", "plan", "-log_file", "spmi.log"]
    spmi("plan", *flags, "--", "dotnet", program("Secrets"), env=ENVIRONMENT)
    assert not found_in("plan", "spmi.log", recordings / "logs", *recordings.glob("*.json"))


def test_a_listing_names_the_field_and_keeps_what_is_no_value(recordings):
    result = spmi_json("asmdiffs", *sides(recordings, "new"), "-output_dir", "out")
    _, key = listings(result, "Key")
    assert "derive from Secret:Key." in key
    assert '"a literal of the source"' in key
    assert "; Secret:Chosen = <hidden 1>\n" in listings(result, "Chosen")[1]
    assert "[rsp+0x08]" in listings(result, "Tenant")[1]
    assert "hidden" not in listings(result, "Harmless")[1]
    printed = spmi("disasm", "-mch_files", recordings / "old.mch", "-method", "Inlined").stdout
    assert found_in(printed=printed) == {"PIN"}


def test_a_difference_in_a_hidden_value_shows(recordings):
    result = spmi_json("asmdiffs", *sides(recordings, "other"), "-output_dir", "out")
    base, diff = (text.splitlines() for text in listings(result, "Inlined"))
    differing = [both for both in zip(base, diff, strict=True) if len(set(both)) > 1]
    assert differing == [tuple(f"       cmp      edi, <hidden {n}>" for n in (1, 2))]


def hidden(title, *lines, meaning=None):
    listing = "\n".join([f"; Assembly listing for method {title} (FullOpts)", *lines])
    outcome = Compilation(1, "succeeded", listing=listing, meaning=meaning)
    return without_values(outcome, outcome)[0]


def test_a_dump_in_a_listing_is_hidden_with_it():
    lines = ["N001 [000003] ----- * CNS_INT int 4821", "IL_0000  20 d5 12 00 00 ldc.i4"]
    text = hidden("P:M()", *lines, meaning=Meaning(is_complete=True, fields_read=["P:Pin"]))
    assert text.splitlines()[2:] == ["<hidden 1>", "<hidden 2>"]


def test_with_a_core_root_only_names_tell_what_is_generated():
    kept = ["       cmp      edi, 75", "       mov      rax, 0xD1FFAB1E", "RWD08  \tdd\tG_M1_IG03"]
    gone = ["       mov      ecx, 0x5792CA4", "RWD00  \tdq\t4093h", "       push     rax ; 'Qz'"]
    text = hidden("P:M()", *kept, *gone)
    assert [line for line in (*kept, *gone) if line in text] == kept
    text = hidden("(dynamicClass):AllowsBob(int):int", *kept)
    assert "Bob" not in text
    assert "75" not in text


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("(dynamicClass):lambda_method12(int)", "(dynamicClass):lambda_method12(int)"),
        ("R:Regex1_Scan_(a|b):c(int)", "R:Regex1_Scan_<hidden>(int)"),
        ("Owner:Allows bob\n(int)", "Owner:<hidden>(int)"),
    ],
)
def test_a_generated_method_keeps_only_a_name_that_dotnet_gave_it(name, public):
    assert public_name(ContextInfo(1, name, traits=Trait.GENERATED)) == public
    assert public_name(ContextInfo(1, name, traits=0)) == name
