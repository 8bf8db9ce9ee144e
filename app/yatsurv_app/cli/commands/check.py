"""``yatsurv check``."""

import argparse
import math
from typing import TYPE_CHECKING

from yatsurv_app.cli.cohort_arguments import add_cohort_arguments, load_cohort_argument
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.terminal import print_json, print_table, print_warnings

if TYPE_CHECKING:
    from yatsurv_core.cohorts import Cohort


def register_command(subparsers: Subparsers) -> None:
    """Add the ``check`` subcommand."""
    summary = "show how a cohort is read, and what is left out"
    parser = add_subcommand(subparsers, "check", summary, run_command)
    add_cohort_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run_command(arguments: argparse.Namespace) -> None:
    """Print the cohort's summary, and what was excluded from it."""
    cohort = load_cohort_argument(arguments, quiet=True)
    print_warnings(cohort.warnings)
    if arguments.json:
        print_json(_build_json_document(cohort))
    else:
        _print_cohort(cohort)


def _build_json_document(cohort: Cohort) -> dict[str, object]:
    from yatsurv_core import sample_size
    from yatsurv_core.cohorts import follow_up

    size = sample_size(cohort)
    summary = follow_up(cohort)
    medians = {"median_follow_up": summary.median_follow_up, "median_survival": summary.median_survival}
    return {
        "name": cohort.name,
        "patients": summary.patients,
        "events": summary.events,
        "time_unit": cohort.time_unit,
        **{name: None if math.isnan(value) else value for name, value in medians.items()},
        "curve_start": summary.survival.start,
        "covariates": cohort.X.columns.tolist(),
        "levels": {
            name: column.cat.categories.tolist()
            for name, column in cohort.X.items()
            if column.dtype == "category"
        },
        "missing": {name: int(count) for name, count in cohort.X.isna().sum().items() if count},
        "excluded": dict(cohort.excluded),
        "dropped_rows": dict(cohort.dropped_rows),
        "design": list(cohort.outcome.design),
        "causes": list(cohort.causes),
        "ignores_competing_event": cohort.ignores_competing_event,
        "sample_size": vars(size) | {"enough": size.enough, "verdict": size.verdict()},
        "warnings": list(cohort.warnings),
        "digest": cohort.digest,
    }


def _print_cohort(cohort: Cohort) -> None:
    from yatsurv_core import sample_size
    from yatsurv_core.cohorts import characteristics, describe_cohort, follow_up

    print(f"{cohort.name}: {describe_cohort(cohort, follow_up(cohort))}\n{sample_size(cohort).verdict()}\n")
    table = characteristics(cohort)
    table["Characteristic"] = table["Characteristic"].mask(table["Characteristic"].duplicated(), "")
    print_table([table.columns.tolist(), *table.to_numpy().tolist()])
    if cohort.dropped_rows:
        print()
        counts = [[f"{count:,}", reason] for reason, count in cohort.dropped_rows.items()]
        print_table([["Rows left out", "Reason"], *counts])
    if cohort.excluded:
        print()
        print_table([["Column left out", "Reason"], *cohort.excluded.items()])
        print(f"\nTo include a column: {'--as-published' if cohort.is_builtin else '--keep COL'}")
