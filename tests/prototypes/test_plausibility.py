import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.support import simulate
from yatsurv_core import YatSurvival
from yatsurv_core.prototypes.plausibility import plausibility


def replace_centres(model, centres):
    moved = copy.copy(model)
    moved.state_ = replace(moved.state_, prototypes=replace(model.bank_, centres=centres))
    return moved


def test_default_prototypes_are_possible_patients_and_copy_no_record(yat, train):
    result = plausibility(yat, train.X)
    assert result.possible.all()
    assert result.distances.min() > 0.01
    assert result.summary().startswith(f"{len(yat.weights_)} of {len(yat.weights_)} prototypes")


def test_the_published_recipe_is_evaluated_on_its_own_z_scores():
    X, y, _ = simulate(120)
    X = X.drop(columns="noise").set_axis([f"id{row}" for row in range(120)])
    model = YatSurvival(recipe="published").fit(X, y)
    result = plausibility(model, X)
    rows = model.encode(X)
    centres = model.bank_.centres
    assert result.distances == pytest.approx(cdist(centres, rows).min(axis=1))
    assert list(result.nearest) == list(X.index[cdist(centres, rows).argmin(axis=1)])
    assert result.spacing == pytest.approx(np.median(np.sort(cdist(rows, rows))[:, 1]))
    outside = (centres < rows.min(axis=0)) | (centres > rows.max(axis=0))
    assert np.array_equal(result.outside[["age", "marker", "treated"]], outside[:, [0, 1, 4]])
    assert not result.in_range[outside.any(axis=1)].any()
    assert not result.possible.any()


def test_each_fault_is_found_and_named():
    X, y, _ = simulate(200)
    X["site"] = "one"
    model = YatSurvival().fit(X, y)
    patients = pd.concat([X.iloc[[0]]] * 4).assign(
        age=[X["age"].iloc[0], 200, 60, 60], treated=[X["treated"].iloc[0], 0, 0.5, 0]
    )
    centres = model.encode(patients)
    stages = model.encode(patients.assign(stage=["I", "II", "I", "I"]))
    centres[3] = 0.6 * stages[3] + 0.4 * model.encode(patients.assign(stage="III"))[3]
    frame = plausibility(replace_centres(model, centres), X).to_frame()
    assert frame["out_of_range"].tolist() == ["", "age", "", ""]
    assert frame["between_levels"].tolist() == ["", "", "treated", "stage"]
    assert frame["possible"].tolist() == [True, False, False, False]
    assert (frame["nearest_patient"][0], frame["distance"][0]) == pytest.approx((0, 0), abs=1e-6)
