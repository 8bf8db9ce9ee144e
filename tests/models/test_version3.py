"""Files in format version 3, which every release must open and predict from as they did when written.

``python -m tests.models.test_version3`` wrote them. Running it again defeats the test.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_core import CoxSurvival, load_model

DIRECTORY = Path(__file__).parent / "version3"
PATIENTS = pd.DataFrame(
    {"age": [-1, 0, 2.0], "marker": [0.5, np.nan, 0], "centre": ["north", "south", "NORTH"]}
)


def predict_incidences(model):
    return np.hstack(
        [model.predict_incidence(PATIENTS, [0.5, 1], cause=cause, given=0.1) for cause in (1, 2)]
    )


def test_a_version_3_file_keeps_its_causes_and_strata():
    model = load_model(DIRECTORY / "cox.yatsurv")
    np.testing.assert_allclose(
        predict_incidences(model), np.loadtxt(DIRECTORY / "cox.csv", delimiter=","), rtol=1e-9
    )
    assert len(model.provenance_.design) == 5
    assert model.provenance_.causes == ("cause 1", "cause 2")


if __name__ == "__main__":
    DIRECTORY.mkdir()
    cohort = simulate_design(*DESIGNS, patients=500)[0]
    fitted = CoxSurvival().fit(cohort.X, cohort.y)
    fitted.save(DIRECTORY / "cox.yatsurv")
    np.savetxt(DIRECTORY / "cox.csv", predict_incidences(fitted), delimiter=",")
