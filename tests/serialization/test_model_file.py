import hashlib
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support import simulate
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    InputError,
    KernelSurvivalSVM,
    SurvivalForest,
    load_model,
    make_kernel,
    make_model,
)
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.prediction import predict_patients
from yatsurv_core.models.state import serialize_model
from yatsurv_core.serialization import model_file

TIMES = [0, 0.3, 1, 1e6]


@pytest.fixture(scope="module")
def cohort():
    X, y, _ = simulate(120)
    odd = {"grade": np.resize(["1-2", "3", "01"], 120), "flag": np.resize([True, False], 120), 7: 1.0}
    X = pd.concat([X, pd.DataFrame(odd)], axis=1)
    return Cohort("mine", X, y, time_unit="years", labels={"age": "Âge"}, ignores_competing_event=True)


@pytest.fixture(scope="module")
def content(yat):
    return serialize_model(yat)


def rewrite_file(content, change):
    """Return the file with its model changed and a matching checksum, as a faulty writer would leave it."""
    document = json.loads(content)
    change(document["model"])
    document["sha256"] = hashlib.sha256(json.dumps(document["model"]).encode()).hexdigest()
    return json.dumps(document).encode()


def assert_same_predictions(first, second, X, times=TIMES):
    before, after = (predict_patients(model, X, times).to_frame() for model in (first, second))
    pd.testing.assert_frame_equal(before, after, check_exact=True)


@pytest.mark.parametrize("name", ["cox", "coxnet", "deepsurv", "yat"])
def test_a_saved_model_predicts_identically_and_keeps_its_provenance(name, cohort, tmp_path):
    model = make_model(name, random_state=np.int64(3)).fit(cohort.X, cohort.y).with_provenance(cohort)
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_same_predictions(
        model, loaded, cohort.X.assign(age=cohort.X["age"] + 7).replace({"stage": {"I": "IV"}})
    )
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert (loaded.provenance_, loaded.training_, loaded.notes_) == (
        model.provenance_,
        model.training_,
        model.notes_,
    )
    np.testing.assert_array_equal(loaded.unique_times_, model.unique_times_)
    assert vars(model).keys() - vars(loaded).keys() <= {"history_"}
    assert serialize_model(loaded) == serialize_model(model)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("settings", [{}, {"mtry": 3, "crop": 0.0}, {"kernels": [{"kernel": "linear"}]}])
def test_random_machines_are_saved_only_once_their_patient_rows_are_confirmed(cohort, settings, tmp_path):
    model = make_model("machines", n_machines=8, **settings).fit(cohort.X, cohort.y)
    with pytest.raises(InputError, match="include_patient_rows=True"):
        model.save(tmp_path / "model")
    assert not any(tmp_path.iterdir())
    model.save(tmp_path / "model", include_patient_rows=True)
    assert_same_predictions(model, load_model(tmp_path / "model"), cohort.X)
    assert load_model(tmp_path / "model").get_params() == model.get_params()


@pytest.mark.parametrize(
    "kernels",
    [
        [make_kernel("rbf", gamma=0.2), "linear"],
        {
            "tuned": KernelSurvivalSVM("wavelet", alpha=0.5),
            "custom": {"kernel": make_kernel("poly", degree=2)},
        },
    ],
)
def test_a_loaded_mix_of_kernel_objects_can_be_refitted(cohort, kernels):
    model = make_model("machines", kernels=kernels, n_machines=4).fit(cohort.X, cohort.y)
    refitted = deserialize_model(serialize_model(model, include_patient_rows=True)).fit(cohort.X, cohort.y)
    assert refitted.summary_.kernels == model.summary_.kernels
    assert_same_predictions(model, refitted, cohort.X)


def test_a_kernel_function_cannot_be_saved(cohort):
    model = make_model("machines", kernels=[lambda X, Z: X @ Z.T], n_machines=2).fit(cohort.X, cohort.y)
    with pytest.raises(InputError, match="your own kernel"):
        serialize_model(model, include_patient_rows=True)


def test_a_model_fitted_on_a_bare_array_is_saved_too(cohort):
    X = cohort.X[["age", "noise"]].to_numpy()
    model = CoxSurvival().fit(X, cohort.y)
    assert_same_predictions(model, deserialize_model(serialize_model(model)), X)


def test_edits_survive_and_a_loaded_model_can_be_edited(yat, train, held_out, content):
    edited = yat.without([1, 3], recalibrate_on=(train.X, train.y))
    loaded = deserialize_model(serialize_model(edited))
    assert loaded.deleted_ == (1, 3)
    assert_same_predictions(edited, loaded, held_out.X, [365])
    pd.testing.assert_frame_equal(loaded.prototypes_, edited.prototypes_)
    later = deserialize_model(content).without([1, 3], recalibrate_on=(train.X, train.y))
    assert_same_predictions(edited, later, held_out.X, [365])


def test_an_edit_without_recalibration_still_has_no_curves_after_loading(yat, held_out):
    loaded = deserialize_model(serialize_model(yat.without([0])))
    assert_same_predictions(yat.without([0]), loaded, held_out.X, [])
    with pytest.raises(InputError, match="no curves"):
        loaded.predict_survival(held_out.X, [365])


def test_the_file_does_not_grow_with_the_number_of_patients_beyond_its_event_times():
    def measure_file_size(patient_count):
        X, y, _ = simulate(patient_count)
        y["time"] = np.minimum(np.ceil(y["time"] * 4), 5)
        return len(serialize_model(make_model("yat", n_prototypes=4).fit(X, y)))

    assert measure_file_size(40_000) == pytest.approx(measure_file_size(17_000), rel=0.02)


def test_every_truncation_gets_a_clear_message(content):
    for length in [*range(0, 130, 3), *range(130, len(content) - 2, 997), len(content) - 2]:
        with pytest.raises(InputError, match="truncated"):
            deserialize_model(content[:length])


def test_no_changed_byte_goes_unnoticed(content):
    for index in [*range(125), *np.random.default_rng(0).integers(len(content) - 1, size=200)]:
        damaged = bytearray(content)
        damaged[index] ^= 1
        with pytest.raises(InputError):
            deserialize_model(bytes(damaged))


def test_a_newer_file_asks_for_an_upgrade_whatever_it_holds():
    with pytest.raises(InputError, match="newer yatsurv.*version 99.*Upgrade"):
        deserialize_model(b'{"format":"yatsurv-model","version":99,"anything":[]}')


@pytest.mark.parametrize("other", [pickle.dumps({"a": 1}), b"time,event\n1,0\n", b"{}", b"PK\x03\x04"])
def test_other_files_are_not_opened(other):
    with pytest.raises(InputError, match="not a yatsurv model file"):
        deserialize_model(other)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["variables"].pop(),
        lambda model: model["variables"][0].update(name=model["variables"][1]["name"]),
        lambda model: next(variable for variable in model["variables"] if "levels" in variable).update(
            fill=9
        ),
        lambda model: next(variable for variable in model["variables"] if "sd" in variable).update(sd=0),
        lambda model: model["predictor"].update(kind="collections.Counter"),
        lambda model: model["predictor"].update(deleted=[999]),
        lambda model: model["predictor"]["centres"].update(shape=[10**9, 10**9]),
        lambda model: model["predictor"].update(bias=model["baseline"]["times"]),
        lambda model: model["baseline"].update(follow_up=0.0),
        lambda model: model.pop("training"),
    ],
)
def test_inconsistent_fields_are_rejected(content, change):
    assert deserialize_model(rewrite_file(content, lambda model: None)).training_.patients == 350
    with pytest.raises(InputError, match="damaged"):
        deserialize_model(rewrite_file(content, change))


def test_an_oversized_or_absent_file_is_rejected(yat, tmp_path, monkeypatch):
    yat.save(tmp_path / "model")
    monkeypatch.setattr(model_file, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="larger than"):
        load_model(tmp_path / "model")
    with pytest.raises(InputError, match="cannot be read"):
        load_model(tmp_path / "absent")


def test_a_rejected_save_leaves_the_old_file_alone(cohort, tmp_path):
    class CustomCox(CoxSurvival):
        pass

    path = tmp_path / "model"
    path.write_text("old")
    tupled = CoxSurvival().fit(cohort.X[["age"]].set_axis([("a", "b")], axis=1), cohort.y)
    for model, reason in [
        (SurvivalForest(), "leaves"),
        (CustomCox().fit(cohort.X, cohort.y), "code"),
        (tupled, "name"),
    ]:
        with pytest.raises(InputError, match=reason):
            model.save(path)
    assert path.read_text() == "old"
