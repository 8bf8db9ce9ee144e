"""The validation report's tables, formatted as text."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort, characteristics, format_design
from yatsurv_core.metrics import Estimate
from yatsurv_core.models import CoxSurvival, get_model_label, get_software_versions
from yatsurv_core.models.predictors import Predictor
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.preprocessing import DisclosureControl, generalise_column
from yatsurv_core.prototypes import prototype_readout
from yatsurv_core.tables import format_value
from yatsurv_core.validation import Validation, make_subgroup_table

from .calculator_data import describe_edits, get_cause_models

# The risk thresholds at which treatment is commonly considered.
_TABULATED_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
# The quartiles of fewer values would disclose those values.
_MIN_QUARTILE_VALUES = 3
# np.exp overflows above about 709.
_MAX_EXPONENT = 700


def make_patient_flow_table(result: Validation, cohort: Cohort, set_aside: int) -> pd.DataFrame:
    """Count the patients from the source's rows to their status at the horizon."""
    exclusions = {f"Left out: {reason}": count for reason, count in cohort.dropped_rows.items()}
    if set_aside:
        exclusions["Set aside to train the model"] = set_aside
    exclusions |= {f"Left out: {reason}": count for reason, count in result.left_out.items()}
    horizon = result.horizon_text
    counts = {
        "Rows in the source": result.patients + sum(exclusions.values()),
        **exclusions,
        "Patients in this validation": result.patients,
        f"Had the event by {horizon}": result.events,
    }
    if result.causes:
        counts[f"Had a competing event by {horizon}"] = result.competing
    counts[f"Censored before {horizon}"] = result.lost
    event_free_count = result.patients - result.events - result.lost - result.competing
    counts[f"Followed to {horizon} without an event"] = event_free_count
    return pd.DataFrame({"Step": list(counts), "Number": [f"{count:,}" for count in counts.values()]})


def make_characteristics_table(predictor: Predictor, cohort: Cohort) -> pd.DataFrame:
    """Summarise the model's covariates, merging the spellings that it reads as one level."""
    # Precomputed predictions have no covariates, so every column is summarised.
    X = (predictor.select_covariates(cohort.X) if predictor.covariate_names else cohort.X).copy()
    for name in X.select_dtypes("category"):
        X[name] = predictor.merge_level_spellings(X[name]).cat.remove_unused_categories().array
    strata_column = cohort.outcome.stratified_by
    if strata_column in cohort.X:
        X[strata_column] = cohort.X[strata_column].array
    disclosure = DisclosureControl.from_outcome(cohort.outcome)
    for name in X:
        X[name] = generalise_column(X[name], disclosure).array
    table = characteristics(replace(cohort, X=X), min_value_count=_MIN_QUARTILE_VALUES)
    names = table["Characteristic"]
    is_continuation = (table["Missing"] == "") & (names == names.shift())
    return table.assign(Characteristic=names.mask(is_continuation, ""))


def make_compact_subgroup_table(result: Validation) -> pd.DataFrame:
    """Return the subgroup table with two lines per cell, so that five metrics fit the page's width."""
    table = make_subgroup_table(result)
    for metric in table.columns[4:]:
        table[metric] = table[metric].str.replace(" (", "\n(")
    if result.subgroups:
        counts = table.pop("Patients").map("{:,}".format) + table.pop("Events").map("\n({:,})".format)
        table.insert(0, "Subgroup", table.pop("Variable") + "\n" + table.pop("Group"))
        table.insert(1, "Patients (events)", counts)
    return table


def make_net_benefit_table(result: Validation) -> pd.DataFrame:
    """Tabulate the decision curve at common thresholds and at ``result.threshold``."""
    curve = result.decision
    if curve is None:
        return pd.DataFrame()
    band = curve.model
    rows = np.flatnonzero(np.isin(band.x, [*_TABULATED_THRESHOLDS, result.threshold or 0]))
    return pd.DataFrame(
        {
            "Threshold": f"{band.x[row] * 100:g}%",
            "Net benefit (95% interval)": f"{Estimate(band.value[row], band.low[row], band.high[row])}",
            "Treat all": f"{curve.treat_all[row]:.3f}",
        }
        for row in rows
    )


def describe_model(predictor: Predictor) -> dict[str, str]:
    """Return the model's type, settings and training data, by row heading."""
    estimator = predictor.get_estimator()
    provenance = predictor.provenance
    training = predictor.training
    if estimator is None or provenance is None or training is None:
        return {"Model": predictor.label, "Training": "Fitted outside yatsurv, which has no record of it"}
    design = format_design(provenance.design, provenance.causes, provenance.stratified_by)
    return {
        "Model": get_model_label(estimator),
        "Settings": ", ".join(f"{name} = {value}" for name, value in predictor.settings.items()),
        "Training cohort": provenance.cohort or "Not recorded",
        "Training patients": f"{training.patients:,}, with {training.events:,} events",
        "Training follow-up": f"Up to {training.follow_up:,.6g} {provenance.time_unit or '(unit not recorded)'}",
        "Study design": design or "Right-censored",
        "Fitted on": provenance.fitted_on,
    }


def make_prototype_table(predictor: Predictor, cohort: Cohort) -> pd.DataFrame | None:
    """Tabulate a Yat model's prototypes. Return None for any other model."""
    model = predictor.get_estimator(YatSurvival)
    if model is None:
        return None
    table = prototype_readout(model, cohort).table
    # An added prototype is close to one patient's record, so its profile would disclose that record.
    is_added = table.index.isin(model.added_)
    status_suffix = (" (" + table["status"] + ")").where(table["status"] != "trained", "")
    return pd.DataFrame(
        {
            "Id": table.index,
            "Profile": table["description"].mask(is_added, "One patient, whose values are withheld"),
            "Weight": table["weight"].map("{:+.3g}".format) + status_suffix,
            "Hazard ratio": table["hazard_ratio"].map(format_value),
            "Nearest": (table["patients"] / table["patients"].sum()).map("{:.0%}".format),
            "Fraction of score": table["share"].map("{:.0%}".format),
        }
    )


def make_coefficient_table(predictor: Predictor) -> pd.DataFrame | None:
    """Tabulate a Cox model's coefficients and hazard ratios. Return None for any other model."""
    model = predictor.get_estimator(CoxSurvival)
    if model is None:
        return None
    return pd.DataFrame(
        {
            "Term": term,
            "Coefficient": f"{coefficient:.4g}",
            "Hazard ratio": f"{np.exp(min(coefficient, _MAX_EXPONENT)):.4g}",
        }
        for term, coefficient in model.coefficients_.items()
    )


def describe_all_edits(predictor: Predictor) -> list[str]:
    """Describe each edit of each cause's model, in order, with its reason."""
    model = predictor.get_estimator(YatSurvival)
    if model is None:
        return []
    descriptions = []
    for cause, cause_model in get_cause_models(model).items():
        prefix = f"For {predictor.causes[cause - 1]}: " if cause > 1 else ""
        descriptions += [prefix + description for description in describe_edits(cause_model)]
    return descriptions


def make_version_table(predictor: Predictor) -> pd.DataFrame:
    """Tabulate the software versions of this report and, if recorded, of the fit."""
    versions: dict[str, Mapping[str, str]] = {"This report": get_software_versions()}
    if predictor.provenance:
        versions["The fit"] = predictor.provenance.versions
    return pd.DataFrame(versions).fillna("–").rename_axis("Software").reset_index()
