"""Models and predictions that are passed to a command as files."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def add_predictions_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--predictions``."""
    help_text = "predictions made elsewhere, in a table with the cohort's id column; may be repeated"
    parser.add_argument("--predictions", action="append", default=[], metavar="FILE", help=help_text)


def is_table_path(path: str) -> bool:
    """Return whether the extension of ``path`` is that of a table of predictions, and not of a saved model."""
    from yatsurv_core.cohorts.io import FILE_EXTENSIONS

    return path.lower().endswith(tuple(f".{extension}" for extension in FILE_EXTENSIONS))


def name_models(models: Mapping[str, Any], reserved_names: Iterable[str] = ()) -> dict[str, Any]:
    """Key ``models`` by their files' stems, or keep their paths as keys if a stem is repeated or reserved."""
    stems = [Path(path).stem for path in models]
    has_collision = len(set(stems) - set(reserved_names)) < len(stems)
    return dict(models) if has_collision else dict(zip(stems, models.values(), strict=True))
