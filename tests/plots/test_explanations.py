import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import simulate
from yatsurv_core import Explainer, YatSurvival
from yatsurv_core.plots import explanations as plots
from yatsurv_core.plots.explanations.components import align_axis_ranges

MARKUP = "<a href='x'>%{y}"


@pytest.fixture(scope="module")
def explainer():
    X, y, _ = simulate(400)
    X = X.assign(**{f"extra {count}": np.roll(X["age"], count) for count in range(1, 8)})
    X = X.assign(stage=X["stage"].replace("II", MARKUP)).rename(columns={"stage": MARKUP})
    X.index = [f"{MARKUP}{row}" for row in X.index]
    return Explainer(YatSurvival(16).fit(X, y), X, y, times=[0.2, 0.5, 1.0])


@pytest.fixture(scope="module")
def shap(explainer):
    return explainer.survshap(explainer.X[:20], background=10, n_orderings=40)


@pytest.mark.parametrize("output", ["survival", "risk"])
def test_every_figure_is_valid_and_escapes_user_text(explainer, output):
    patient = explainer.X[explainer.X[MARKUP] == MARKUP][:1]
    shap_values = explainer.survshap(
        explainer.X[:9], background=5, n_orderings=20, method="sampled", output=output
    )
    importance = explainer.importance(n_rounds=2)
    residuals = explainer.residuals()
    surrogate = explainer.survlime(patient)
    profiles = [
        result[variable]
        for result in (
            explainer.ice(output=output, max_rows=3),
            explainer.ale(output=output),
            explainer.ceteris_paribus(patient, output=output),
        )
        for variable in (MARKUP, "noise", "treated")
    ]
    figures = [
        *(
            plot_function(profile)
            for profile in profiles
            for plot_function in (plots.plot_profile, plots.plot_profile_at)
        ),
        *(
            plot_function(shap_values)
            for plot_function in (
                plots.plot_survshap,
                plots.plot_survshap_at,
                plots.plot_beeswarm,
                plots.plot_shap_importance,
            )
        ),
        *(
            plot_function(shap_values, name)
            for name in (MARKUP, "noise")
            for plot_function in (plots.plot_shap_curves, plots.plot_shap_dependence)
        ),
        *(
            plots.plot_residuals(residuals, against=column)
            for column in (None, explainer.X[MARKUP], explainer.X["noise"])
        ),
        plots.plot_cox_snell(residuals),
        plots.plot_importance({MARKUP: importance, "yat": importance}),
        plots.plot_importance_over_time(importance, time_label=MARKUP),
        plots.plot_pair_profile(explainer.ale_pair("age", MARKUP, output=output)),
        plots.plot_performance(explainer.performance(n_bootstrap=0), "auc"),
        plots.plot_roc(explainer.roc(0.5)),
        plots.plot_survlime(surrogate),
        plots.plot_survlime_curves(surrogate),
        plots.plot_prototype_table(explainer.prototype_table(patient, background=5)),
    ]
    for figure in figures:
        content = json.loads(figure.to_json())
        assert type(figure)(content).data
        assert "<a" not in str(content)
        assert "'>%{y}" not in str(content).replace("\\", "")


def test_survshap_lines_and_steps_add_up_with_the_small_variables_pooled(shap):
    difference = shap.predictions[3] - shap.baseline
    lines = [trace for trace in plots.plot_survshap(shap, 3).data if trace.showlegend is not False]
    assert lines[-1].name == "The other 5"
    assert_allclose(np.sum([trace.y for trace in lines], axis=0), difference, atol=1e-12)
    steps, endpoints = plots.plot_survshap_at(shap, 0.9, 3).data
    assert_allclose(endpoints.x, [shap.baseline[2], shap.predictions[3, 2]])
    assert np.sum(steps.x) == pytest.approx(difference[2])


def test_the_beeswarm_has_a_marker_per_patient_in_order_of_importance(shap):
    for trace, variable in zip(plots.plot_beeswarm(shap).data, shap.importance().index, strict=True):
        assert_allclose(trace.x, shap.summary()[variable])


def test_the_drawn_prototype_table_has_correct_row_and_column_totals(explainer):
    table = explainer.prototype_table(explainer.X[:1], background=10)
    texts = plots.plot_prototype_table(table).data[0].text
    cells = np.array([[float(cell.strip("</b>")) for cell in row] for row in texts])
    assert cells.shape[1] == 11
    assert_allclose(cells[:-1].sum(axis=0), cells[-1], atol=0.007)
    assert_allclose(cells[:, :-1].sum(axis=1), cells[:, -1], atol=0.007)
    assert cells[-1, -1] == pytest.approx(table.risk - table.baseline, abs=0.0005)


def test_a_profile_is_drawn_at_the_nearest_time_with_the_patient_marked(explainer):
    patient = explainer.X[:1]
    profile = explainer.ceteris_paribus(patient, "age")["age"]
    figure = plots.plot_profile_at(profile, 0.45)
    curve, marker = figure.data
    assert_allclose(curve.y, profile.curves[:, 1])
    assert_allclose([*marker.x, *marker.y], [patient["age"].iloc[0], explainer.predict(patient)[0, 1]])
    assert figure.layout.yaxis.title.text == "Survival probability at time 0.5"


def test_aligned_figures_have_one_axis_range(explainer):
    figures = [plots.plot_profile(profile) for profile in explainer.ale(["age", "noise"]).values()]
    align_axis_ranges(figures, "y")
    low, high = figures[0].layout.yaxis.range
    assert tuple(figures[1].layout.yaxis.range) == (low, high)
    assert all(low < min(trace.y) and max(trace.y) < high for figure in figures for trace in figure.data)


def test_the_beeswarm_marks_missing_values_with_a_cross(explainer):
    patients = explainer.X[:6].assign(age=[np.nan, np.nan, 50, 60, 70, 80])
    figure = plots.plot_beeswarm(explainer.survshap(patients, background=5, n_orderings=20))
    cross_count = sum(list(trace.marker.symbol).count("x-thin") for trace in figure.data)
    assert cross_count == patients.isna().sum().sum() >= 2


def test_importance_is_in_the_first_models_order(explainer):
    first = explainer.importance(n_rounds=2)
    second = replace(first, variables=first.variables[::-1])
    bars = plots.plot_importance({"first": first, "second": second}).data[0].x
    assert list(bars) == sorted(bars, reverse=True)
