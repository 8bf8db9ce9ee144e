"""``yatsurv predict``."""

import argparse
import sys

from yatsurv_app.cli.cohort_arguments import add_file_arguments, open_table_argument
from yatsurv_app.cli.new_data_arguments import add_units_argument
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.terminal import print_warnings


def register_command(subparsers: Subparsers) -> None:
    """Add the ``predict`` subcommand."""
    summary = "apply a saved model to new patients, and print CSV"
    parser = add_subcommand(subparsers, "predict", summary, run_command)
    parser.add_argument("model", metavar="MODEL", help="a file written by `yatsurv fit`")
    parser.add_argument("file", metavar="FILE", help="a table with the model's columns, in any order")
    parser.add_argument(
        "--times", default="", metavar="T,T", help="when to give probabilities, in the model's time unit"
    )
    parser.add_argument(
        "--entry", metavar="COL", help="the time already survived, from which --times then count"
    )
    parser.add_argument(
        "--summaries", action="store_true", help="add the median and restricted mean survival"
    )
    add_units_argument(parser)
    add_file_arguments(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Print the predictions as CSV."""
    from yatsurv_core import load_model
    from yatsurv_core.cohorts import read_covariates
    from yatsurv_core.models import predict_patients
    from yatsurv_core.tables import to_csv
    from yatsurv_core.times import parse_times

    times = parse_times(arguments.times)
    model = load_model(arguments.model)
    table, options = open_table_argument(arguments.file, arguments, model.encoder_.names)
    X = read_covariates(table, like=model, **options)
    predictions = predict_patients(
        model, X, times, entry=arguments.entry, summaries=arguments.summaries, same_units=arguments.same_units
    )
    print_warnings(predictions.notes)
    sys.stdout.write(to_csv(predictions.to_frame()))
