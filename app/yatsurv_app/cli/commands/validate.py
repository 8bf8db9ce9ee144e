"""``yatsurv validate``."""

import argparse

from yatsurv_app.cli.cohort_arguments import add_cohort_arguments, load_cohort_argument
from yatsurv_app.cli.model_arguments import is_table_path, name_models
from yatsurv_app.cli.new_data_arguments import add_new_cohort_arguments, select_event
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.validation import add_validation_arguments, check_validation_arguments, run_validation


def register_command(subparsers: Subparsers) -> None:
    """Add the ``validate`` subcommand."""
    summary = "evaluate a saved model or a file of predictions on a cohort"
    parser = add_subcommand(subparsers, "validate", summary, run_command)
    parser.add_argument(
        "model", metavar="MODEL", help="a file written by `yatsurv fit`, or a table of predictions by id"
    )
    add_cohort_arguments(parser)
    parser.add_argument(
        "--against", action="append", default=[], metavar="MODEL", help="another of either to compare with"
    )
    add_new_cohort_arguments(parser)
    add_validation_arguments(parser, required=True)


def run_command(arguments: argparse.Namespace) -> None:
    """Validate the model, and compare it with any comparators."""
    from yatsurv_core import load_model
    from yatsurv_core.models import check_new_cohort, match_causes
    from yatsurv_core.models.predictors import read_predictions

    paths = [arguments.model, *arguments.against]
    horizons = check_validation_arguments(arguments, [*paths, arguments.cohort])
    saved_models = {path: load_model(path) for path in paths if not is_table_path(path)}
    cohort = load_cohort_argument(arguments, like=list(saved_models.values()))
    if arguments.model in saved_models:
        model = saved_models[arguments.model]
        cohort = select_event(cohort, model, arguments)
        # Any refits come before the validation's own check, and are slow.
        check_new_cohort(
            model, cohort, same_units=arguments.same_units, same_time_unit=arguments.same_time_unit
        )
        saved_models[arguments.model] = match_causes(model, cohort)
    models = saved_models | {path: read_predictions(path, cohort) for path in paths if is_table_path(path)}
    comparators = name_models({path: models[path] for path in arguments.against})
    run_validation(models[arguments.model], cohort, horizons, arguments, comparators=comparators)
