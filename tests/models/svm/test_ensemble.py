import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

from tests.models.svm.reference import compute_wavelet, simulate_split
from tests.support import simulate
from yatsurv_core import CoxSurvival, InputError, KernelSurvivalSVM, RandomMachines, load_model, make_outcome
from yatsurv_core.cohorts.simulation import true_log_risk
from yatsurv_core.metrics import concordance
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.state import serialize_model
from yatsurv_core.models.svm import ensemble
from yatsurv_core.models.svm.bagging import Bagging, BaggingConfig, crop_weights, draw_bootstrap_counts
from yatsurv_core.models.svm.candidates import GUIDE_MIX, parse_mix
from yatsurv_core.models.svm.kernels import make_kernel
from yatsurv_core.runtime.progress import ignore_progress
from yatsurv_core.survival import fit_cox

TRAIN, TEST = simulate_split(120)


def compute_weights(concordances):
    clipped = np.clip(concordances, 0.501, 0.999)
    logits = np.log(clipped / (1 - clipped))
    return logits / logits.sum()


def make_mix(rank_ratios):
    names = ("linear", "rbf", "polynomial")
    return [
        KernelSurvivalSVM(name, alpha=0.3, rank_ratio=rank_ratio)
        for name, rank_ratio in zip(names, rank_ratios, strict=True)
    ]


def fit_bagging(model, *, draw_counts=draw_bootstrap_counts, **options):
    """Run the algorithm on the training rows, with the settings and the encoder of a fitted model."""
    blocks = model.encoder_.blocks
    config = BaggingConfig(
        parse_mix(model.kernels), model.n_machines, blocks, len(blocks), model.crop, model.holdout, **options
    )
    generator = np.random.default_rng(model.random_state)
    return Bagging(
        model.encode(TRAIN.X), TRAIN.outcome, config, generator, ignore_progress, draw_counts
    ).fit_ensemble()


@pytest.mark.parametrize("rank_ratios", [(0.0, 0.0, 0.0), (0.0, 1.0, 0.5)])
def test_the_ensemble_is_its_machines_refitted_one_by_one_on_repeated_rows(rank_ratios):
    samples = []

    def draw_and_record_counts(outcome, generator):
        samples.append(draw_bootstrap_counts(outcome, generator))
        return samples[-1]

    mix = make_mix(rank_ratios)
    model = RandomMachines(mix, n_machines=20, crop=0).fit(TRAIN.X, TRAIN.y)
    # A single SVM is solved to machine precision, so the machines must be too.
    result = fit_bagging(model, draw_counts=draw_and_record_counts, tolerance=1e-18)
    summary = result.summary
    assert set(summary.machine_kernels) == {0, 1, 2}

    train_rows = model.encode(TRAIN.X)
    test_rows = model.encode(TEST.X)
    risks = []
    for kernel_index, counts in zip(summary.machine_kernels, samples, strict=True):
        rows = np.repeat(np.arange(len(TRAIN)), counts)
        risk = (
            mix[kernel_index].fit(train_rows[rows], TRAIN.y[rows]).predict(np.vstack([train_rows, test_rows]))
        )
        scale = risk[: len(TRAIN)].std() if any(rank_ratios) else 1
        risks.append((risk - risk[: len(TRAIN)].mean()) / scale)
    train_risks, test_risks = np.split(np.array(risks), [len(TRAIN)], axis=1)
    is_out_of_bag = np.array(samples) == 0
    concordances = [
        concordance(TRAIN.time[mask], TRAIN.event[mask], risk[mask]).value
        for risk, mask in zip(train_risks, is_out_of_bag, strict=True)
    ]
    weights = compute_weights(concordances)
    oob_risk = weights @ (train_risks * is_out_of_bag) / (weights @ is_out_of_bag)
    np.testing.assert_allclose(summary.machine_concordance, concordances)
    np.testing.assert_allclose(summary.machine_weights, weights)
    assert summary.oob_concordance == pytest.approx(concordance(TRAIN.time, TRAIN.event, oob_risk).value)
    np.testing.assert_allclose(result.oob_risk, oob_risk, atol=1e-6)
    np.testing.assert_allclose(result.risk(test_rows), weights @ test_risks, atol=1e-6)


@pytest.mark.parametrize("rank_ratios", [(0.0, 0.0, 0.0), (0.0, 1.0, 0.5)])
def test_the_log_risk_is_the_ensemble_times_its_out_of_bag_cox_coefficient(rank_ratios):
    model = RandomMachines(make_mix(rank_ratios), n_machines=20, crop=0).fit(TRAIN.X, TRAIN.y)
    result = fit_bagging(model)
    slope = fit_cox(result.oob_risk[:, None], TRAIN.time, TRAIN.event, ties="breslow").coefficients[0]
    np.testing.assert_allclose(model.predict(TEST.X), slope * result.risk(model.encode(TEST.X)), atol=1e-6)
    np.testing.assert_allclose(model.summary_.machine_weights, result.summary.machine_weights)


def test_kernels_are_weighted_by_logits_and_cropped_once():
    summary = (
        RandomMachines({**GUIDE_MIX, "blind": {"kernel": "rbf", "gamma": 1e6}}).fit(TRAIN.X, TRAIN.y).summary_
    )
    weights = compute_weights(summary.holdout_concordance)
    cropped = weights * (weights > 0.1)
    table = summary.to_frame()
    np.testing.assert_allclose(table["weight"], weights)
    np.testing.assert_allclose(table["probability"], cropped / cropped.sum())
    assert "blind" in summary.dropped
    assert "blind" in repr(summary)
    assert table.loc["blind", "machines"] == 0
    assert table["machines"].sum() == 50
    assert table["share"].sum() == pytest.approx(1)
    np.testing.assert_allclose(crop_weights(np.array([0.25, 0.75]), 0.25), [0, 1])
    np.testing.assert_allclose(crop_weights(np.array([0.3, 0.4, 0.3]), 0.9), [0, 1, 0])


def test_the_guides_example_beats_cox_by_a_wide_margin():
    differences = []
    for seed in range(20):
        train, test = simulate_split(200, random_state=seed)
        models = RandomMachines(GUIDE_MIX, random_state=seed), CoxSurvival()
        differences.append(
            np.subtract(*(model.fit(train.X, train.y).score(test.X, test.y) for model in models))
        )
    assert np.mean(differences) > 0.04


def test_the_defaults_beat_cox_on_the_simulator_and_match_it_on_a_real_cohort(train, held_out):
    for (training, test), margin in ((simulate_split(300, test=1000), 0.07), ((train, held_out), -0.02)):
        machines_score = RandomMachines().fit(training.X, training.y).score(test.X, test.y)
        cox_score = CoxSurvival().fit(training.X, training.y).score(test.X, test.y)
        assert machines_score > cox_score + margin


def test_curves_are_calibrated_under_independent_censoring():
    train, test = simulate_split(500, test=3000, censoring="independent")
    times = np.quantile(train.time, [0.25, 0.5, 0.75])
    predicted = RandomMachines().fit(train.X, train.y).predict_survival(test.X, times)
    truth = np.exp(-np.outer(np.exp(true_log_risk(test.X)), (times / 5) ** 2))
    for tertile in np.array_split(np.argsort(predicted[:, 1]), 3):
        np.testing.assert_allclose(predicted[tertile].mean(axis=0), truth[tertile].mean(axis=0), atol=0.08)


def test_an_overfitted_kernel_on_noise_gives_everyone_about_the_same_curve():
    noise = np.random.default_rng(0).normal(size=(len(TRAIN), 4))
    model = RandomMachines([{"kernel": "rbf", "gamma": 2, "alpha": 100}]).fit(noise, TRAIN.y)
    assert model.score(noise, TRAIN.y) > 0.9
    assert model.summary_.oob_concordance < 0.6
    assert model.predict_survival(noise, [np.median(TRAIN.time)]).std() < 0.15


@pytest.mark.parametrize("mtry", [None, 2])
def test_a_seed_gives_one_result_however_many_threads(mtry):
    first, threaded, other = (
        RandomMachines(n_machines=9, mtry=mtry, **settings).fit(TRAIN.X, TRAIN.y).predict(TEST.X)
        for settings in ({}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert np.array_equal(first, threaded)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("mtry", [2, 0.4])
def test_mtry_draws_whole_variables(mtry):
    X, y, _ = simulate(100)
    model = RandomMachines(["rbf"], n_machines=15, mtry=mtry).fit(X, y)
    blocks = [set(range(block.start, block.stop)) for block in model.encoder_.blocks]
    for term in model.expansion_.terms:
        used_blocks = [block for block in blocks if block & set(term.columns)]
        assert len(used_blocks) == 2
        assert set.union(*used_blocks) == set(term.columns)
    assert len({tuple(term.columns) for term in model.expansion_.terms}) > 3


def test_machines_share_one_kernel_matrix_and_a_function_equals_the_builtin_kernel():
    calls = []

    def count_wavelet_calls(x, z, A):
        calls.append(A)
        return compute_wavelet(x, z, A)

    custom = RandomMachines([make_kernel(count_wavelet_calls, A=2)]).fit(TRAIN.X, TRAIN.y)
    assert len(calls) < 1.1 * len(TRAIN) ** 2
    builtin = RandomMachines([make_kernel("wavelet", A=2)]).fit(TRAIN.X, TRAIN.y)
    np.testing.assert_allclose(custom.predict(TEST.X), builtin.predict(TEST.X), atol=1e-6)


def test_progress_counts_every_kernel_and_machine():
    steps = []
    RandomMachines(["rbf", "rbf"], n_machines=5).fit(
        TRAIN.X, TRAIN.y, progress=lambda *step: steps.append(step)
    )
    assert steps == [(done, 7) for done in range(8)]


@pytest.mark.parametrize("events", [2, 12])
@pytest.mark.parametrize("mix", [None, GUIDE_MIX])
def test_no_machine_is_lost_on_a_tiny_cohort_with_time_0(events, mix):
    y = make_outcome(np.arange(12), np.arange(12) < events)
    model = RandomMachines(mix).fit(TRAIN.X[:12], y)
    n_unscored = np.isnan(model.summary_.machine_concordance).sum()
    assert len(model.summary_.machines()) == 50
    assert (model.summary_.machine_weights > 0).all()
    assert not n_unscored or any(note.startswith(f"{n_unscored} machines") for note in model.notes_)
    assert np.isfinite(model.predict_survival(TEST.X, [0, 5, 11])).all()


@pytest.mark.parametrize("levels", ["a", "abc"])
def test_equal_patients_get_exactly_equal_risks(levels):
    X = pd.DataFrame({"group": np.random.default_rng(0).choice(list(levels), len(TRAIN))})
    assert len(np.unique(RandomMachines(crop=0).fit(X, TRAIN.y).predict(X))) == len(levels)


def test_a_very_large_cohort_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(ensemble, "MAX_PATIENTS", 2500)
    X, y, truth = simulate(4000)
    model = RandomMachines(n_machines=8).fit(X, y)
    assert "2,500 of the 4,000" in " ".join(model.notes_)
    assert "Nystroem" in " ".join(model.notes_)
    assert len(model.expansion_.support) <= 400
    assert np.corrcoef(model.predict(X), truth)[0, 1] > 0.97
    assert np.isfinite(model.predict_survival(X[:2], [y["time"].max()])).all()


def test_scikit_learn_can_search_over_mixes():
    mixes = [[{"kernel": "rbf", "gamma": gamma}] for gamma in (1e4, 0.3)]
    search = GridSearchCV(RandomMachines(n_machines=5), {"kernels": mixes}, cv=2).fit(TRAIN.X, TRAIN.y)
    assert search.best_params_ == {"kernels": mixes[1]}


@pytest.mark.parametrize(
    "settings",
    [
        {"n_machines": 0},
        {"mtry": 4},
        {"mtry": 1.5},
        {"crop": -1},
        {"holdout": 1},
        {"n_jobs": 0},
        {"kernels": []},
    ],
)
def test_invalid_settings_are_rejected_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RandomMachines(**settings).fit(TRAIN.X, TRAIN.y)


def test_saving_needs_confirmation_and_builtin_kernels(tmp_path):
    path = tmp_path / "model"
    model = RandomMachines(n_machines=10, mtry=2).fit(TRAIN.X, TRAIN.y)
    with pytest.raises(InputError, match="include_patient_rows"):
        model.save(path)
    with pytest.raises(InputError, match="compute_wavelet"):
        RandomMachines([compute_wavelet], n_machines=10).fit(TRAIN.X[:30], TRAIN.y[:30]).save(
            path, include_patient_rows=True
        )
    assert not path.exists()
    model.save(path, include_patient_rows=True)
    loaded = load_model(path)
    assert np.array_equal(loaded.predict_survival(TEST.X, [1, 2]), model.predict_survival(TEST.X, [1, 2]))


def test_a_few_machines_step_at_the_same_times_once_saved():
    model = RandomMachines(n_machines=2).fit(TRAIN.X, TRAIN.y)
    loaded = deserialize_model(serialize_model(model, include_patient_rows=True))
    np.testing.assert_array_equal(loaded.steps_, model.steps_)
