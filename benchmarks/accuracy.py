"""Accuracy and interpretability.

Run ``python -m benchmarks.accuracy [--cohorts DIRECTORY] [--wide DIRECTORY] [--first-split N]``.

Each DIRECTORY holds cohorts as CSV files with columns ``time`` and ``event``. It prints the tables in
docs/accuracy.md; ``--only`` picks some of them.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from yatsurv_core import Cohort, YatSurvival, load_cohort, make_model, make_outcome, run_trial, twin_fidelity
from yatsurv_core.cohorts.datasets.registry import TRIAL_COHORTS
from yatsurv_core.metrics import make_estimate
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.models.registry import MODEL_LABELS, TRIAL_MODELS
from yatsurv_core.prototypes.interpretability import legibility
from yatsurv_core.survival import fit_cox_slope
from yatsurv_core.trial.fits import forecast_held_out
from yatsurv_core.trial.published import get_published_concordance
from yatsurv_core.trial.scoring import average_over_splits, score_splits
from yatsurv_core.trial.splits import split_cohort

COMPARATORS = {
    label: partial(make_model, name) for name, label in MODEL_LABELS.items() if not name.startswith("yat")
}
YAT_MODELS = {"Yat": YatSurvival, "Yat, locality 1": partial(YatSurvival, locality=1.0)}
INTERPRETABILITY_FORMATS = {
    "arrows": ".1%",
    "like": ".0%",
    "near": ".0%",
    "largest_share": ".0%",
    "selectivity": ".1f",
    "weighted_selectivity": ".1f",
    "cancellation": ".2f",
}
SECTIONS = ("comparators", "yat", "twins", "wide", "published")


def read_cohort_directory(directory: Path) -> list[Cohort]:
    paths = sorted(directory.glob("*.csv*"), key=lambda path: path.name.lower())
    tables = {path.name.partition(".")[0]: pd.read_csv(path) for path in paths}
    return [
        Cohort(name, table.drop(columns=["time", "event"]), make_outcome(table["time"], table["event"]))
        for name, table in tables.items()
    ]


def evaluate_model(cohort: Cohort, make_estimator: Callable, splits: range) -> tuple[pd.Series, dict]:
    """Return one model's means over the splits, and its forecast on each."""
    forecasts = {}
    rows = []
    for split in splits:
        train, test = split_cohort(cohort, split)
        model = make_estimator(random_state=split).fit(train.X, train.y)
        forecasts[split] = forecast_held_out(make_predictor(model, train.X), test, train.time.max())
        if isinstance(model, YatSurvival):
            rows.append(legibility(model, test.X).to_frame())
    scores = score_splits(cohort, "", forecasts, 0).values()
    means = {
        name: np.mean([split_scores.value("", name) for split_scores in scores])
        for name in ("concordance", "integrated_brier")
    }
    return pd.Series(means | (pd.concat(rows).mean().to_dict() if rows else {})), forecasts


def format_difference(cohort: Cohort, yat_forecasts: dict, comparator_forecasts: dict) -> str:
    """Format the paired difference in mean concordance, with its interval."""
    first, second = (
        np.array(
            [scores.draws["", "concordance"] for scores in score_splits(cohort, "", forecasts, 200).values()]
        )
        for forecasts in (yat_forecasts, comparator_forecasts)
    )
    return f"{make_estimate(average_over_splits(first - second)):+.4f}"


def report_accuracy(title: str, cohorts: list[Cohort], splits: range, comparators: dict) -> None:
    print(f"\n### {title}\n")
    models = [*comparators, "Yat"]
    tables = []

    def generate_rows():
        for cohort in cohorts:
            results = {
                label: evaluate_model(cohort, make_estimator, splits)
                for label, make_estimator in (comparators | YAT_MODELS).items()
            }
            table = pd.DataFrame({label: means for label, (means, _) in results.items()}).T
            tables.append(table)
            best = table["concordance"][list(comparators)].idxmax() if comparators else None
            difference = format_difference(cohort, results["Yat"][1], results[best][1]) if best else ""
            yield [cohort.name, *table["concordance"][models].map("{:.4f}".format), difference]
        means = sum(tables) / len(tables)
        for name, metric in (("**Mean**", "concordance"), ("Mean integrated Brier", "integrated_brier")):
            yield [name, *means[metric][models].map("{:.4f}".format), ""]

    print_table(["Concordance", *models, "Yat minus the best comparator"], generate_rows())
    means = sum(tables) / len(tables)
    formats = {"concordance": ".4f", "integrated_brier": ".4f"} | INTERPRETABILITY_FORMATS
    print_table(
        ["Mean", *formats],
        [
            [label, *(f"{means.at[label, name]:{spec}}" for name, spec in formats.items())]
            for label in YAT_MODELS
        ],
    )


def report_twins(title: str, cohorts: list[Cohort], splits: range) -> None:
    from xgboost import XGBRegressor

    settings = {
        "n_estimators": 200,
        "learning_rate": 0.03,
        "max_depth": 3,
        "min_child_weight": 10,
        "subsample": 0.7,
    }
    teachers = {"Coxnet": "coxnet", "XGBoost": XGBRegressor(objective="survival:cox", n_jobs=1, **settings)}

    def make_row(label: str) -> list[str]:
        results = []
        for cohort in cohorts:
            for train, test in (split_cohort(cohort, split) for split in splits):
                twin = YatSurvival(teacher=teachers[label]).fit(train.X, train.y)
                result = twin_fidelity(twin, test, n_bootstrap=0)
                results.append((result.r_squared.value, result.change["concordance"].value))
        fidelity, change = np.nanmean(results, axis=0)
        return [label, f"{fidelity:.3f}", f"{np.nanmin(results, axis=0)[0]:.3f}", f"{change:+.4f}"]

    print(f"\n### Twins: {title.lower()}\n")
    print_table(["Teacher", "Mean held-out R²", "Lowest", "Change in concordance"], map(make_row, teachers))


def report_wide(cohorts: list[Cohort], splits: range) -> None:
    results = {}
    for cohort in cohorts:
        for split in splits:
            train, test = split_cohort(cohort, split)
            model = YatSurvival(random_state=split).fit(train.X, train.y)
            name = f"{cohort.name}, {len(cohort)} × {cohort.X.shape[1]:,}"
            slope = fit_cox_slope(model.predict(test.X), test.outcome)
            selectivity = legibility(model, test.X).selectivity
            results[name, split] = model.score(test.X, test.y), slope, selectivity
    table = pd.DataFrame(results).T
    groups = [*table.groupby(level=0, sort=False), ("**All**", table)]
    print("\n### Wide tables\n")
    print_table(
        ["Cohort", "Concordance", "Median calibration slope", "Selectivity"],
        [
            [name, f"{group[0].mean():.3f}", f"{group[1].median():.2f}", f"{group[2].mean():.1f}"]
            for name, group in groups
        ],
    )


def report_as_published() -> None:
    def make_row(name: str) -> list[str]:
        trial = run_trial(load_cohort(name, as_published=True), n_bootstrap=0, n_jobs=1)
        published = get_published_concordance(name)
        return [
            name,
            *(f"{trial.estimate(model).value:.4f} ({published[model]:.4f})" for model in TRIAL_MODELS),
        ]

    print("\n### As published\n")
    print_table(["Ours (published)", *map(MODEL_LABELS.get, TRIAL_MODELS)], map(make_row, TRIAL_COHORTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=Path)
    parser.add_argument("--wide", type=Path)
    parser.add_argument("--first-split", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    arguments = parser.parse_args()
    splits = range(arguments.first_split, arguments.first_split + 6)
    sections = set(arguments.only)
    groups = {"Trial cohorts": [load_cohort(name) for name in TRIAL_COHORTS]}
    if arguments.cohorts:
        groups["Other cohorts"] = read_cohort_directory(arguments.cohorts)
    if sections & {"comparators", "yat"}:
        for title, cohorts in groups.items():
            report_accuracy(title, cohorts, splits, COMPARATORS if "comparators" in sections else {})
    if "twins" in sections:
        for title, cohorts in groups.items():
            report_twins(title, cohorts, splits[:2])
    if "wide" in sections and arguments.wide:
        report_wide(read_cohort_directory(arguments.wide), splits)
    if "published" in sections:
        report_as_published()


if __name__ == "__main__":
    main()
