"""Files in format version 1, which every release must open and predict from as they did when written.

``python -m tests.models.test_version1`` wrote them. Running it again defeats the test.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import simulate
from yatsurv_core import Cohort, load_model, make_model, make_outcome, validate
from yatsurv_core.models.prediction import predict_patients

FIXTURE_DIRECTORY = Path(__file__).parent / "version1"
SETTINGS = {
    "cox": {},
    "coxnet": {},
    "deepsurv": {"width": 4},
    "yat": {"n_prototypes": 6},
    "machines": {"n_machines": 20, "crop": 0.0},
}
TIMES = [0.25, 1, 1000]
NUMBERS = "^(risk|survival_at_.*|contribution_.|prototype_.|shift_pvalue)$"


def load_training_cohort():
    table = pd.read_csv(FIXTURE_DIRECTORY / "training.csv")
    outcome = make_outcome(table.pop("time"), table.pop("event"))
    return Cohort("simulated", table, outcome, time_unit="years", labels={"age": "Age (years)"})


def compute_predictions(model):
    X = load_training_cohort().X[:8].assign(age=[20, 50, 60, 70, 120, np.nan, 55, 65])
    X.loc[6:, "stage"] = ["IV", None]
    return predict_patients(model, X, TIMES).to_frame().filter(regex=NUMBERS).reset_index(drop=True)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_version_1_file_opens_and_predicts_as_it_did(name):
    model = load_model(FIXTURE_DIRECTORY / f"{name}.yatsurv")
    expected = pd.read_csv(FIXTURE_DIRECTORY / f"{name}.csv")
    pd.testing.assert_frame_equal(
        compute_predictions(model)[expected.columns], expected, rtol=1e-9, atol=1e-12
    )
    assert (model.provenance_.cohort, model.provenance_.time_unit) == ("simulated", "years")


def test_a_version_1_file_keeps_its_edit_and_still_recognises_its_training_rows():
    model = load_model(FIXTURE_DIRECTORY / "yat.yatsurv")
    assert model.deleted_ == (1,)
    assert model.weights_[1] == 0
    assert validate(model, load_training_cohort(), 1, n_bootstrap=0).apparent


def write_files():
    X, y, _ = simulate(100)
    X.assign(time=y["time"], event=y["event"]).round(4).to_csv(
        FIXTURE_DIRECTORY / "training.csv", index=False
    )
    cohort = load_training_cohort()
    for name, settings in SETTINGS.items():
        model = make_model(name, **settings).fit(cohort.X, cohort.y).with_provenance(cohort)
        if name == "yat":
            model = model.without([1], recalibrate_on=(cohort.X, cohort.y))
        model.save(FIXTURE_DIRECTORY / f"{name}.yatsurv", include_patient_rows=name == "machines")
        compute_predictions(model).to_csv(FIXTURE_DIRECTORY / f"{name}.csv", index=False)


if __name__ == "__main__":
    write_files()
