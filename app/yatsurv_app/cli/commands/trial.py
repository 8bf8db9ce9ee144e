"""``yatsurv trial``."""

import argparse
from typing import TYPE_CHECKING

from yatsurv_app.cli.cohort_arguments import add_cohort_arguments, load_cohort_argument
from yatsurv_app.cli.model_arguments import add_predictions_argument, name_models
from yatsurv_app.cli.subcommands import Subparsers, add_subcommand
from yatsurv_app.cli.terminal import make_progress_printer, print_json, print_table, print_warnings
from yatsurv_core.models import MODEL_LABELS, TRIAL_MODELS, check_model_names

if TYPE_CHECKING:
    from yatsurv_core.trial import TrialResult


def register_command(subparsers: Subparsers) -> None:
    """Add the ``trial`` subcommand."""
    summary = "compare models on repeated splits of a cohort"
    parser = add_subcommand(subparsers, "trial", summary, run_command)
    add_cohort_arguments(parser)
    parser.add_argument(
        "--models",
        default=",".join(TRIAL_MODELS),
        metavar="A,B",
        help=f"from {', '.join(MODEL_LABELS)} (default: %(default)s)",
    )
    add_predictions_argument(parser)
    parser.add_argument(
        "--seeds", type=int, default=6, metavar="N", help="number of splits (default: %(default)s)"
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=-1,
        metavar="N",
        help="worker processes (default: one per core, unless the cohort is small)",
    )
    parser.add_argument("--store", metavar="DIR", help="cache finished fits here, to resume or repeat a run")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run_command(arguments: argparse.Namespace) -> int:
    """Run the trial and print its result. Return the exit status 1 if no fit succeeded."""
    from yatsurv_core import run_trial
    from yatsurv_core.models.predictors import read_predictions

    names = check_model_names(arguments.models)
    cohort = load_cohort_argument(arguments)
    predictions = {path: read_predictions(path, cohort) for path in arguments.predictions}
    models = name_models(predictions, reserved_names=MODEL_LABELS) | {name: name for name in names}
    result = run_trial(
        cohort,
        models,
        seeds=arguments.seeds,
        n_jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        store=arguments.store,
        progress=make_progress_printer("Fits"),
    )
    print_warnings(
        f"{model}, split {', '.join(map(str, splits))}: {text}" for model, splits, text in result.remarks()
    )
    if arguments.json:
        print_json(result.to_dict())
    else:
        _print_result(result, is_held_out=not arguments.predictions)
    return 0 if result.scores else 1


def _describe_splits(result: TrialResult) -> str:
    """Count the finished splits, by model where the counts differ."""
    total = len(result.splits)
    noun = "split" if total == 1 else "splits"
    counts = {model: result.count_finished_splits(model) for model in result.models}
    max_count = max(counts.values())
    text = f"{total} {noun}" if max_count == total else f"{max_count} of {total} {noun}"
    exceptions = [f"{count} for {model}" for model, count in counts.items() if count < max_count]
    return f"{text} ({', '.join(exceptions)})" if exceptions else text


def _print_result(result: TrialResult, *, is_held_out: bool) -> None:
    """Print the tables. A file of predictions is not known to be held out: its model may have seen any patient."""
    from yatsurv_core.trial import METRICS

    statistic = "held-out means" if is_held_out else "means"
    print(f"{result.cohort}: {statistic} over {_describe_splits(result)}, with 95% intervals\n")
    rows = [
        [model, *(f"{result.estimate(model, metric):.4f}" for metric in METRICS)] for model in result.models
    ]
    print_table([["Model", *(metric.label for metric in METRICS.values())], *rows])
    if result.reference and len(result.models) > 1:
        print()
        comparators = [model for model in result.models if model != result.reference]
        differences = [[model, f"{result.difference(result.reference, model):+.4f}"] for model in comparators]
        print_table([["Model", f"Concordance of {result.reference} minus it, paired"], *differences])
