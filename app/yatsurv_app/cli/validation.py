"""The validation options, output and report that ``fit``, ``update`` and ``validate`` share."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from yatsurv_app.cli.terminal import make_progress_printer, print_json, print_table, print_warnings
from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import REPORT, check_writable, ignore_progress, resolve_path, write_file

if TYPE_CHECKING:
    from yatsurv_core.cohorts import Cohort
    from yatsurv_core.validation import Validation

# Below this many patients, resampling ends before a counter could be read.
_MIN_PROGRESS_PATIENTS = 20_000
_COUNT_OPTIONS = {
    "--refits": "for --internal (default: 200, falling to 10 for a large cohort)",
    "--resamples": "for the intervals (default: 1000; 200 above 50,000 patients)",
}


def add_validation_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """Add the validation options. With ``required``, ``--horizon`` is mandatory."""
    group = parser.add_argument_group("validation")
    group.add_argument(
        "--horizon", action="append", required=required, metavar="T[,T]", help="in the time unit of the data"
    )
    group.add_argument(
        "--threshold", type=float, metavar="P", help="also report the net benefit at this risk, such as 0.2"
    )
    group.add_argument(
        "--by", action="append", metavar="COL", help="form subgroups by this column; may be repeated"
    )
    group.add_argument(
        "--internal",
        choices=["auto", "bootstrap", "folds", "clusters", "none"],
        help="how to correct for evaluating a model on its training patients (default in a report: auto)",
    )
    for flag, help_text in _COUNT_OPTIONS.items():
        group.add_argument(flag, type=int, metavar="N", help=help_text)
    group.add_argument("--json", action="store_true", help="print one JSON object")
    group.add_argument("--report", metavar="FILE", help="write a self-contained HTML report")


def check_validation_arguments(arguments: argparse.Namespace, inputs: list[str]) -> list[float]:
    """Return the horizons. Raise ``InputError`` before any work if the report is unwritable or among ``inputs``."""
    from yatsurv_core.times import parse_times

    horizons = list(dict.fromkeys(parse_times(", ".join(arguments.horizon or ())).tolist()))
    validation_options = ("horizon", "report", "internal", "threshold", "by")
    if not horizons and any(getattr(arguments, name) for name in validation_options):
        raise InputError("A validation needs a time at which to evaluate the model. Give --horizon.")
    if arguments.report:
        report_path = check_writable(arguments.report, REPORT, inputs=inputs)
        if report_path in map(resolve_path, inputs):
            raise InputError("The report and the model need a file each. Give --report another path.")
    return horizons


def run_validation(
    model: Any,
    cohort: Cohort,
    horizons: list[float],
    arguments: argparse.Namespace,
    *,
    comparators: Mapping[str, Any] | None = None,
    correct_optimism: bool = False,
) -> None:
    """Validate ``model`` at each horizon, print the results, and write any report.

    With ``correct_optimism`` or a report, a model that was trained on ``cohort`` is validated internally by default.
    """
    from yatsurv_core import validate
    from yatsurv_core.validation import choose_refit_count, make_development_refits

    method = arguments.internal or ("auto" if correct_optimism or arguments.report else "none")
    refit_count = choose_refit_count(len(cohort)) if arguments.refits is None else arguments.refits
    refits, bootstrap_refits = make_development_refits(
        model,
        cohort,
        horizons,
        method,
        refit_count,
        is_requested=bool(arguments.internal),
        bands=bool(arguments.report),
        progress=make_progress_printer("Refits"),
    )
    is_slow = len(cohort) > _MIN_PROGRESS_PATIENTS
    results = [
        validate(
            model,
            cohort,
            horizon,
            internal=refits,
            n_refits=refit_count,
            threshold=arguments.threshold,
            subgroups=arguments.by,
            rivals=comparators,
            refit_cox=bool(arguments.report and not comparators),
            n_bootstrap=arguments.resamples,
            same_time_unit=getattr(arguments, "same_time_unit", False),
            same_units=getattr(arguments, "same_units", False),
            progress=make_progress_printer("Percent done") if is_slow else ignore_progress,
        )
        for horizon in horizons
    ]
    print_warnings(
        dict.fromkeys(note for result in results for note in result.notes if note.kind != "cohort")
    )
    if arguments.report:
        from yatsurv_core.report import validation_report

        report = validation_report(results, model, cohort, refits=bootstrap_refits)
        write_file(arguments.report, report.encode(), REPORT)
    if arguments.json:
        document = results[0].to_dict()
        if len(results) > 1:
            document["other_horizons"] = [result.to_dict() for result in results[1:]]
        print_json(document)
    else:
        for result in results:
            _print_result(result)


def _print_result(result: Validation) -> None:
    from yatsurv_core.validation import summary

    events = f"events of {result.causes[0]}" if result.causes else "events"
    print(
        f"{result.cohort}: {result.patients:,} patients, {result.events:,} {events} by {result.horizon_text}"
    )
    print(summary.describe_validation(result))
    groups = (*(result.internal.centres if result.internal else ()), *result.subgroups)
    tables = [
        summary.make_metrics_table(result).drop(columns="Aspect"),
        summary.make_subgroup_table(result, groups),
    ]
    if result.rivals:
        tables.append(summary.make_comparison_table(result))
    for table in tables:
        print()
        print_table([list(table.columns), *table.astype(str).to_numpy().tolist()])
    print()
