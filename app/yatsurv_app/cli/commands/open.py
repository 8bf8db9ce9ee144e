"""``yatsurv open``."""

import argparse
from typing import Any

from yatsurv_app.cli.cohort_arguments import add_cohort_arguments, load_cohort_argument
from yatsurv_app.cli.model_arguments import add_predictions_argument, name_models
from yatsurv_app.cli.server_arguments import add_server_arguments, serve_dashboard
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.server import dedicate_process


def register_command(subparsers: Subparsers) -> None:
    """Add the ``open`` subcommand."""
    summary = "open the dashboard on a cohort and your models"
    parser = add_subcommand(subparsers, "open", summary, run_command)
    add_cohort_arguments(parser)
    parser.add_argument(
        "--model", action="append", default=[], metavar="FILE", help="a saved model; may be repeated"
    )
    add_predictions_argument(parser)
    add_server_arguments(parser, inherit=True)


def run_command(arguments: argparse.Namespace) -> None:
    """Register the cohort and the models, and serve the dashboard."""
    dedicate_process()
    from yatsurv_app.state import set_startup_config
    from yatsurv_core import load_model
    from yatsurv_core.models.predictors import read_predictions

    models: dict[str, Any] = {path: load_model(path) for path in arguments.model}
    cohort = load_cohort_argument(arguments, like=list(models.values()))
    models |= {path: read_predictions(path, cohort) for path in arguments.predictions}
    set_startup_config(cohort, name_models(models))
    serve_dashboard(arguments)
