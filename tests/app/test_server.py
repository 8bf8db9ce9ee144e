"""A real server on loopback. Host names here are only ever the text of a header."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.app.proxy import running_proxy
from yatsurv_app.cli import main

MOCKS = """
import os, webbrowser
from streamlit import cli_util, net_util
from streamlit.web import skills

def make_recorder(name):
    def record_call(*_, **__):
        with open(os.environ["CALLS"], "a") as file:
            print(name, file=file)
    return record_call

net_util._make_blocking_http_get = make_recorder("public address")
net_util.get_internal_ip = make_recorder("network address")
skills.update_global_skills = make_recorder("update in home")
webbrowser.open = cli_util.open_browser = make_recorder("browser")
"""
COMMAND = MOCKS + "import yatsurv_app.__main__"
BUSY_THREAD = """
import signal, threading, time
threading.Thread(target=time.sleep, args=[100], name="a long fit").start()
# A test run in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
"""
NOTEBOOK = """
import asyncio, http.client, signal, sys
import pytest
from starlette.formparsers import MultiPartParser
from yatsurv_app.launch import start_server
from yatsurv_core.exceptions import InputError

def get_process_state():
    return list(sys.argv), list(sys.path), signal.getsignal(signal.SIGINT)

async def run_cell():
    before = get_process_state()
    port = int(sys.argv[1])
    assert start_server(port=port) == start_server(port=port, open_browser=False) == f"http://127.0.0.1:{port}"
    client = http.client.HTTPConnection("127.0.0.1", port)
    client.request("GET", "/_stcore/health")
    assert client.getresponse().status == 200
    assert get_process_state() == before
    assert MultiPartParser.spool_max_size == 0
    assert not skills.should_show_skills_nudge()
    with pytest.raises(InputError, match="already has a server"):
        start_server()

asyncio.run(run_cell())
"""
LAX_VARIABLES = {
    "STREAMLIT_SERVER_ENABLE_CORS": "false",
    "STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION": "false",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "true",
    "STREAMLIT_BROWSER_SERVER_ADDRESS": "foreign.test",
    "STREAMLIT_CLIENT_SHOW_ERROR_DETAILS": "full",
}
PRINT_OPTIONS = """
import json, os, sys
from streamlit import config
from yatsurv_app.launch import start_server

os.environ["STREAMLIT_SERVER_BASE_URL_PATH"] = "survival"
start_server(port=int(sys.argv[1]), open_browser=False)
print(json.dumps({name: option.value for name, option in config.get_config_options().items()}), flush=True)
os._exit(0)
"""
PRINT_URL = """
import http.client, os, sys, urllib.parse
from yatsurv_app.launch import start_server
from yatsurv_app.server import startup

startup._DEFAULT_PORT = int(sys.argv[1])
os.environ.update(STREAMLIT_SERVER_PORT=sys.argv[1], STREAMLIT_SERVER_BASE_URL_PATH="survival")
url = start_server(open_browser=False)
client = http.client.HTTPConnection("127.0.0.1", urllib.parse.urlsplit(url).port)
client.request("GET", "/survival/_stcore/health")
assert client.getresponse().status == 200
print(url, flush=True)
os._exit(0)
"""


@dataclass(frozen=True)
class Desktop:
    """A user with a screen, a coding agent, and a lax Streamlit configuration for their other apps."""

    directory: Path
    port: int

    @classmethod
    def create(cls, directory):
        for name in (".claude", ".streamlit"):
            (directory / "home" / name).mkdir(parents=True)
        lax_config = "[server]\nenableCORS = false\nheadless = false\nenableStaticServing = true\n"
        lax_config += "[browser]\ngatherUsageStats = true\n"
        (directory / "home/.streamlit/config.toml").write_text(lax_config)
        (directory / "calls").touch()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return cls(directory, probe.getsockname()[1])

    def start_program(self, program, *arguments):
        variables = {
            "HOME": str(self.directory / "home"),
            "CALLS": str(self.directory / "calls"),
            "DISPLAY": "none",
        }
        return subprocess.Popen(
            [sys.executable, "-c", program, *arguments, str(self.port)],
            env=os.environ | LAX_VARIABLES | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def read_calls(self):
        return (self.directory / "calls").read_text().splitlines()


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    desktop = Desktop.create(tmp_path_factory.mktemp("desktop"))
    host_flags = ["--allow-host", "survival.test", "--allow-host", "https://Pasted.test:8443/"]
    with desktop.start_program(COMMAND, *host_flags, "--port") as process:
        try:
            assert any(str(desktop.port) in line for line in process.stdout)
            yield desktop
        finally:
            process.kill()


def request_websocket(port, host, origin):
    """Return the HTTP status of the page's WebSocket handshake: 101 if it opens."""
    headers = {
        "Host": host,
        "Origin": origin,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as client:
        client.request("GET", "/_stcore/stream", headers=headers)
        return client.getresponse().status


def test_a_foreign_page_is_rejected_without_any_address_being_looked_up(desktop):
    local_host = f"127.0.0.1:{desktop.port}"
    assert request_websocket(desktop.port, local_host, f"http://{local_host}") == 101
    assert request_websocket(desktop.port, local_host, "https://foreign.test") == 403
    assert request_websocket(desktop.port, "foreign.test", "http://foreign.test") == 403
    assert desktop.read_calls() == ["browser"]


@pytest.mark.parametrize(
    "forwarded", ["127.0.0.1:{}", "survival.test"], ids=["rewrites Host", "drops the port"]
)
@pytest.mark.parametrize(
    "name, status", [("survival.test", 101), ("pasted.test", 101), ("foreign.test", 403)]
)
def test_only_an_allowed_name_works_behind_a_proxy(desktop, forwarded, name, status):
    with running_proxy(desktop.port, forwarded.format(desktop.port)) as port:
        assert request_websocket(port, f"{name}:{port}", f"https://{name}:{port}") == status


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_the_server_prints_only_its_url_writes_nothing_to_home_and_stops_on_a_signal(tmp_path, signal_number):
    desktop = Desktop.create(tmp_path)
    before = set(tmp_path.rglob("*"))
    with desktop.start_program(BUSY_THREAD + COMMAND, "--port") as process:
        try:
            assert f"http://127.0.0.1:{desktop.port}" in process.stdout.readline()
            assert request_websocket(desktop.port, "localhost", "http://localhost") == 101
            process.send_signal(signal_number)
            assert (process.wait(30), process.stdout.read()) == (0, "")
        finally:
            process.kill()
    assert desktop.read_calls() == ["browser"]
    assert set(tmp_path.rglob("*")) == before


def test_a_notebook_starts_the_same_server_and_continues(tmp_path):
    desktop = Desktop.create(tmp_path)
    with desktop.start_program(MOCKS + NOTEBOOK) as process:
        assert (process.stdout.read(), process.wait()) == ("", 0)
    assert desktop.read_calls() == ["browser"]


def test_only_deployment_options_are_read_from_the_users_variables_and_files(tmp_path):
    with Desktop.create(tmp_path).start_program(MOCKS + PRINT_OPTIONS) as process:
        options = json.loads(process.stdout.read())
    expected = {
        "server.enableCORS": True,
        "server.enableXsrfProtection": True,
        "server.enableStaticServing": False,
        "browser.gatherUsageStats": False,
        "browser.serverAddress": "localhost",
        "client.showErrorDetails": "none",
        "server.baseUrlPath": "survival",
    }
    assert {name: options[name] for name in expected} == expected


def test_a_busy_default_port_is_skipped_and_the_url_has_the_base_path(tmp_path):
    desktop = Desktop.create(tmp_path)
    with (
        socket.create_server(("127.0.0.1", desktop.port)),
        desktop.start_program(MOCKS + PRINT_URL) as process,
    ):
        url = urlsplit(process.stdout.read().strip())
    assert url.port > desktop.port
    assert url.path == "/survival"


def test_an_allowed_host_must_be_a_name(capsys):
    assert main(["--allow-host", ":8443"]) == 2
    assert "names no host" in capsys.readouterr().err
