"""``yatsurv update``."""

import argparse
import sys

from yatsurv_app.cli.cohort_arguments import add_cohort_arguments, load_cohort_argument
from yatsurv_app.cli.new_data_arguments import add_new_cohort_arguments, select_event
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.terminal import print_warnings
from yatsurv_app.cli.validation import add_validation_arguments, check_validation_arguments, run_validation
from yatsurv_core.runtime import MODEL_FILE, check_writable


def register_command(subparsers: Subparsers) -> None:
    """Add the ``update`` subcommand."""
    summary = "recalibrate a saved model for a new population"
    parser = add_subcommand(subparsers, "update", summary, run_command)
    parser.add_argument("model", metavar="MODEL", help="a file written by `yatsurv fit`")
    add_cohort_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument(
        "--slope", action="store_true", help="rescale the log-risk too, not only the baseline hazard"
    )
    add_new_cohort_arguments(parser)
    add_validation_arguments(parser, required=False)


def run_command(arguments: argparse.Namespace) -> None:
    """Recalibrate and save the model, and validate it if there is a horizon."""
    from yatsurv_core import load_model, updated
    from yatsurv_core.models import describe_new_data, match_causes

    inputs = [arguments.model, arguments.cohort]
    check_writable(arguments.output, MODEL_FILE, inputs=inputs)
    horizons = check_validation_arguments(arguments, [*inputs, arguments.output])
    model = load_model(arguments.model)
    cohort = select_event(load_cohort_argument(arguments, like=[model]), model, arguments)
    model = updated(
        model,
        cohort,
        slope=arguments.slope,
        same_time_unit=arguments.same_time_unit,
        same_units=arguments.same_units,
    )
    # Any patient rows in it are those that the input file held.
    model.save(arguments.output, include_patient_rows=True)
    message = f"Saved {arguments.output}. {model.provenance_.updates[-1]}"
    print(message, file=sys.stderr if arguments.json else sys.stdout)
    if horizons:
        run_validation(match_causes(model, cohort), cohort, horizons, arguments, correct_optimism=True)
    else:
        print_warnings(describe_new_data(model, cohort.X))
