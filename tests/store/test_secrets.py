"""No SAS, password or key is ever shown or written, wherever in an address it was given.

Every secret is made up. Every address is that of a server of the test's own.
"""

import base64
import datetime
import os
import re
import urllib.parse
from pathlib import Path

import click
import pytest
from azure.storage.blob import generate_container_sas
from azurite import ACCOUNT, KEY
from stores import stored_copy
from support import manifest, spmi, stride

from spmi.cli.main import spmi as root_command
from spmi.support.secrets import has_secret, redact

MARK = "MADEUP"
MARKED_KEY = base64.b64encode(base64.b64decode(MARK + "AA") + bytes(58)).decode()
CONNECTION_STRING = "AZURE_STORAGE_CONNECTION_STRING"
ADDRESS_KINDS = ("ADDRESS", "SOURCE", "STORE", "URL")  # as the help calls a flag's value


def marked_addresses(host):
    """The first of them go to every flag. The rest go to one flag of each kind, in turns."""
    box = f"{host}/{ACCOUNT}/box"
    return [
        f"http://user:{MARK}@{box}",
        f"http://{box}?sv=1&sig={MARK}",
        f"sig={MARK}&sv=1",
        f"https://{MARK}@{box}",
        f"http://user:a/b?c#d@{MARK}@{box}",
        f"tcp://user:{MARK}@{host}",
        f"tcp://{host}?token={MARK}",
        f"http://{box}?token={MARK}",
        f"http://{box}#{MARK}",
        f"http://{box}&sig={MARK}",
        f"http://{box}%3Fsig%3D{MARK}",
        f"http://{box};AccountKey={MARK}",
        f" HTTP://{box}?SIG={MARK}",
        f"user:{MARK}@{box}",
        f"{box}?sig={MARK}",
        f"az://user:{MARK}@box",
        f"az://box?sig={MARK}",
        f"BlobEndpoint=http://{host}/{ACCOUNT};SharedAccessSignature=sig={MARK}&sv=1",
        f"accountname={ACCOUNT};accountkey={MARK}",
        MARKED_KEY,
    ]


def address_flags(group=root_command, words=()):
    """Found from the declarations, so that a new flag or command is tested too."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from address_flags(command, (*words, name))
            continue
        for param in command.params:
            if param.name == "ready":  # it would be waited for, and has a test of its own
                continue
            if param.metavar in ADDRESS_KINDS or param.name == "private_store":
                yield " ".join([*words, name]), param.opts[0]


class Commands:
    """Each command, with what else it needs to get as far as its addresses."""

    def __init__(self, runtime, assembly):
        dotnet = ["-dotnet", runtime.root]
        recording = ["-collection_type", "run", *dotnet]
        self._workload = ["--", "dotnet", assembly]
        self._needs = {
            "collect": [*recording, "--overwrite", "-worker_wait", 0.1],
            "helix generate": [*recording, "-partition_count", 1],
            "upload": ["-mch_files", "a.mch"],
            "upload-private": ["-mch_files", "a.mch"],
            "pin": ["a"],
            "prune": ["-keep", 1],
            "disasm": [*dotnet, "-c", 1],
            "extract": [*dotnet, "-c", 1, "-output", "one.mc", "--overwrite"],
            "tpdiff": [*dotnet, "-c", 1, "-measure", "time"],
            **dict.fromkeys(("replay", "asmdiffs", "metricdiff", "doctor"), dotnet),
        }
        self.listed = []

    def add(self, name, *flags, environment=None, code=None):
        arguments = [*name.split(), *self._needs.get(name, []), *flags, "--offline", "--json"]
        arguments += ["-spmi_location", "cache", "-log_file", "log", "-log_level", "debug"]
        if name == "helix generate":
            arguments += ["-output_dir", f"job{len(self.listed)}"]
        if name in ("collect", "helix generate"):
            arguments += self._workload
        self.listed.append((arguments, environment or {}, code))

    def run_and_find(self, secrets):
        leaks = []
        for arguments, environment, code in self.listed:
            done = spmi(*arguments, env=environment, code=code)
            assert not re.search("has no option|Missing option", done.stderr), arguments
            if any(secret in done.stdout + done.stderr for secret in secrets):
                leaks.append((environment, done))
        return leaks + files_with(secrets)


def files_with(secrets):
    found = []
    for path in Path().rglob("*"):
        content = os.fsencode(path) + (path.read_bytes() if path.is_file() else b"")
        if any(secret.encode() in content for secret in secrets):
            found.append(path)
    return found


def test_a_secret_in_any_address_is_found_nowhere(proxy, runtime, program, standin, monkeypatch):
    monkeypatch.setenv("SPMI_STORE_RETRIES", "0")
    stored_copy("a.mch")
    commands = Commands(runtime, program("Escapes"))
    host = f"127.0.0.1:{proxy.server_port}"
    addresses = marked_addresses(host)
    flags = list(address_flags())
    assert {"-store", "-private_store", "-jit_store", "-executor"} <= {flag for _, flag in flags}

    # Secrets that work.
    with proxy.account.container() as container:
        container.create_container()
    name = container.container_name
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    token = generate_container_sas(ACCOUNT, name, KEY, permission="rwdl", expiry=expiry)
    signed = f"{proxy.account.url}/{name}?{token}"
    signature = urllib.parse.parse_qs(token)["sig"][0]
    with_key = {CONNECTION_STRING: proxy.account.connection_string}
    with_sas = {
        CONNECTION_STRING: f"BlobEndpoint={proxy.account.url};SharedAccessSignature={token}"
    }
    commands.add("upload", "-store", f"az://{name}", environment=with_key, code=0)
    commands.add("download", "-store", f"az://{name}", environment=with_sas, code=0)
    commands.add("replay", "--force_download", environment={"SPMI_STORE": signed}, code=0)
    private = {"SUPERPMI_PRIVATE_STORE": signed}
    commands.add("download", "--force_download", environment=private, code=0)
    for command, flag in flags:
        if flag == "-store" and command not in ("helix generate", "upload-private"):
            commands.add(command, flag, signed, code=0 if command != "doctor" else None)

    # Secrets that do not.
    tried = set()
    for command, flag in flags:
        kind = (flag, command in ("upload", "helix generate"))
        rarer = [] if kind in tried else addresses[2 + len(tried) % stride(3) :: stride(3)]
        for address in addresses[:2] + rarer:
            commands.add(command, flag, address)
        tried.add(kind)
    baseline = ["-core_root", standin.root, "-base_git_hash", "0" * 40, "-mch_files", "a.mch"]
    baseline = ["asmdiffs", *baseline, "--offline", "-spmi_location", "cache", "-log_file", "log"]
    for address in addresses:
        for variable in ("SPMI_STORE", "SUPERPMI_PRIVATE_STORE"):
            commands.add("list-collections", environment={variable: address})
        commands.listed.append((baseline, {"SPMI_JIT_STORE": address}, None))
        commands.listed.append(([*baseline, "-jit_store", address], {}, None))
    for text in [
        f"BlobEndpoint=http://user:{MARK}@{host}/{ACCOUNT};AccountName={ACCOUNT};AccountKey={MARK}",
        f"BlobEndpoint=http://{host}/{ACCOUNT};AccountName={ACCOUNT};AccountKey={MARKED_KEY}",
        f"BlobEndpoint=http://{host}/{ACCOUNT};SharedAccessSignature=sig={MARK}&sv=1",
        f"BlobEndpoint=http://{host}/{ACCOUNT}?sig={MARK}",
        f"accountkey={MARK}",
        MARK,
    ]:
        for command in ("download", "doctor"):
            commands.add(command, "-store", "az://box", environment={CONNECTION_STRING: text})

    # Addresses where none belongs.
    for address in addresses[:3]:
        commands.add("download", address, code=2)
        commands.add("replay", "-mch_files", address, code=2)
        commands.add("asmdiffs", "-mch_files", "a.mch", "-output_dir", address, code=2)
        commands.add("helix generate", "-trigger_path", address, code=2)
        commands.listed.append(([address], {}, 2))

    secrets = [MARK, KEY, signature, urllib.parse.quote(signature)]
    assert commands.run_and_find(secrets) == []


@pytest.mark.parametrize("address", marked_addresses("127.0.0.1:1")[2:5])
def test_a_credential_is_no_folder(address):
    flags = ["-mch_files", stored_copy("a.mch"), "-spmi_location", "cache"]
    assert "neither a folder" in spmi("upload", *flags, "-store", address, code=2).stderr


def test_a_payload_is_named_after_a_file_alone(program, runtime):
    assembly = program("Escapes")
    flags = ["-collection_type", "run", "-spmi_location", "cache", "-dotnet", runtime.root]
    flags += ["-log_file", "log", "--allow_partial", "--"]
    runs = [
        spmi(
            "collect",
            *flags,
            "sh",
            "-c",
            f"cd $OWN; TOKEN={MARK} dotnet Escapes.dll",
            env={"OWN": assembly.parent},
        ),
        spmi("collect", *flags, f"TOKEN={MARK}", "dotnet", assembly, code=1),
    ]
    (collection,) = Path().glob("*.mch")
    assert [payload["name"] for payload in manifest(collection)["payloads"]] == ["sh"]
    assert not any(MARK in done.stdout + done.stderr for done in runs)
    assert files_with([MARK]) == []


@pytest.mark.parametrize(
    "text",
    [
        "git+https://127.0.0.1:8080/team/spmi@main",
        "C:/Users/me@corp/spmi",
        "https://127.0.0.1/account/box has no x@3",
        "Program:main@10:Invoke",
        "az://box",
    ],
)
def test_what_holds_no_secret_is_left_alone(text):
    assert not has_secret(text)
    assert redact(text) == text
