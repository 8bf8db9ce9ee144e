"""Enter patients in the calculator in a browser, and compare its output with Python's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.designs.truth import DESIGNS, simulate_design
from tests.support import simulate
from yatsurv_core import Cohort, CoxSurvival, Edit, YatSurvival, calculator, make_model, make_outcome, updated
from yatsurv_core.cohorts.read_options import ReadOptions

HORIZONS = np.array([0.2, 0.9, 1.5])
PREDICT_SCRIPT = """patients => patients.map(patient => {
    for (const label of document.querySelectorAll('#patient label')) {
        const input = label.control;
        const text = patient[label.textContent] ?? '';
        if (input.options) input.value = [...input.options].find(option => option.text === text)?.value ?? '';
        else input.value = text;
    }
    document.forms[0].dispatchEvent(new Event('input', {bubbles: true}));
    const readValues = selector =>
        [...document.querySelectorAll(`#prediction:not([hidden]) ${selector}`)].map(element => +element.value);
    return {risks: readValues('.risk strong data'), survival: readValues('.risk small data'),
            causes: readValues('#causes data'), terms: readValues('.term data')};
})"""


@pytest.fixture
def open_calculator(page, tmp_path):
    """Yield a function that opens a calculator, then assert that it made no other request and logged no error."""
    path = tmp_path / "calculator.html"
    problems = []
    page.set_default_timeout(10_000)
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))

    def open_calculator(model, horizons=HORIZONS, **options):
        path.write_text(calculator(model, horizons, **options), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_calculator
    assert problems == []


def simulate_mixed_columns(*designs, seed):
    """Simulate skew, an outlier, binary, ordinal, categorical and constant columns, and coded missing values."""
    cohort = simulate_design(*designs, patients=700, seed=seed)[0]
    generator = np.random.default_rng(seed)
    size = len(cohort)
    X = cohort.X.assign(
        marker=np.exp(cohort.X["marker"]).mask(np.arange(size) == 3, 1e4),
        flag=generator.integers(2, size=size),
        same=1.0,
        grade=generator.integers(1, 4, size),
        stage=generator.choice(["I", "II", "III"], size),
    )
    for name in ("marker", "flag", "grade", "stage"):
        X[name] = X[name].mask(generator.random(size) < 0.15)
    X.loc[::9, "marker"] = -99
    ReadOptions(missing_in={"marker": ("-99",)}).attach_to_frame(X)
    return X, cohort.y


def format_form_inputs(X):
    return [
        {name: str(value).removesuffix(".0") for name, value in row.dropna().items()}
        for _, row in X.iterrows()
    ]


@pytest.mark.parametrize(
    ("name", "designs"),
    [
        *[
            (name, designs)
            for name in ("yat", "cox", "cox-spline")
            for designs in [(), *zip(DESIGNS), DESIGNS]
        ],
        *[(name, designs) for name in ("coxnet", "weibull") for designs in [(), ("competing",)]],
        ("yat-published", ()),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_a_hundred_entered_patients_agree_with_python(open_calculator, name, designs):
    model = make_model(name).fit(*simulate_mixed_columns(*designs, seed=0))
    X = simulate_mixed_columns(*designs, seed=1)[0][:100]
    assert len(X) == 100
    page = open_calculator(model)
    causes = [1, *model.cause_models_]
    for conditioning_time in (0.35, 0.0 if "entry" in designs else None):
        rows = page.evaluate(
            PREDICT_SCRIPT, format_form_inputs(X.assign(**{"Time already survived": conditioning_time}))
        )
        actual = pd.DataFrame(rows).to_dict("list")
        times = HORIZONS + (conditioning_time or 0)
        expected = [
            model.predict_incidence(X, times, cause=cause, given=conditioning_time) for cause in causes
        ]
        expected.append(model.predict_survival(X, times, given=conditioning_time))
        assert np.isfinite(expected).all()
        assert_allclose(actual["risks"], expected[0], atol=1e-9)
        assert_allclose(actual["survival"], expected[-1], atol=1e-9)
        if "competing" in designs:
            assert_allclose(actual["causes"], np.hstack(expected), atol=1e-9)
    if isinstance(model, YatSurvival):
        terms = model.contributions(X, centred=True).to_numpy()
        actual_terms = np.array(actual["terms"])
        assert_allclose(actual_terms[:, 0], terms[np.arange(100), np.abs(terms).argmax(axis=1)], atol=1e-9)
        assert_allclose(
            [actual_terms[:, :-1].sum(axis=1), actual_terms[:, -1]], [terms.sum(axis=1)] * 2, atol=1e-9
        )


def test_an_edited_and_updated_model_agrees_and_says_like_or_unlike(open_calculator):
    X, y, _ = simulate()
    edits = [Edit.delete(0), Edit.scale(1, 0.5), Edit.add(7, 30.0)]
    model = YatSurvival(4).fit(X, y).edited(edits, recalibrate_on=(X, y))
    model = updated(model, Cohort("elsewhere", *simulate(seed=1)[:2]), slope=True)
    page = open_calculator(model, include_patient_rows=True)
    assert "300 patients of elsewhere" in page.inner_text("footer")
    rows = page.evaluate(PREDICT_SCRIPT, format_form_inputs(X[:8]))
    assert_allclose([row["risks"] for row in rows], model.predict_incidence(X[:8], HORIZONS), atol=1e-9)
    above_mean = model.bank_.compute_activations(model.encode(X[7:8]))[0] > model.mean_activations_
    expected = {
        f"{'Like' if is_above else 'Unlike'} prototype {index}"
        for index, is_above in enumerate(above_mean)
        if index
    }
    assert set(page.locator("summary strong").all_inner_texts()) == expected
    assert f"Like prototype {model.added_[0]}" in expected


def test_out_of_range_inputs_give_a_warning_and_invalid_ones_give_no_risk(open_calculator):
    page = open_calculator(CoxSurvival().fit(*simulate()[:2]))
    age = page.get_by_label("age", exact=True)
    risks = page.locator("#risks")
    warnings = page.locator("#warnings")
    assert not risks.is_visible()
    assert "research tool" in page.inner_text("header")
    age.fill("60.5")
    decimal_point_html = risks.inner_html()
    assert "4 of 5 values missing" in warnings.inner_text()
    age.fill("60,5")
    assert risks.inner_html() == decimal_point_html
    for text in ("sixty", "1,200", "1e999", "0x10"):
        age.fill(text)
        assert not risks.is_visible()
        assert age.get_attribute("aria-invalid") == "true"
    page.get_by_role("button", name="Typical values").click()
    assert risks.is_visible()
    assert warnings.inner_text() == ""
    age.fill("160")
    assert "age: 160. Outside the training range" in warnings.inner_text()
    page.get_by_label("Another horizon").fill("500")
    assert "–\nThe model's follow-up ends" in page.locator(".risk").last.inner_text()
    page.get_by_role("button", name="Clear").click()
    assert not risks.is_visible()


def test_age_as_the_time_scale_needs_the_stratum_and_an_age_within_the_training_range(open_calculator):
    X, y, _ = simulate()
    age_outcome = make_outcome(60 + y["time"], y["event"], entry=np.full(len(X), 60), strata=X["stage"])
    page = open_calculator(CoxSurvival().fit(X, age_outcome))
    page.get_by_role("button", name="Typical values").click()
    assert "Choose stage" in page.inner_text("#prompt")
    page.get_by_label("stage").select_option(label="II")
    assert "time already survived" in page.inner_text("#prompt")
    page.get_by_label("Time already survived").fill("30")
    assert "%" not in page.inner_text("#risks")
    assert "early for this model" in page.inner_text("#warnings")
    page.get_by_label("Time already survived").fill("60")
    assert "%" in page.inner_text("#risks")
    assert page.inner_text("#warnings") == ""


def test_an_entry_before_enough_are_at_risk_has_no_risk_as_in_python(open_calculator):
    X, y, _ = simulate()
    entry = 60 + np.random.default_rng(0).uniform(0, 0.2, len(X))
    entry[0] = 59.9
    model = CoxSurvival().fit(X, make_outcome(entry + y["time"], y["event"], entry=entry))
    min_entry = model.baseline_.start
    assert np.isnan(model.predict_survival(X[:1], min_entry + HORIZONS, given=min_entry - 1e-4)).all()
    page = open_calculator(model)
    page.get_by_role("button", name="Typical values").click()
    page.get_by_label("Time already survived").fill(str(min_entry - 1e-4))
    assert "%" not in page.inner_text("#risks")
    assert "supports entry from 60.1" in page.inner_text("#risks")
    assert not page.locator("#curve").is_visible()
    rows = page.evaluate(
        PREDICT_SCRIPT, format_form_inputs(X[:3].assign(**{"Time already survived": min_entry}))
    )
    expected = model.predict_survival(X[:3], min_entry + HORIZONS, given=min_entry)
    assert_allclose([row["survival"] for row in rows], expected, atol=1e-9)


def test_incidences_in_a_small_stratum_agree_with_python(open_calculator):
    cohort = simulate_design("competing", patients=900)[0]
    X = cohort.X.assign(site=np.where(np.arange(len(cohort)) < 25, "small", "large"))
    model = CoxSurvival().fit(X, cohort.outcome.with_design(strata=X["site"]).to_array())
    horizons = HORIZONS[:2]
    rows = open_calculator(model, horizons).evaluate(PREDICT_SCRIPT, format_form_inputs(X[:30]))
    assert_allclose([row["risks"] for row in rows], model.predict_incidence(X[:30], horizons), atol=1e-9)


def test_user_text_is_escaped_and_fits_a_phone(open_calculator):
    def make_markup(role):
        return f"{role}</script><!--<b id=made>\"'&amp;{{{{7*7}}}}"

    source = simulate_design("competing", "strata", patients=300)[0]
    X = source.X.rename(columns={"age": make_markup("column"), "centre": make_markup("strata")})
    X[make_markup("strata")] = X[make_markup("strata")].map(make_markup)
    X["kind"] = np.where(np.arange(300) % 2, make_markup("level"), "plain")
    y = source.outcome.with_design(strata=X[make_markup("strata")]).to_array()
    metadata = {
        "labels": {"marker": make_markup("label")},
        "time_unit": make_markup("unit"),
        "causes": (make_markup("one"), make_markup("two")),
    }
    model = (
        YatSurvival(3).fit(X, y).edited(Edit.scale(0, 2, reason=make_markup("reason")), recalibrate_on=(X, y))
    )
    page = open_calculator(
        model.with_provenance(replace(Cohort(make_markup("cohort"), X, y), **metadata)),
        title=make_markup("title"),
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("button", name="Typical values").click()
    page.select_option("#stratum", "0")
    page.locator("summary").first.click()
    page_text = page.inner_text("body")
    roles = ("column", "strata", "north", "level", "label", "unit", "one", "two", "reason", "cohort", "title")
    assert [role for role in roles if make_markup(role) not in page_text] == []
    assert page.locator("b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
