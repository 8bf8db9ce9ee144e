"""Files in format version 5, which every release must open and predict from as they did when written.

``python -m tests.models.test_version5`` wrote them. Running it again defeats the test.
"""

from pathlib import Path

import pandas as pd

from tests.models.test_version1 import compute_predictions, load_training_cohort
from yatsurv_core import CoxSurvival, load_model, updated

DIRECTORY = Path(__file__).parent / "version5"


def test_a_version_5_file_keeps_the_record_of_its_update():
    model = load_model(DIRECTORY / "cox.yatsurv")
    expected = pd.read_csv(DIRECTORY / "cox.csv")
    pd.testing.assert_frame_equal(
        compute_predictions(model)[expected.columns], expected, rtol=1e-9, atol=1e-12
    )
    (update,) = model.provenance_.updates
    assert update.patients == len(load_training_cohort().X[1::2])
    assert len(update.slopes) == 1


if __name__ == "__main__":
    DIRECTORY.mkdir()
    cohort = load_training_cohort()
    fitted = CoxSurvival().fit(cohort.X[::2], cohort.y[::2])
    fitted = updated(fitted, cohort.subset(slice(1, None, 2)), slope=True)
    fitted.save(DIRECTORY / "cox.yatsurv")
    compute_predictions(fitted).to_csv(DIRECTORY / "cox.csv", index=False)
