import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy.stats import chi2, kstest

from tests.support import load_reference, load_veteran, simulate
from yatsurv_core import Cohort, CoxSurvival, InputError, load_cohort, make_outcome
from yatsurv_core.inference.hazard_ratios import hazard_ratios
from yatsurv_core.inference.imputation import pool_estimates
from yatsurv_core.inference.ph_test import compute_score_statistics
from yatsurv_core.plots.cohort import plot_hazard_ratios
from yatsurv_core.survival import Outcome, fit_cox

PLAIN_FIT = "ties == 'efron' and not weighted and not stratified and not delayed_entry"


def test_coefficients_errors_and_the_score_test_match_r():
    result = hazard_ratios(Cohort("veteran", *load_veteran()))
    expected = load_reference("r_coefficients").query(PLAIN_FIT)
    np.testing.assert_allclose(result.coefficients, expected["coef"], atol=1e-7)
    np.testing.assert_allclose(result.errors, expected["se"], rtol=1e-6)
    zph = load_reference("r_cox_zph").query(f"{PLAIN_FIT} and transform == 'km'").set_index("term")
    np.testing.assert_allclose(result.score_p, zph.loc[list(result.covariates), "p"], rtol=1e-5)
    assert result.ph_violations == ["celltype", "karno"]


def test_the_table_matches_lifelines_on_plain_dummies():
    cohort = load_cohort("gbsg2")
    table = pd.get_dummies(cohort.X, drop_first=True, dtype=float)
    names = [name for column in cohort.X for name in table if name.startswith(column)]
    table = table.assign(time=cohort.time, event=cohort.event)
    model = CoxPHFitter().fit(table, "time", "event", fit_options={"precision": 1e-12, "r_precision": 1e-14})
    expected = model.summary.loc[names, ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]]
    actual = hazard_ratios(cohort).to_frame()[["hazard_ratio", "low", "high", "p"]]
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_the_score_test_is_uniform_when_hazards_are_proportional():
    generator = np.random.default_rng(0)
    p_values = []
    for _ in range(200):
        covariates = generator.normal(size=(150, 2)) @ [[1, 0.7], [0, 0.7]]
        time = generator.exponential(np.exp(-0.7 * covariates[:, 0]))
        event = generator.random(150) < 0.8
        coefficients = fit_cox(covariates, time, event).coefficients
        statistic = compute_score_statistics(
            covariates, coefficients, Outcome.of(time, event), [np.array([1])]
        )[0]
        p_values.append(chi2.sf(statistic, 1))
    assert kstest(p_values, "uniform").pvalue > 0.01


def test_crossing_hazards_are_named_in_the_verdict():
    X, y, _ = simulate(600)
    crossing = make_outcome(y["time"] ** np.where(X["treated"], 2, 1), y["event"])
    assert "treated" in hazard_ratios(Cohort("crossing", X, crossing)).verdict()


def test_terms_that_cannot_be_estimated_are_nan_with_a_reason_and_affect_no_other():
    X, y, _ = simulate(300)
    X = X.fillna(0.0)
    event_free = ~y["event"] & (np.arange(300) % 10 == 0)
    result = hazard_ratios(Cohort("odd", X.assign(event_free=event_free * 1, months=12 * X["age"]), y))
    table = result.to_frame().set_index("covariate")
    assert table.loc["event_free"].iloc[1:].isna().all()
    assert table.loc[["age", "months"], "hazard_ratio"].isna().sum() == 1
    assert "infinity" in " ".join(result.notes)
    assert "combination" in " ".join(result.notes)
    expected = hazard_ratios(Cohort("rest", X[~event_free], y[~event_free])).to_frame().set_index("covariate")
    columns = ["hazard_ratio", "low", "high"]
    np.testing.assert_allclose(table.loc["stage", columns], expected.loc["stage", columns], rtol=1e-4)
    assert (result.as_text()["Hazard ratio"] == "not estimable").sum() == 2


@pytest.mark.parametrize("seed", range(12))
def test_a_tiny_cohort_gets_a_table_or_an_input_error(seed):
    X, y, _ = simulate(8 + 2 * seed, seed=seed)
    try:
        result = hazard_ratios(Cohort("tiny", X[["age", "stage"]], y))
    except InputError as error:
        assert "two events for each" in str(error)
    else:
        assert len(result.as_text()) == len(plot_hazard_ratios(result).data[0].x) >= 2


def test_the_plot_shows_a_standard_deviation_of_a_number_and_the_whole_of_a_flag():
    X, y, _ = simulate(300)
    result = hazard_ratios(Cohort("plot", X[["age", "treated"]], y))
    figure = plot_hazard_ratios(result)
    np.testing.assert_allclose(
        figure.data[0].x, result.to_frame()["hazard_ratio"] ** [X["age"].std(ddof=0), 1]
    )
    assert figure.layout.yaxis.ticktext[1] == "treated: +1"


def simulate_confounding(seed, patients=600):
    """Simulate an ineffective drug that is given to frail patients, whose frailty is often missing."""
    generator = np.random.default_rng(seed)
    frailty = generator.normal(size=patients)
    drug = (frailty + generator.normal(size=patients) > 0) * 1.0
    stage = pd.Series(
        np.array(["I", "II", "III"])[np.digitize(frailty + generator.normal(size=patients), [-0.5, 0.7])]
    )
    time = generator.exponential(np.exp(-0.9 * frailty))
    X = pd.DataFrame(
        {"drug": drug, "frailty": frailty, "stage": stage.mask(generator.random(patients) < 0.2)}
    )
    X["frailty"] = X["frailty"].mask(generator.random(patients) < 0.3 + 0.2 * drug)
    return Cohort("confounded", X, make_outcome(np.minimum(time, 2), time < 2))


def test_missing_values_in_a_confounder_do_not_make_an_ineffective_drug_significant():
    tables = [hazard_ratios(simulate_confounding(seed)).to_frame() for seed in range(20)]
    drug, frailty = (pd.DataFrame([table.iloc[row] for table in tables]) for row in (0, 1))
    assert (drug["p"] < 0.05).sum() <= 3
    assert np.log(drug["hazard_ratio"]).mean() == pytest.approx(0, abs=0.08)
    assert np.log(frailty["hazard_ratio"]).mean() == pytest.approx(0.9, abs=0.1)


def test_rubins_rules_match_a_worked_example():
    estimate, error, freedom = pool_estimates(
        np.array([[1.0], [2.0], [3.0]]), np.array([[0.5], [0.6], [0.7]])
    )
    assert (estimate[0], error[0] ** 2, freedom[0]) == pytest.approx((2, 0.6 + 4 / 3, 2 * 1.45**2))


def simulate_groups(seed=0):
    generator = np.random.default_rng(seed)
    code = generator.integers(0, 3, 400)
    X = pd.DataFrame({"group": np.array(list("ABC"))[code], "age": generator.normal(size=400)})
    return X, make_outcome(generator.exponential(np.exp(-code)), generator.random(400) < 0.8), code


@pytest.mark.parametrize("column_index", [0, 2])
def test_a_numeric_copy_changes_no_contrast(column_index):
    X, y, code = simulate_groups()
    alone = hazard_ratios(Cohort("alone", X, y)).to_frame().set_index("contrast")["hazard_ratio"]
    X.insert(column_index, "code", code + 1)
    table = hazard_ratios(Cohort("copies", X, y)).to_frame()
    np.testing.assert_allclose(table.query("covariate != 'code'")["hazard_ratio"], alone)
    assert table.query("covariate == 'code'")["hazard_ratio"].isna().all()
    assert np.exp(CoxSurvival().fit(X, y).coefficients_["group=B"]) == pytest.approx(alone["B vs A"])


def test_a_level_that_two_variables_share_is_credited_to_neither():
    X, y, code = simulate_groups()
    X["grade"] = np.where(code == 2, "unknown", np.where(np.arange(400) % 2, "high", "low"))
    ratios = hazard_ratios(Cohort("shared", X, y)).to_frame().set_index("contrast")["hazard_ratio"]
    assert ratios.index[ratios.isna()].tolist() == ["C vs A", "unknown vs high"]


def test_a_first_level_without_events_is_named_and_the_rest_are_compared():
    X, y, code = simulate_groups()
    y["event"] &= code > 0
    result = hazard_ratios(Cohort("empty", X, y))
    ratios = result.to_frame().set_index("contrast")["hazard_ratio"]
    rest = hazard_ratios(Cohort("rest", X[code > 0], y[code > 0])).to_frame().set_index("contrast")
    assert ratios["C vs B"] == pytest.approx(rest.loc["C vs B", "hazard_ratio"], rel=1e-4)
    assert np.isnan(ratios["A vs B"])
    assert "group 'A'" in result.notes[0]
    with pytest.raises(InputError, match="level with an event"):
        hazard_ratios(Cohort("empty", X, y), reference={"group": "A"})


def test_the_reference_can_be_chosen():
    X, y, _ = simulate_groups()
    default, chosen = (
        hazard_ratios(Cohort("g", X, y), reference=levels) for levels in (None, {"group": "C"})
    )
    assert chosen.contrasts[:2] == ("A vs C", "B vs C")
    assert chosen.coefficients[0] == pytest.approx(-default.coefficients[1], abs=1e-6)
    with pytest.raises(InputError, match="not a category"):
        hazard_ratios(Cohort("g", X, y), reference={"age": 1})
