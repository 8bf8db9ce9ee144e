from dataclasses import replace

import numpy as np
import pytest

from yatsurv_core.models.schedule import TrainingHistory
from yatsurv_core.plots.calibration import plot_d_calibration, plot_reliability, plot_subgroup_calibration
from yatsurv_core.plots.plausibility import plot_nearest_patients, plot_ranges
from yatsurv_core.plots.shift import plot_detectors, plot_shift_histograms
from yatsurv_core.plots.subplots import make_subplot_grid, wrap_subplots
from yatsurv_core.plots.sweeps import plot_frontier, plot_stability, plot_sweep, plot_training
from yatsurv_core.prototypes.plausibility import plausibility
from yatsurv_core.prototypes.probe_result import ProbeResult, ShiftReport
from yatsurv_core.prototypes.stability import Stability
from yatsurv_core.trial.sweep_result import COLUMNS, Setting, Sweep
from yatsurv_core.validation.calibration import assess_calibration, subgroup_calibration

LINK = '<a href="x">link</a>'


def get_traces(figure, name):
    return [trace for trace in figure.data if trace.name == name]


def make_sweep(settings):
    points = {
        (setting, split): dict.fromkeys(COLUMNS, index + split / 10)
        for index, setting in enumerate(settings)
        for split in range(2)
    }
    return Sweep(tuple(settings), 2, points, {})


def test_each_model_has_a_subplot_with_its_predictions_and_numbers_at_risk(yat, held_out):
    result = assess_calibration(yat, held_out)
    figure = plot_reliability({"yat": result.thirds, "cox": result.thirds})
    first, second = get_traces(figure, "High risk, predicted")
    assert (first.xaxis, second.xaxis) == ("x", "x2")
    assert second.y == pytest.approx(result.thirds.groups.predicted[2])
    assert figure.layout.xaxis2.ticktext[0].count(">50<") == 3
    bars = plot_d_calibration({"yat": result.distribution}).data
    assert bars[0].y + bars[1].y == pytest.approx(result.distribution.to_frame()["share"])


def test_each_subgroup_has_a_subplot_with_every_models_prediction(yat, held_out):
    result = subgroup_calibration(yat, held_out, "sex")
    traces = get_traces(plot_subgroup_calibration({"yat": result, "cox": result}), "Cox")
    assert np.array([trace.y for trace in traces]) == pytest.approx(result.groups.predicted)


def test_user_text_is_escaped(yat, train, held_out):
    cohort = replace(held_out, X=held_out.X.assign(site=LINK))
    result = replace(plausibility(yat, train.X), nearest=np.full(len(yat.weights_), LINK))
    figures = [
        plot_subgroup_calibration({LINK: subgroup_calibration(yat, cohort, "site")}, time_label=LINK),
        plot_ranges({"yat": result}, label=lambda name: LINK),
        plot_nearest_patients({"yat": result}),
    ]
    for figure in figures:
        content = figure.update_traces(legendgroup=None).to_dict()
        assert "&lt;a href" in str(content)
        assert "<a href" not in str(content)


def test_kernel_max_is_drawn_unflipped_and_marked_when_inverted():
    low = np.linspace(1, 2, 50)
    high = np.linspace(10, 20, 50)
    score_sets = ({"shift_score": low, "kernel_max": -low}, {"shift_score": high, "kernel_max": -high})
    result = ProbeResult("far_tail", *score_sets, threshold=5.0)
    (point,) = get_traces(plot_detectors(ShiftReport((result,))), "Kernel-max")
    assert (point.x, point.text) == ((0.0,), ("0.00 inverted",))
    figure = plot_shift_histograms([result])
    shifted = get_traces(figure, "Shifted")[0]
    assert shifted.y.sum() == pytest.approx(2)
    assert shifted.x[shifted.y > 0].min() > 9
    assert "Inverted" in figure.layout.annotations[0].text
    assert figure.layout.shapes[0].x0 == 5


def test_an_auroc_whose_interval_covers_chance_is_not_inverted():
    scores = np.linspace(1, 2, 50)
    score_sets = ({"shift_score": values, "kernel_max": -values} for values in (scores, scores - 0.03))
    report = ShiftReport((ProbeResult("shuffle", *score_sets, threshold=5.0),))
    assert report.results[0].auroc().value < 0.5
    assert not report.to_frame()["inverted"].any()
    assert (
        "inverted"
        not in (plot_detectors(report).to_json() + plot_shift_histograms(report.results).to_json()).lower()
    )


def test_a_sweep_is_drawn_as_paired_differences_with_a_capped_size_once():
    scores = {4: (4, 0.60, 0.80), 8: (8, 0.648, 0.848), 64: (30, 0.64, 0.86), 128: (30, 0.64, 0.86)}
    points = {
        (Setting(n_prototypes=requested), split): {
            "prototypes": used,
            "concordance": concordances[split],
            "integrated_brier": 0.2,
        }
        for requested, (used, *concordances) in scores.items()
        for split in range(2)
    }
    sweep = Sweep(tuple(Setting(n_prototypes=requested) for requested in scores), 2, points, {})
    figure = plot_sweep(sweep)
    assert figure.data[0].y == pytest.approx([-0.04, -0.06, 0.008, -0.012, 0, 0])
    assert figure.data[1].y == pytest.approx([-0.05, -0.002, 0])
    assert figure.layout.xaxis.tickvals == (
        4,
        8,
        30,
    )
    assert "K = 30 (of 64, 128 asked for). The smallest within 0.005 of it is K = 8" in sweep.verdict()
    # Student's t on one degree of freedom, and a variance of 0.0002 times 1/2 + 3/7.
    assert sweep.comparison()["high"][0] == pytest.approx(
        -0.05 + 12.706 * (0.0002 * 13 / 14) ** 0.5, abs=1e-5
    )


def test_the_frontier_has_one_point_per_locality():
    line, published = plot_frontier(make_sweep([Setting(), Setting(locality=1.0), Setting("published")])).data
    assert line.text == ("0", "1")
    assert published.x == pytest.approx([2.05])


def test_the_selected_rate_and_step_are_marked():
    checkpoints = np.array([[0.01, 0.01, 0.1, 0.1], [1, 2, 1, 2], [4, 3, 2, 1], [0.5, 0.6, 0.7, 0.65]])
    (checkpoint,) = get_traces(
        plot_training({"deepsurv": TrainingHistory(*checkpoints, 0.1, 1)}, "concordance"), "Selected"
    )
    assert (list(checkpoint.x), list(checkpoint.y)) == ([1], [0.7])


def test_the_most_stable_prototype_comes_first():
    overlap = np.array([[0.2, 0.4], [np.nan, np.nan], [0.9, 0.7]])
    bars, _, other_sign = plot_stability(Stability(overlap, overlap > 0.3, np.ones(2), np.ones((3, 2)))).data
    assert list(bars.x) == ["2", "0"]
    assert (list(other_sign.x), list(other_sign.y)) == (["0"], [0.2])


@pytest.mark.parametrize(("max_columns", "column_count"), [(1, 1), (3, 2), (4, 4)])
def test_subplots_wrap_into_balanced_rows_that_each_have_a_y_axis(max_columns, column_count):
    layout = wrap_subplots(make_subplot_grid("abcd", columns=4, height=100, y="Risk"), max_columns).layout
    axes = [layout[f"yaxis{suffix}"] for suffix in ("", 2, 3, 4)]
    assert len({axis.domain for axis in axes}) == 4 // column_count
    is_row_start = [index % column_count == 0 for index in range(4)]
    assert (
        [axis.showticklabels for axis in axes] == [axis.title.text == "Risk" for axis in axes] == is_row_start
    )
    assert [title.y for title in layout.annotations] == [axis.domain[1] for axis in axes]
