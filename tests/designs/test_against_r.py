"""Study designs against R's survival and riskRegression."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import get_shared_path, load_reference, load_veteran
from yatsurv_core import Cohort, CoxSurvival, hazard_ratios, read_cohort, validate
from yatsurv_core.survival import Outcome, RiskSets, kaplan_meier

FITS = list(product(["breslow", "efron"], *[[False, True]] * 3))


def load_r_values(name, ties, weighted, stratified, delayed_entry):
    return load_reference(name).query(
        "ties == @ties and weighted == @weighted and stratified == @stratified and delayed_entry == @delayed_entry"
    )


@pytest.mark.parametrize("fit", FITS, ids=str)
def test_coefficients_errors_baseline_and_concordance(fit):
    X, y = load_veteran(weighted=fit[1], stratified=fit[2], delayed_entry=fit[3])
    model = CoxSurvival(ties=fit[0]).fit(X, y)
    expected = load_r_values("r_coefficients", *fit)
    assert_allclose(model.coefficients_, expected["coef"], atol=1e-6)
    information = RiskSets(y, ties=fit[0]).compute_information(model.predict(X), model.encode(X))
    assert_allclose(
        np.sqrt(np.diag(np.linalg.inv(information))) / model.encoder_.column_scales, expected["se"], atol=1e-6
    )
    assert model.score(X, y) == pytest.approx(
        load_r_values("r_concordance", *fit)["concordance"].item(), abs=1e-6
    )
    for stratum, steps in load_r_values("r_baseline_hazard", *fit).fillna("squamous").groupby("stratum"):
        zero = X[:1].assign(trt=0, karno=0, diagtime=0, age=0, prior=0, celltype=stratum)
        assert_allclose(model.predict_cumulative_hazard(zero, steps["time"])[0], steps["cumhaz"], rtol=1e-6)


@pytest.mark.parametrize(("stratified", "delayed_entry"), list(product([False, True], repeat=2)))
def test_the_cox_table_and_its_check_of_proportional_hazards(stratified, delayed_entry):
    fit = "efron", False, stratified, delayed_entry
    table = hazard_ratios(
        Cohort("veteran", *load_veteran(stratified=stratified, delayed_entry=delayed_entry))
    )
    assert_allclose(table.errors, load_r_values("r_coefficients", *fit)["se"], atol=1e-6)
    zph = load_r_values("r_cox_zph", *fit).query("transform == 'km'").set_index("term")
    assert_allclose(table.score_p, zph.loc[list(table.covariates), "p"], rtol=1e-4)


def test_weights_give_robust_errors():
    table = hazard_ratios(Cohort("veteran", *load_veteran(weighted=True)))
    expected = load_reference("r_weighted_robust")
    assert_allclose([table.coefficients, table.errors], expected[["coef", "robust_se"]].T, atol=1e-6)


def test_kaplan_meier_with_weights_and_delayed_entry():
    for (weighted, delayed), expected in load_reference("r_kaplan_meier").groupby(
        ["weighted", "delayed_entry"]
    ):
        curve = kaplan_meier(load_veteran(weighted=weighted, delayed_entry=delayed)[1])
        assert_allclose(curve.at(expected["time"]), expected["survival"], atol=1e-9)


@pytest.fixture(scope="module")
def breast():
    paths = (get_shared_path(f"reference/competing_{name}.csv") for name in ("development", "validation"))
    development, external = (read_cohort(path, time="time", event="status", event_value=1) for path in paths)
    return CoxSurvival().fit(development.X, development.y), external


def test_aalen_johansen_and_its_errors(breast):
    expected = load_reference("r_aalen_johansen")
    outcome = breast[1].outcome
    for cause in (1, 2):
        curve = kaplan_meier(outcome.for_cause(cause))
        survival = curve.at(expected["time"])
        (low, _) = curve.band_at(expected["time"])
        assert_allclose(1 - survival, expected[f"cause{cause}"], atol=1e-9)
        assert_allclose(
            np.log(np.log(low) / np.log(survival)) * survival * -np.log(survival) / 1.959964,
            expected[f"se{cause}"],
            rtol=1e-4,
        )


def test_incidences_of_van_geloven(breast):
    model, external = breast
    for cause, expected in load_reference("r_competing_incidence").groupby("cause"):
        table = expected.pivot(index="row", columns="time", values="product_limit")
        assert_allclose(
            model.predict_incidence(external.X[:20], table.columns, cause=cause), table, atol=1e-3
        )


def test_metrics_of_van_geloven(breast):
    result = validate(*breast, 5, threshold=0.2, n_bootstrap=20)
    expected = (
        load_reference("r_competing_validation")
        .set_index("measure")["value"]
        .rename(lambda name: name.removesuffix(".1"))
    )
    actual = {name: estimate.value for name, estimate in result.metrics.items() if name in expected}
    assert len(actual) == 10
    assert actual == pytest.approx(expected[list(actual)].to_dict(), abs=0.003)
    assert all(estimate.low < estimate.high for estimate in result.metrics.values())


def test_the_incidence_of_progression_in_mgus2():
    cohort = read_cohort(get_shared_path("reference/mgus2.csv"), time="time", event="status", event_value=1)
    result = validate(CoxSurvival().fit(cohort.X, cohort.y), cohort, 240, n_bootstrap=0)
    assert (result.observed, result.expected) == pytest.approx((0.1007, 0.1007), abs=0.004)
    assert Outcome.of(cohort.y).design == ("competing risks",)
