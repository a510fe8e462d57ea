"""A real Azurite on the loopback address, and a proxy that puts faults in front of it."""

import base64
import contextlib
import http.client
import http.server
import os
import re
import subprocess
import threading
import uuid

import attrs
import pytest
from azure.storage.blob import ContainerClient
from support import ROOT, require

ACCOUNT = "spmitest"
KEY = base64.b64encode(b"a key for a local emulator, and nothing else").decode()


@attrs.frozen
class Account:
    port: int
    scheme: str = "http"

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}/{ACCOUNT}"

    @property
    def connection_string(self):
        return f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={self.url}"

    def container(self, name=None, **settings):
        name = name or f"c{uuid.uuid4().hex}"
        return ContainerClient.from_connection_string(self.connection_string, name, **settings)


@contextlib.contextmanager
def running_azurite(folder, *flags):
    program = ROOT / ".tools" / "npm" / "node_modules" / ".bin" / "azurite-blob"
    require(program.exists(), "Azurite is not installed; scripts/test does that, given npm")
    arguments = [program, "--blobHost", "127.0.0.1", "--blobPort", "0", "--location", folder]
    arguments += ["--disableTelemetry", "--skipApiVersionCheck", "--silent", *flags]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            listening = (
                re.search(r"listens on (https?)://.*:(\d+)", line) for line in server.stdout
            )
            scheme, port = next(filter(None, listening)).groups()
            yield Account(int(port), scheme)
        finally:
            server.kill()


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with running_azurite(tmp_path_factory.mktemp("azurite")) as account:
        yield account


class Proxy(http.server.ThreadingHTTPServer):
    """`before(request)` may change the request's path, block, or return False to drop it.

    `after(request)` may return False to drop the answer to a request that has had its effect.
    """

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = target
        self.account = Account(self.server_port)
        self.before = self.after = lambda request: True

    def handle_error(self, *_):
        pass  # a client that was killed


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        if self.server.before(self) is False:
            return
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.server.target)
        ) as link:
            link.request(self.command, self.path, body, dict(self.headers))
            answer = link.getresponse()
            content = answer.read()
        if self.server.after(self) is False:
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "connection", "keep-alive"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_HEAD = do_DELETE = relay  # noqa: N815


@pytest.fixture
def proxy(azurite):
    with Proxy(azurite.port) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
