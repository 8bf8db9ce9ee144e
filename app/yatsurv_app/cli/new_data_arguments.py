"""The arguments with which ``predict``, ``validate`` and ``update`` answer the check of new data."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yatsurv_core.cohorts import Cohort
    from yatsurv_core.models import SurvivalModel


def add_units_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--same-units``."""
    help_text = "confirm that the covariates are in the model's units although they look different"
    parser.add_argument("--same-units", action="store_true", help=help_text)


def add_new_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that reconcile a new cohort's units and causes with the model's."""
    add_units_argument(parser)
    help_text = "confirm that the times are in the model's unit although they look different"
    parser.add_argument("--same-time-unit", action="store_true", help=help_text)
    help_text = "the model's name for this cohort's event, if causes compete and the two names differ"
    parser.add_argument("--model-cause", metavar="NAME", help=help_text)


def select_event(cohort: Cohort, model: SurvivalModel, arguments: argparse.Namespace) -> Cohort:
    """Return ``cohort`` with the model's event of interest as its own, unless ``arguments`` choose the event."""
    from yatsurv_core.models import find_model_event, rename_event

    if arguments.model_cause:
        return rename_event(cohort, model, arguments.model_cause)
    if arguments.event_value:
        return cohort
    return cohort.for_cause(find_model_event(model, cohort) or 1)
