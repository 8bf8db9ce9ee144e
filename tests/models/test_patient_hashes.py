"""A model recognises its training patients after they have been stored in another format."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.test_version1 import load_training_cohort
from yatsurv_core import Cohort, CoxSurvival, YatSurvival, load_model, make_outcome, updated
from yatsurv_core.models.fingerprint import hash_patients
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.preprocessing.encoder import fit_encoder


def make_cohort(seed, patient_count=150, scale=1.0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "normal": generator.normal(size=patient_count) * scale,
            "offset": (1000 + generator.normal(size=patient_count)) * scale,
            "skewed": generator.lognormal(0, 2, patient_count) * scale,
            "often_zero": generator.normal(size=patient_count).clip(0) * scale,
            "mean_zero": np.resize([-0.1, 0, 0.1], patient_count),
            "rounded": generator.normal(25, 4, patient_count).round(1),
            "stage": generator.choice(["I", "II", "III"], patient_count),
        }
    )
    X.loc[::9, "normal"] = np.nan
    y = make_outcome(generator.exponential(size=patient_count), generator.random(patient_count) < 0.7)
    return Cohort("simulated", X, y)


def convert_to_float32(table):
    return table.astype(dict.fromkeys(table.select_dtypes("float"), "float32"))


def round_trip_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def store_cohort(cohort, *conversions):
    table = cohort.to_frame()[::-1]
    for convert in conversions:
        table = convert(table)
    return Cohort("stored", table[cohort.X.columns], make_outcome(table["time"], table["event"]))


STORAGE = {
    "float32": [convert_to_float32],
    "csv": [round_trip_csv],
    "float32 in csv": [convert_to_float32, round_trip_csv],
}


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    exponent=st.integers(-6, 6),
    scaling=st.sampled_from(["none", "zscore", "power"]),
    storage=st.sampled_from(list(STORAGE)),
)
def test_hashes_do_not_depend_on_storage(seed, exponent, scaling, storage):
    cohort = make_cohort(seed, scale=10.0**exponent)
    stored = store_cohort(cohort, *STORAGE[storage])
    encoder = fit_encoder(cohort.X, scaling)
    expected = hash_patients(encoder, encoder.transform(cohort.X), cohort.outcome)
    assert len(set(expected)) == len(cohort)
    np.testing.assert_array_equal(
        hash_patients(encoder, encoder.transform(stored.X), stored.outcome), expected
    )


@pytest.mark.parametrize("model", [CoxSurvival(), YatSurvival(4)], ids=["cox", "yat"])
def test_a_saved_model_recognises_float32_patients(model, tmp_path):
    cohort = make_cohort(0)
    model.fit(cohort.X, cohort.y).save(tmp_path / "model.yatsurv")
    predictor = make_predictor(load_model(tmp_path / "model.yatsurv"), cohort.X)
    stored = store_cohort(cohort, convert_to_float32)
    assert predictor.classify_overlap(stored) == "all"
    assert predictor.classify_overlap(stored.subset(slice(130))) == "part"
    assert predictor.classify_overlap(make_cohort(1)) == "none"


def test_overlap_is_unknown_for_a_model_too_small_to_have_a_sketch():
    cohort = make_cohort(0, 18)
    predictor = make_predictor(CoxSurvival().fit(cohort.X[["normal"]], cohort.y), cohort.X)
    assert predictor.classify_overlap(cohort) == "all"
    assert predictor.classify_overlap(cohort.subset(slice(12))) == "unknown"


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_file_recognises_its_patients_even_after_it_is_saved_again(version, tmp_path):
    cohort = load_training_cohort()
    model = load_model(Path(__file__).parent / f"version{version}" / "yat.yatsurv")
    model.save(tmp_path / "model.yatsurv")
    assert make_predictor(model, cohort.X).classify_overlap(cohort) == "all"
    assert make_predictor(load_model(tmp_path / "model.yatsurv"), cohort.X).classify_overlap(cohort) == "all"


def test_a_version_5_file_recognises_the_patients_of_its_fit_and_of_each_update():
    cohort = load_training_cohort()
    model = load_model(Path(__file__).parent / "version5" / "cox.yatsurv")
    assert make_predictor(model, cohort.X).classify_overlap(cohort.subset(slice(0, None, 2))) == "all"
    others = cohort.subset(slice(1, None, 2))
    assert make_predictor(model, cohort.X).classify_overlap(others) == "baseline"
    assert make_predictor(updated(model, others), cohort.X).classify_overlap(others) == "baseline"
