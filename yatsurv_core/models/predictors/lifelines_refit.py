"""Fit a lifelines fitter again with the formula, columns, strata, weights and entry times of its earlier fit."""

import copy
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from lifelines import AalenAdditiveFitter, CoxPHFitter, CoxTimeVaryingFitter
from lifelines.fitters import ParametericAFTRegressionFitter, RegressionFitter
from lifelines.utils import CensoringType, CovariateParameterMappings

from yatsurv_core.cohorts import Cohort, format_list
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import to_list
from yatsurv_core.preprocessing import Encoder, fit_encoder

from .inspection import get_fitted_state
from .lifelines import LifelinesPredictor

type Terms = str | list[Hashable]
"""The covariates of one parameter of a fitter: a formula, or column names."""


@dataclass(frozen=True, eq=False)
class _TableBuilder:
    """Selects ``raw_columns`` unchanged, and adds the variables of ``encoder`` as numbers."""

    raw_columns: list[Hashable]
    encoder: Encoder | None

    def __call__(self, X: pd.DataFrame) -> pd.DataFrame:
        table = X[self.raw_columns].reset_index(drop=True)
        if self.encoder is None:
            return table
        encoded = pd.DataFrame(self.encoder.transform(X), columns=self.encoder.column_names)
        return encoded.join(table.drop(columns=encoded.columns, errors="ignore"))

    def expand_terms(self, terms: Terms) -> Terms:
        """Return ``terms`` with each listed column replaced by its encoded columns."""
        if isinstance(terms, str) or self.encoder is None:
            return terms
        encoded_names = {variable.name: variable.column_names for variable in self.encoder.variables}
        return [name for column in terms for name in encoded_names[column]]  # type: ignore[index]


def fit_lifelines(fitter: Any, cohort: Cohort) -> LifelinesPredictor:
    """Return a copy of ``fitter`` fitted on ``cohort``. An unfitted one uses every column but its strata."""
    label = type(fitter).__name__
    if not isinstance(fitter, RegressionFitter) or isinstance(fitter, CoxTimeVaryingFitter):
        raise InputError(
            f"A {label} cannot be fitted here. Give a lifelines regression fitter that takes one row per patient "
            "and predicts survival curves, such as CoxPHFitter or WeibullAFTFitter."
        )
    strata = to_list(fitter.strata) if isinstance(fitter, CoxPHFitter) else []
    if get_fitted_state(fitter):
        terms, formula_columns = _get_terms(fitter)
        options = _get_column_options(fitter)
        covariates = [column for value in terms.values() if isinstance(value, list) for column in value]
    else:
        terms = {}
        formula_columns = []
        options = {}
        covariates = [column for column in cohort.X if column not in strata]
    covariates = list(dict.fromkeys(covariates))
    raw_columns = list(dict.fromkeys([*strata, *formula_columns]))
    if absent := [name for name in (*covariates, *raw_columns, *options.values()) if name not in cohort.X]:
        raise InputError(
            f"This {label} uses {format_list(absent)}, which the cohort's covariates lack, so its fit cannot be "
            "repeated. Add those columns, or give an unfitted fitter, which uses all of the cohort's."
        )
    encoder = fit_encoder(cohort.X[covariates], "none", wide=True) if covariates else None
    build_table = _TableBuilder(raw_columns, encoder)
    table = build_table(cohort.X)
    terms = {parameter: build_table.expand_terms(value) for parameter, value in terms.items()}
    arguments = _make_term_arguments(fitter, terms, table) if terms else {}
    rows = table.assign(_time=cohort.time, _event=cohort.event)
    for option, column in options.items():
        rows[f"_{option}"] = cohort.X[column].to_numpy()
        arguments[option] = f"_{option}"
    refitted = copy.deepcopy(fitter).fit(rows, "_time", "_event", **arguments)
    return LifelinesPredictor(refitted, cohort.X, [build_table])


def _get_terms(fitter: Any) -> tuple[dict[str, Terms], list[Hashable]]:
    """Return each parameter's terms in a fitted ``fitter``, and the columns that its formulas read."""
    terms: dict[str, Terms] = {}
    formula_columns: list[Hashable] = []
    for parameter, mapping in fitter.regressors.mappings.items():
        if isinstance(mapping, list):
            # lifelines appends its intercept to the list, and will do so again.
            terms[parameter] = [name for name in mapping if name != CovariateParameterMappings.INTERCEPT_COL]
        else:
            terms[parameter] = _format_formula(mapping.formula)
            formula_columns += sorted(map(str, mapping.required_variables))
    return terms, formula_columns


def _format_formula(formula: Any) -> str:
    """Return text that parses to a formulaic ``formula``. ``str`` drops quotation marks and an absent intercept."""
    templates = {"lookup": "`{}`", "python": "{{{}}}", "literal": "{}"}
    terms = [
        ":".join(templates[factor.eval_method.value].format(factor.expr) for factor in term.factors)
        for term in formula
    ]
    return " + ".join(["0", *terms])


def _get_column_options(fitter: Any) -> dict[str, Hashable]:
    """Return the arguments of the earlier ``fit`` that named a column and changed the estimates."""
    if not CensoringType.is_right_censoring(fitter):
        raise InputError(
            f"This {type(fitter).__name__} was fitted under left or interval censoring, which a cohort does not "
            "have, so its fit cannot be repeated. Give an unfitted fitter."
        )
    options = {"weights_col": fitter.weights_col}
    if not isinstance(fitter, AalenAdditiveFitter):
        options["entry_col"] = fitter.entry_col
    return {option: column for option, column in options.items() if column is not None}


def _make_term_arguments(fitter: Any, terms: dict[str, Terms], table: pd.DataFrame) -> dict[str, Any]:
    """Return the arguments of ``fitter.fit`` that give each parameter its ``terms``."""
    if isinstance(fitter, CoxPHFitter | AalenAdditiveFitter):
        return {"formula": terms["beta_"]} if isinstance(terms["beta_"], str) else {}
    if not isinstance(fitter, ParametericAFTRegressionFitter):
        return {"regressors": terms}
    primary, ancillary = terms.values()
    arguments = {"ancillary": table[ancillary] if isinstance(ancillary, list) else ancillary}
    if isinstance(primary, str):
        arguments["formula"] = primary
    elif set(primary) != set(table):
        arguments["formula"] = " + ".join(["0", *(f"`{column}`" for column in primary)])
    return arguments
