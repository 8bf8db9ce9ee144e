"""The ``yatsurv`` command. Each module in ``commands`` adds one subcommand; with none, it serves the dashboard."""

import argparse
import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from contextlib import suppress

from yatsurv_app.cli import commands
from yatsurv_app.cli.server_arguments import add_server_arguments, serve_dashboard
from yatsurv_app.cli.terminal import configure_streams, discard_unwritable_output, flush_streams
from yatsurv_core import __version__
from yatsurv_core.exceptions import InputError

# Allocations between collections of the youngest generation: far more than Python's default.
_GC_THRESHOLD = 50_000
_ERROR_STATUS = 2
# What a shell reports for a process that SIGINT or SIGPIPE terminated.
_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of ``yatsurv`` and all its subcommands."""
    parser = argparse.ArgumentParser(
        prog="yatsurv", description="Look inside a survival model. With no command, open the dashboard."
    )
    parser.add_argument("--version", action="version", version=f"yatsurv {__version__}")
    add_server_arguments(parser)
    parser.set_defaults(run_command=serve_dashboard)
    subparsers = parser.add_subparsers(title="commands", metavar="[COMMAND]")
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register_command(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for invalid input or failed output, 141 for a closed pipe."""
    configure_streams()
    _tune_garbage_collector()
    try:
        return _run_command(argv)
    except BrokenPipeError:
        # The reader, such as `head`, stopped on purpose, so there is no message.
        return _BROKEN_PIPE_STATUS
    except (InputError, OSError) as error:
        with suppress(OSError):
            print(f"yatsurv: {error}", file=sys.stderr)
        return _ERROR_STATUS
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    finally:
        discard_unwritable_output()


def _run_command(argv: Sequence[str] | None) -> int:
    try:
        arguments = build_parser().parse_args(argv)
        return arguments.run_command(arguments) or 0
    finally:
        # This also covers --help and --version, after which argparse raises SystemExit.
        flush_streams()


def _tune_garbage_collector() -> None:
    """Collect rarely. Imports and JIT compilation create a million long-lived objects, which take a second to scan."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
