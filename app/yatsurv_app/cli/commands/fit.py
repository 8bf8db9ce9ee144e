"""``yatsurv fit``."""

import argparse
import sys

from yatsurv_app.cli.cohort_arguments import add_cohort_arguments, load_cohort_argument
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.terminal import print_warnings
from yatsurv_app.cli.validation import add_validation_arguments, check_validation_arguments, run_validation
from yatsurv_core.models import MODEL_LABELS
from yatsurv_core.runtime import MODEL_FILE, check_writable


def register_command(subparsers: Subparsers) -> None:
    """Add the ``fit`` subcommand."""
    summary = "fit a model on all of a cohort and save it"
    parser = add_subcommand(subparsers, "fit", summary, run_command)
    add_cohort_arguments(parser)
    saveable_names = ", ".join(name for name in MODEL_LABELS if name != "forest")
    parser.add_argument(
        "--model", default="yat", metavar="NAME", help=f"{saveable_names} (default: %(default)s)"
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="random seed (default: %(default)s)")
    parser.add_argument(
        "--include-patient-rows",
        action="store_true",
        help="confirm that the file may hold training patients' covariates, which machines needs",
    )
    add_validation_arguments(parser, required=False)


def run_command(arguments: argparse.Namespace) -> None:
    """Fit and save the model, and validate it if there is a horizon."""
    from yatsurv_core import make_model
    from yatsurv_core.arguments import check_count
    from yatsurv_core.models import check_saveable, get_model_label

    check_count("--seed", arguments.seed, minimum=0)
    model = make_model(arguments.model, as_published=arguments.as_published, random_state=arguments.seed)
    check_saveable(model, include_patient_rows=arguments.include_patient_rows)
    check_writable(arguments.output, MODEL_FILE, inputs=[arguments.cohort])
    horizons = check_validation_arguments(arguments, [arguments.cohort, arguments.output])
    cohort = load_cohort_argument(arguments)
    model = model.fit(cohort.X, cohort.y).with_provenance(cohort)
    print_warnings(model.notes_)
    model.save(arguments.output, include_patient_rows=arguments.include_patient_rows)
    counts = f"{len(cohort):,} patients with {cohort.event.sum():,} events and {len(model.encoder_.names)} covariates"
    message = f"Saved {arguments.output}: a {get_model_label(model)} model of {counts}."
    print(message, file=sys.stderr if arguments.json else sys.stdout)
    if horizons:
        run_validation(model, cohort, horizons, arguments, correct_optimism=True)
