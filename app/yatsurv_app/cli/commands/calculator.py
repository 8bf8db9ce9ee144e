"""``yatsurv calculator``."""

import argparse

from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.terminal import print_warnings
from yatsurv_core.runtime import check_writable, write_file


def register_command(subparsers: Subparsers) -> None:
    """Add the ``calculator`` subcommand."""
    summary = "write a saved model as one offline page, into which a reader types a patient"
    parser = add_subcommand(subparsers, "calculator", summary, run_command)
    parser.add_argument(
        "model", metavar="MODEL", help="a Yat, Cox, spline Cox, Coxnet or Weibull model from `yatsurv fit`"
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the HTML file to write")
    parser.add_argument(
        "--horizon",
        metavar="T[,T]",
        help="when to give the risk, in the model's time unit (default: round times)",
    )
    parser.add_argument("--title", default="Risk calculator", metavar="TEXT", help="the page's heading")
    parser.add_argument(
        "--event-name", default="", metavar="TEXT", help="what the page calls the event, such as recurrence"
    )
    parser.add_argument(
        "--time-unit", default="", metavar="UNIT", help="such as years, if the model has no record of it"
    )
    parser.add_argument(
        "--include-patient-rows",
        action="store_true",
        help="confirm that the page may show the patient at whom a prototype was added",
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Write the calculator page of a saved model."""
    from yatsurv_core import load_model
    from yatsurv_core.report import CALCULATOR
    from yatsurv_core.report.calculator import calculator
    from yatsurv_core.times import parse_times

    check_writable(arguments.output, CALCULATOR, inputs=[arguments.model])
    model = load_model(arguments.model)
    page = calculator(
        model,
        None if arguments.horizon is None else parse_times(arguments.horizon),
        title=arguments.title,
        event_name=arguments.event_name,
        time_unit=arguments.time_unit,
        include_patient_rows=arguments.include_patient_rows,
    )
    write_file(arguments.output, page.encode(), CALCULATOR, private=model.holds_patient_rows)
    if not (model.provenance_.time_unit or arguments.time_unit):
        remedy = "Name it with --time-unit."
        print_warnings([f"The model has no record of its time unit, so the page says 'time units'. {remedy}"])
    print(f"Wrote {arguments.output}. Open it in any browser; it needs no connection.")
