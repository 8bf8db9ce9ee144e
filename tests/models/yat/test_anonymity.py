"""No prototype is one patient's record."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from yatsurv_core import CoxSurvival, Edit, YatSurvival, make_outcome
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.state import serialize_model
from yatsurv_core.models.yat.anonymity import PatientRecords
from yatsurv_core.preprocessing.encoder import fit_encoder

# What a clinician would call the same value, independent of the encoded tolerance under test.
TOLERANCES = {"age": 1, "bmi": 0.5, "pressure": 2}
CATEGORIES = ["sex", "stage"]


def simulate_patients(patient_count, seed):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": generator.integers(30, 90, patient_count),
            "bmi": generator.normal(27, 5, patient_count).round(1),
            "pressure": generator.integers(90, 190, patient_count),
            "sex": generator.choice(["F", "M"], patient_count),
            "stage": generator.choice(["I", "II", "III", "IV"], patient_count),
        }
    )
    event_time = generator.exponential(np.exp(-0.05 * (X["age"] - 60) - 0.1 * (X["bmi"] - 27)))
    censoring_time = generator.exponential(3, patient_count)
    return X, make_outcome(np.minimum(event_time, censoring_time), event_time < censoring_time)


def find_identifying_prototypes(prototypes, X):
    identifying = []
    for index, prototype in prototypes.iterrows():
        matches = [X[name] == prototype[name] for name in CATEGORIES]
        matches += [(X[name] - prototype[name]).abs() <= TOLERANCES[name] for name in TOLERANCES if name in X]
        if np.all(matches, axis=0).sum() in (1, 2):
            identifying.append(index)
    return identifying


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["default", "random seeds", "published", "surrogate"])
def test_no_saved_prototype_matches_a_patient(kind, seed):
    X, y = simulate_patients(60, seed)
    options = {
        "default": {},
        "random seeds": {"seeding": "random"},
        "published": {"recipe": "published", "n_prototypes": 60},
        "surrogate": {"teacher": FrozenEstimator(CoxSurvival().fit(X, y))},
    }
    model = deserialize_model(serialize_model(YatSurvival(**options[kind]).fit(X, y)))
    assert find_identifying_prototypes(model.prototypes_, X) == []


@pytest.mark.parametrize("columns", [[*TOLERANCES, *CATEGORIES], CATEGORIES], ids=["mixed", "categories"])
@pytest.mark.parametrize("scaling", ["zscore", "power"])
def test_a_centre_at_any_patient_is_moved_to_a_possible_profile(columns, scaling):
    X = simulate_patients(24, 0)[0][columns]
    encoder = fit_encoder(X, scaling)
    encoded = encoder.transform(X)
    records = PatientRecords(encoder, encoded)
    centres = np.array([records.anonymise_centre(row, np.ones(encoder.width)) for row in encoded])
    profiles = encoder.inverse_transform(centres)
    assert find_identifying_prototypes(X, X) != []
    assert find_identifying_prototypes(profiles, X) == []
    np.testing.assert_allclose(encoder.transform(profiles), centres, atol=1e-9)


def test_a_profile_that_many_patients_share_stays():
    X = simulate_patients(200, 0)[0][CATEGORIES]
    encoder = fit_encoder(X, "power")
    encoded = encoder.transform(X)
    centre = PatientRecords(encoder, encoded).anonymise_centre(encoded[0], np.ones(encoder.width))
    np.testing.assert_array_equal(centre, encoded[0])


def test_an_added_prototype_has_its_effect_on_the_patient_but_is_not_their_record():
    X, y = simulate_patients(150, 0)
    patients = pd.concat([X[:5], simulate_patients(5, 1)[0].set_axis(range(150, 155))])
    model = YatSurvival(6).fit(X, y)
    for patient_id in patients.index:
        edited = model.edited(Edit.add(patient_id, 2.0), recalibrate_on=(X, y), patients=patients)
        patient = patients.loc[[patient_id]]
        assert find_identifying_prototypes(edited.prototypes_[-1:], patient) == []
        assert edited.contributions(patient, centred=True).iloc[0, -1] == pytest.approx(np.log(2))
