"""The options of any command that serves the dashboard."""

import argparse
import os
from typing import NoReturn

from yatsurv_app.launch import start_server
from yatsurv_app.server import LOOPBACK, dedicate_process, wait_until_interrupted


def add_server_arguments(parser: argparse.ArgumentParser, *, inherit: bool = False) -> None:
    """Add the options. A subcommand must ``inherit``, or its defaults would override options before its name."""
    group = parser.add_argument_group("dashboard options", argument_default=argparse.SUPPRESS)
    group.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next free port")
    group.add_argument("--host", metavar="H", help=f"address to listen on (default: {LOOPBACK})")
    group.add_argument(
        "--allow-host",
        action="append",
        metavar="NAME",
        help="another name or address by which browsers or a proxy may reach the server",
    )
    group.add_argument("--no-browser", action="store_true", help="do not open a browser")
    if not inherit:
        parser.set_defaults(port=None, host=LOOPBACK, allow_host=[], no_browser=False)


def serve_dashboard(arguments: argparse.Namespace) -> NoReturn:
    """Serve the dashboard with the options in ``arguments``, and exit the process when interrupted."""
    dedicate_process()
    url = start_server(
        host=arguments.host,
        port=arguments.port,
        allow_hosts=arguments.allow_host,
        open_browser=not arguments.no_browser,
    )
    wait_until_interrupted(url)
    # A normal exit would wait, still serving, for every background fit to finish.
    os._exit(0)
