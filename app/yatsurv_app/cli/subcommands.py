"""The parser of a subcommand."""

import argparse
from collections.abc import Callable

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def add_subcommand(
    subparsers: Subparsers, name: str, summary: str, run_command: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """Add and return the parser of the subcommand ``name``. ``run_command`` may return an exit status."""
    parser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(run_command=run_command)
    return parser
