"""Files in format version 6, which every release must open and predict from as they did when written.

``python -m tests.models.test_version6`` wrote them. Running it again defeats the test.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from yatsurv_core import load_model, make_model, read_cohort, validate

DIRECTORY = Path(__file__).parent / "version6"
SETTINGS = {"cox": {}, "yat": {"n_prototypes": 4}}


def predict_incidences(model):
    """Predict both causes from three entry ages, of which the first is before the curves start."""
    patients = pd.read_csv(DIRECTORY / "training.csv")[:3]
    columns = [model.predict_incidence(patients, [68], cause=cause, given=[30, 60, 62]) for cause in (1, 2)]
    return np.column_stack([*columns, model.predict(patients)])


@pytest.mark.parametrize("name", SETTINGS)
def test_a_version_6_file_keeps_its_supported_entry_and_its_declared_statuses(name):
    model = load_model(DIRECTORY / f"{name}.yatsurv")
    expected = np.loadtxt(DIRECTORY / f"{name}.csv", delimiter=",")
    assert np.isnan(expected[:, 0]).tolist() == [True, False, False]
    np.testing.assert_allclose(predict_incidences(model), expected, rtol=1e-9)
    cohort = read_cohort(DIRECTORY / "training.csv", like=model)
    assert cohort.causes == ("relapse", "died in remission")
    assert len(cohort) == pd.read_csv(DIRECTORY / "training.csv")["count"].sum()
    assert validate(model, cohort, 2, n_bootstrap=0).apparent


def write_files():
    generator = np.random.default_rng(0)
    entry = generator.uniform(50, 65, 150).round(1)
    table = pd.DataFrame(
        {
            "entry": entry,
            "exit": (entry + 0.1 + generator.exponential(6, 150)).round(1),
            "status": generator.choice(["relapse", "died in remission", "emigrated"], 150),
            "marker": generator.normal(size=150).round(2),
            "site": [*generator.choice(["north", "south", None], 149), "island"],
            "count": [*generator.choice([1, 1, 1, 2], 149), 1],
        }
    )
    DIRECTORY.mkdir()
    table.to_csv(DIRECTORY / "training.csv", index=False)
    cohort = read_cohort(
        DIRECTORY / "training.csv",
        time="exit",
        entry="entry",
        event="status",
        event_value="relapse",
        censored_value="emigrated",
        competing_value="died in remission",
        frequency="count",
    )
    for name, settings in SETTINGS.items():
        model = make_model(name, **settings).fit(cohort.X, cohort.y).with_provenance(cohort)
        model.save(DIRECTORY / f"{name}.yatsurv")
        np.savetxt(DIRECTORY / f"{name}.csv", predict_incidences(model), delimiter=",")


if __name__ == "__main__":
    write_files()
