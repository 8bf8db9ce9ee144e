"""The text and tables that summarise a validation."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import load_reference, simulate
from yatsurv_core import Cohort, CoxSurvival, Explainer, YatSurvival, load_model, make_outcome, validate
from yatsurv_core.validation.summary import describe_validation, make_horizons_table

TRAIN, OTHER = (Cohort("simulated", *simulate(size, seed=seed)[:2]) for size, seed in ((300, 0), (900, 1)))
COX = CoxSurvival().fit(TRAIN.X, TRAIN.y)


def describe_model(model, cohort):
    return describe_validation(validate(model, cohort, 0.7, n_bootstrap=200, subgroups=[]))


def test_all_but_one_of_the_training_patients_give_apparent_performance(tmp_path):
    COX.save(tmp_path / "cox.yatsurv")
    assert describe_model(load_model(tmp_path / "cox.yatsurv"), TRAIN.subset(np.arange(1, 300))).startswith(
        "Apparent"
    )
    assert describe_model(COX, OTHER).startswith("At")


def test_the_patients_that_a_model_was_recalibrated_on_give_apparent_performance(tmp_path):
    yat = YatSurvival(6).fit(TRAIN.X, TRAIN.y)
    yat.without([], recalibrate_on=(OTHER.X, OTHER.y)).save(tmp_path / "yat.yatsurv")
    recalibrated = load_model(tmp_path / "yat.yatsurv")
    assert describe_model(recalibrated, OTHER).startswith(
        "Apparent performance, on the patients it was recalibrated on"
    )
    assert describe_model(recalibrated.without([], recalibrate_on=(TRAIN.X, TRAIN.y)), OTHER).startswith("At")


def test_a_reversed_ranking_is_called_backwards():
    sentence = describe_model(
        COX, replace(OTHER, X=OTHER.X.assign(age=120 - OTHER.X["age"], marker=1 / OTHER.X["marker"]))
    )
    assert "backwards" in sentence
    assert "extreme" not in sentence


def test_without_an_interval_a_poor_ranking_is_not_called_backwards():
    reversed_cohort = replace(OTHER, X=OTHER.X.assign(age=120 - OTHER.X["age"], marker=1 / OTHER.X["marker"]))
    sentence = describe_validation(validate(COX, reversed_cohort, 0.7, n_bootstrap=0))
    assert "no better than chance" in sentence
    assert "backwards" not in sentence


def test_no_clear_error_needs_enough_events():
    assert "too few events to judge" in describe_model(COX, OTHER.subset(np.arange(25)))
    assert "no clear error" in describe_model(CoxSurvival().fit(OTHER.X, OTHER.y), OTHER)


def test_crossing_hazards_are_named_and_proportional_ones_are_not():
    crossing = replace(OTHER, y=make_outcome(OTHER.time ** np.where(OTHER.X["treated"], 2, 1), OTHER.event))
    assert "clearly not proportional for treated," in describe_model(COX, crossing)
    assert "proportional" not in describe_model(COX, OTHER)


def test_validate_and_the_explainer_give_one_auc_on_the_stratos_data():
    development = load_reference("rotterdam_development")
    external = load_reference("gbsg_validation")
    columns = [name for name in development if name not in ("time", "event")]
    train, test = (
        Cohort(
            "",
            table[columns],
            make_outcome(table["time"], table["event"]),
        )
        for table in (development, external)
    )
    model = CoxSurvival().fit(train.X, train.y)
    explainer = Explainer(model, test.X, test.y)
    aucs = [
        validate(model, test, 5, n_bootstrap=0).metrics["auc"].value,
        explainer.performance(times=[2, 5], n_bootstrap=0).auc[0, 1],
        explainer.roc(5).auc["model"],
    ]
    assert aucs == pytest.approx([0.6775] * 3, abs=1e-4)


def test_a_rare_event_is_not_said_to_have_no_risk():
    result = validate(COX, OTHER, 0.7, n_bootstrap=0, subgroups=[])
    sentence = describe_validation(replace(result, expected=0.004, observed=0.002))
    assert "a risk of 0.4% where 0.2% is observed" in sentence


def test_the_horizons_table_leaves_a_cell_empty_where_a_result_lacks_the_metric():
    without_benefit = validate(COX, OTHER, 0.4, n_bootstrap=0, subgroups=[])
    with_benefit = validate(COX, OTHER, 0.7, threshold=0.2, n_bootstrap=0, subgroups=[])
    table = make_horizons_table([without_benefit, with_benefit])
    assert list(table) == ["Measure", "At time 0.4", "At time 0.7"]
    assert table.iloc[0].tolist() == ["Events by then", f"{without_benefit.events}", f"{with_benefit.events}"]
    assert table.iloc[-1].tolist() == ["Net benefit at 0.2", "", f"{with_benefit.metrics['net_benefit']}"]
