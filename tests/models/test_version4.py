"""Files in format version 4, which every release must open and predict from as they did when written.

``python -m tests.models.test_version4`` wrote them. Running it again defeats the test.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.models.test_version1 import compute_predictions, load_training_cohort
from yatsurv_core import CoxSurvival, Edit, YatSurvival, load_model

DIRECTORY = Path(__file__).parent / "version4"


def test_a_version_4_file_keeps_its_edits_and_can_undo_them():
    model = load_model(DIRECTORY / "yat.yatsurv")
    expected = pd.read_csv(DIRECTORY / "yat.csv")
    pd.testing.assert_frame_equal(
        compute_predictions(model)[expected.columns], expected, rtol=1e-9, atol=1e-12
    )
    assert [(edit.kind, edit.reason) for edit in model.edits_] == [
        ("delete", "an artefact"),
        ("scale", ""),
        ("add", ""),
    ]
    unedited = model.undo().undo().undo().predict(load_training_cohort().X[:8])
    np.testing.assert_allclose(unedited, np.loadtxt(DIRECTORY / "unedited.csv"), rtol=1e-9)
    assert model.teacher == "<CoxSurvival>"


if __name__ == "__main__":
    DIRECTORY.mkdir()
    cohort = load_training_cohort()
    fitted = YatSurvival(6, teacher=CoxSurvival()).fit(cohort.X, cohort.y)
    np.savetxt(DIRECTORY / "unedited.csv", fitted.predict(cohort.X[:8]))
    edits = [Edit.delete(1, reason="an artefact"), Edit.scale(0, 0.5), Edit.add(cohort.X.index[3], 2)]
    fitted = fitted.edited(edits, recalibrate_on=(cohort.X, cohort.y))
    fitted.save(DIRECTORY / "yat.yatsurv", include_patient_rows=True)
    compute_predictions(fitted).to_csv(DIRECTORY / "yat.csv", index=False)
