import re
from dataclasses import replace

import numpy as np
import pytest

from tests.support import simulate
from yatsurv_core import Cohort, InputError, make_model, refit, validate
from yatsurv_core.plots.html import get_plotly_script
from yatsurv_core.plots.validation import plot_calibration_curve, plot_decision_curve, plot_subgroups
from yatsurv_core.report.tables import make_patient_flow_table
from yatsurv_core.report.validation import validation_report


def render_report(result, model, cohort):
    return validation_report(result, model, cohort).replace(get_plotly_script(), "")


@pytest.fixture(scope="module")
def edited(yat, train, whas500):
    return yat.without([2], recalibrate_on=(train.X, train.y)).with_provenance(whas500)


@pytest.fixture(scope="module")
def result(edited, yat, held_out):
    return validate(edited, held_out, 365, rivals={"unedited": yat}, threshold=0.075, n_bootstrap=50)


def test_the_report_has_every_section_with_the_computed_numbers(result, edited, held_out):
    page = render_report(result, edited, held_out)
    for heading in (
        "Patient flow",
        "Characteristics",
        "Comparison",
        "Calibration",
        "Subgroups",
        "Prototypes",
    ):
        assert f">{heading}</h" in page
    assert all(f"{estimate}" in page for estimate in result.metrics.values())
    assert "<li>Deleted prototype 2.</li>" in page
    assert "Difference from unedited" in page
    assert result.digest in page
    assert edited.training_.digest in page
    assert np.__version__ in page
    assert not re.search(r"(src|href)=", page)


def test_the_patient_flow_adds_up(result, held_out):
    flow = make_patient_flow_table(result, replace(held_out, dropped_rows={"No outcome": 7}), 350)
    source, dropped, trained, patients, *status_counts = map(int, flow["Number"])
    assert (source, dropped, trained, patients) == (507, 7, 350, 150)
    assert status_counts[0] == (held_out.event & (held_out.time <= 365)).sum()
    assert status_counts[2] == (held_out.time > 365).sum()


@pytest.mark.parametrize("name", ["cox", "yat"])
def test_user_text_is_escaped_and_no_patient_is_named(name):
    X, y, _ = simulate(120)
    markup = "</script><b>x</b>"
    X = X.rename(columns={"age": f"age {markup}"}).replace({"stage": {"I": markup}})
    cohort = Cohort(markup, X.rename(index="MRN-{}".format), y, time_unit=markup, excluded={markup: markup})
    model = make_model(name).fit(cohort.X, cohort.y).with_provenance(cohort)
    result = validate(model, cohort, 1, subgroups=list(X), rivals={markup: model}, n_bootstrap=10)
    page = render_report(result, model, cohort)
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page
    assert "\\u003cb\\u003e" not in page
    assert "MRN-" not in page
    assert "(apparent)" in page


def test_a_result_from_other_patients_is_rejected(result, edited, train):
    with pytest.raises(InputError, match="another model or cohort"):
        validation_report(result, edited, train)


def test_refits_add_a_section_on_instability(train):
    model = make_model("cox").fit(train.X, train.y)
    refits = refit(model, train, 20, n_jobs=1)
    page = validation_report(validate(model, train, 365, n_bootstrap=10), model, train, refits=refits)
    assert "<h2>Instability</h2>" in page
    assert 'id="instability-plot"' in page


def test_figures_draw_the_result(result):
    curve = next(plot_calibration_curve(result).select_traces({"name": "Smooth curve"}))
    np.testing.assert_array_equal(curve.y, result.calibration.smooth.value)
    benefit = next(plot_decision_curve(result).select_traces({"name": "Yat"}))
    assert benefit.y[benefit.x == 0.075] == result.metrics["net_benefit"].value
    expected = [group.metrics["harrell_c"].value for group in (result, *result.subgroups)]
    np.testing.assert_array_equal(plot_subgroups(result).data[0].x, expected)
