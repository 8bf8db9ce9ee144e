"""A simulated registry with three named causes, and copies of it in which names are reordered and respelled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from yatsurv_core import Cohort, make_outcome, read_cohort

CAUSES = ("relapse", "cardiac death", "transplant")
FAST_SETTINGS = {
    "forest": {"n_trees": 5},
    "yat": {"n_prototypes": 3},
    "yat-published": {"n_prototypes": 3},
    "machines": {"n_machines": 4},
}
CAUSE_RATES = np.array([0.5, 0.2, 0.3])


def simulate_table(patient_count=150, *, seed=0):
    """Each cause has its own rate, and creatinine raises only the hazard of relapse."""
    generator = np.random.default_rng(seed)
    creatinine = generator.normal(100, 15, patient_count).round(1)
    stage = generator.choice(["stage I", "stage II", "stage III"], patient_count)
    rates = np.tile(CAUSE_RATES, (patient_count, 1))
    rates[:, 0] *= np.exp(0.05 * (creatinine - 100) + 0.5 * (stage == "stage III"))
    times = np.column_stack([generator.uniform(1, 4, patient_count), generator.exponential(1 / rates)])
    years = times.min(axis=1).round(4) + 0.001
    columns = {
        "creatinine": creatinine,
        "stage": stage,
        "centre": generator.choice(["north site", "south site"], patient_count),
        "years": years,
        "status": np.array(["alive", *CAUSES])[times.argmin(axis=1)],
        "entry": np.where(generator.random(patient_count) < 0.5, 0, (years / 4).round(4)),
        "weight": generator.uniform(1, 3, patient_count).round(2),
        "family": np.arange(patient_count) // 2,
    }
    return pd.DataFrame(columns)


def make_cohort(table, *designs, causes=CAUSES):
    """Build a cohort with these ``designs``, whose causes are numbered in the order of ``causes``."""
    cause = pd.Index(causes).get_indexer(table["status"]) + 1
    design = {
        "competing": np.maximum(cause - 1, 0),
        "entry": table["entry"],
        "weight": table["weight"],
        "strata": table["centre"],
        "cluster": table["family"],
    }
    y = make_outcome(table["years"], cause == 1, **{name: design[name] for name in designs})
    X = table[["creatinine", "stage", "centre"]]
    return Cohort("registry", X, y, time_unit="years", causes=tuple(causes) if "competing" in designs else ())


def read_table(table, event_value, column="status", **options):
    """Read a table in which 0 or "alive" is censoring, and every other status but ``event_value`` competes."""
    statuses = set(table[column])
    censored_value = "alive" if "alive" in statuses else 0
    return read_cohort(
        table[["creatinine", "stage", "years", column, *options.values()]],
        time="years",
        time_unit="years",
        event=column,
        event_value=event_value,
        censored_value=censored_value,
        competing_value=sorted(statuses - {censored_value, event_value}),
        covariates=["creatinine", "stage"],
        **options,
    )


def respell_text(text):
    return f" {text.upper().replace(' ', '_')}"


def make_respelled_cohort(table, *designs, causes):
    """Build ``make_cohort`` with every cause, level and stratum respelled, and levels and columns reversed."""
    table = table.assign(**{name: table[name].map(respell_text) for name in ("stage", "centre", "status")})
    for name in ("stage", "centre"):
        table[name] = pd.Categorical(table[name], sorted(table[name].unique(), reverse=True))
    cohort = make_cohort(table, *designs, causes=[respell_text(cause) for cause in causes])
    return replace(cohort, X=cohort.X.iloc[:, ::-1])


def fit_named(model, cohort):
    return model.fit(cohort.X, cohort.y).with_provenance(cohort)
