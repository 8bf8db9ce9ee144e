"""The TRIPOD+AI checklist (Collins et al. 2024) of a validation report. The topics are paraphrased."""

import pandas as pd

from yatsurv_core.validation import Validation

_AUTHORS = "For the authors"


def make_tripod_checklist(result: Validation, *, is_development: bool, is_updated: bool) -> pd.DataFrame:
    """Tabulate each item or range of items with its topic and the section, if any, that covers it."""
    centres = "Centres" if result.internal and result.internal.centres else _AUTHORS
    development = "The model and Methods" if is_development else _AUTHORS
    subgroups = "Performance and Subgroups" if result.subgroups else "Performance"
    thresholds = "Performance and Decision curve; the reason for a threshold is the authors'"
    rows = [
        ("1-4", "Title, abstract, background and objectives", _AUTHORS),
        ("5-6", "Data sources, dates, setting, eligibility and treatments", _AUTHORS),
        ("7", "Data preparation", "Patient flow and Characteristics, for what was left out on reading"),
        ("8-9", "How the outcome and predictors were defined and measured, and any blinding", _AUTHORS),
        ("10", "Sample size", "Sample size" if is_development else _AUTHORS),
        ("11", "Missing data", "Characteristics and Methods"),
        (
            "12a-c",
            "Use of the data, handling of predictors, type of model and internal validation",
            development,
        ),
        ("12d", "Heterogeneity between clusters", centres),
        ("12e", "Performance metrics", "Methods"),
        ("12f, 24", "Model updating and its results", "The model" if is_updated else "None was done"),
        ("12g", "How predictions were calculated", _AUTHORS),
        ("13", "Class imbalance", "No correction was made"),
        ("14", "Approach to fairness", _AUTHORS),
        ("15", "Model output and thresholds", thresholds),
        ("16", "Differences between development and evaluation data", _AUTHORS),
        (
            "17-19",
            "Ethics, funding, conflicts, protocol, registration, sharing and patient involvement",
            _AUTHORS,
        ),
        ("20a-b", "Flow and characteristics of participants", "Patient flow and Characteristics"),
        ("20c", "Comparison with the development data", _AUTHORS),
        ("21", "Numbers of participants and events", "Patient flow"),
        ("22", "The full model", "The model describes it; share its file or its calculator"),
        ("23a", "Performance with intervals, and in subgroups", subgroups),
        ("23b", "Performance across clusters", centres),
        ("25-27", "Interpretation, limitations and use in practice", _AUTHORS),
    ]
    return pd.DataFrame(rows, columns=["Item", "Topic", "Where"])
