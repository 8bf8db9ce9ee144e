"""Every kind of model through save, load, predict, validate and update, under each design that it supports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.models.cohorts import (
    CAUSES,
    FAST_SETTINGS,
    fit_named,
    make_cohort,
    make_respelled_cohort,
    simulate_table,
)
from yatsurv_core import InputError, load_model, make_model, predict_patients, updated, validate
from yatsurv_core.models.registry import MODEL_LABELS

ALL_DESIGNS = ("competing", "entry", "weight", "strata", "cluster")
SUPPORTED_DESIGNS = {
    "weibull": ("competing", "cluster"),
    "coxnet": ("competing", "cluster"),
    "forest": ("competing", "cluster"),
    "machines": ("competing",),
}
# No cause keeps its number.
REORDERED_CAUSES = (CAUSES[2], CAUSES[0], CAUSES[1])
HORIZON = 0.5
CASES = [
    pytest.param(name, designs, id=f"{name}-{'+'.join(designs) or 'plain'}")
    for name in MODEL_LABELS
    for designs in [(), *((design,) for design in ALL_DESIGNS), ALL_DESIGNS]
    if all(design in SUPPORTED_DESIGNS.get(name, ALL_DESIGNS) for design in designs)
]


def predict_table(model, cohort, table):
    predictions = predict_patients(model, cohort.X.assign(entry=table["entry"]), [HORIZON]).table
    return predictions.filter(regex="^risk$|_at_")


def get_metrics(result):
    return {name: estimate.value for name, estimate in result.metrics.items()}


@pytest.mark.parametrize(("name", "designs"), CASES)
def test_results_do_not_depend_on_the_file_or_on_the_order_and_spelling_of_names(name, designs, tmp_path):
    competes = "competing" in designs
    model = fit_named(
        make_model(name, **FAST_SETTINGS.get(name, {})), make_cohort(simulate_table(), *designs)
    )
    table = simulate_table(seed=1)
    cohort = make_cohort(table, *designs)
    respelled = make_respelled_cohort(table, *designs, causes=REORDERED_CAUSES if competes else CAUSES)
    selected = model.for_cause(2) if competes else model
    path = tmp_path / "model.yatsurv"
    if name == "forest":
        with pytest.raises(InputError, match="Choose yat"):
            selected.save(path)
        loaded = selected
    else:
        selected.save(path, include_patient_rows=True)
        loaded = load_model(path)

    expected_predictions = predict_table(selected, cohort, table)
    assert expected_predictions.notna().mean(axis=None) > 0.9
    pd.testing.assert_frame_equal(predict_table(loaded, respelled, table), expected_predictions)

    cause = 3 if competes else 1
    options = {"horizon": HORIZON, "n_bootstrap": 0, "subgroups": ()}
    expected = validate(model.for_cause(cause), cohort.for_cause(cause), **options)
    result = validate(loaded, respelled, **options)
    assert get_metrics(result) == pytest.approx(get_metrics(expected), nan_ok=True)
    entry = cohort.outcome.entry
    forecast = model.for_cause(cause).forecast(cohort.X, [HORIZON], entry)
    mean_risk = cohort.outcome[forecast.complete_curve_mask].compute_mean(
        forecast.event_risk()[forecast.complete_curve_mask, 0]
    )
    assert result.expected == pytest.approx(mean_risk)

    if name in ("forest", "weibull"):
        with pytest.raises(InputError, match="no baseline hazard to update"):
            updated(loaded, respelled)
        return
    updated(loaded, respelled).save(path, include_patient_rows=True)
    reloaded = load_model(path)
    expected_update = updated(model, cohort).for_cause(2 if competes else 1)
    assert reloaded.provenance_.causes == selected.provenance_.causes
    new_predictions = predict_table(reloaded, cohort, table)
    assert_allclose(new_predictions, predict_table(expected_update, cohort, table), rtol=1e-9)
    assert not np.allclose(new_predictions, expected_predictions, equal_nan=True)
