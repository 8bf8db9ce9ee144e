"""Files in format version 2, which every release must open and predict from as they did when written.

``python -m tests.models.test_version2`` wrote them. Running it again defeats the test.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.models.test_version1 import FIXTURE_DIRECTORY as VERSION_1_DIRECTORY
from tests.models.test_version1 import compute_predictions, load_training_cohort
from yatsurv_app.cli import main
from yatsurv_core import load_model, make_model, predict_patients, read_cohort, validate

DIRECTORY = Path(__file__).parent / "version2"
SETTINGS = {"cox": {}, "cox-spline": {}, "weibull": {}, "yat": {"n_prototypes": 6}}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_version_2_file_opens_and_predicts_as_it_did(name):
    model = load_model(DIRECTORY / f"{name}.yatsurv")
    expected = pd.read_csv(DIRECTORY / f"{name}.csv")
    pd.testing.assert_frame_equal(
        compute_predictions(model)[expected.columns], expected, rtol=1e-9, atol=1e-12
    )
    assert validate(model, load_training_cohort().subset(np.arange(95)), 1, n_bootstrap=0).overlap == "part"


def test_a_code_for_missing_is_still_missing_in_a_table_and_in_a_file(tmp_path, capsys):
    model = load_model(DIRECTORY / "cox.yatsurv")
    patients = load_training_cohort().X[:2].assign(age=[999, np.nan])
    patients.iloc[1, 1:] = patients.iloc[0, 1:]
    assert np.ptp(model.predict(patients)) == 0
    assert predict_patients(model, patients).table["imputed"].str.contains("age").all()
    patients.to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(DIRECTORY / "cox.yatsurv"), str(tmp_path / "new.csv"), "--times", "1"]) == 0
    first, second = (line.partition(",")[2] for line in capsys.readouterr().out.splitlines()[1:])
    assert first == second


def write_files():
    DIRECTORY.mkdir()
    cohort = read_cohort(
        VERSION_1_DIRECTORY / "training.csv", time="time", event="event", missing={"age": 999}
    )
    for name, settings in SETTINGS.items():
        model = make_model(name, **settings).fit(cohort.X, cohort.y)
        if name == "yat":
            model = model.without([1], recalibrate_on=(cohort.X[:60], cohort.y[:60]))
        model.save(DIRECTORY / f"{name}.yatsurv")
        compute_predictions(model).to_csv(DIRECTORY / f"{name}.csv", index=False)


if __name__ == "__main__":
    write_files()
