import numpy as np
import pytest

from yatsurv_core.metrics import auroc
from yatsurv_core.models.fingerprint import Fingerprint, compute_sketch, hash_rows
from yatsurv_core.survival import Outcome


def simulate_hashes(count, seed, *, levels=None):
    generator = np.random.default_rng(seed)
    values = (
        generator.random((count, 4)) if levels is None else generator.integers(levels, size=(count, 4)) * 1.0
    )
    return generator.permutation(hash_rows(values[:, :3], Outcome.of(values[:, 3], np.ones(count))))


@pytest.mark.parametrize("size", [40, 300, 5000])
def test_all_but_one_of_the_training_patients_are_recognised(size):
    training = simulate_hashes(size, 0)
    assert 0.8 < Fingerprint.from_hashes(training).estimate_overlap(training[1:]) < 1


def test_a_large_fraction_is_recognised_and_roughly_measured():
    training = simulate_hashes(2000, 0)
    assert Fingerprint.from_hashes(training).estimate_overlap(training[:300]) > 0.6
    assert Fingerprint.from_hashes(training).estimate_overlap(
        np.append(training[:1000], simulate_hashes(1000, 1))
    ) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("levels", [None, 2, 4, 6, 10])
def test_other_patients_are_never_taken_for_them_even_where_records_repeat(levels):
    for seed in range(40):
        fingerprint = Fingerprint.from_hashes(simulate_hashes([60, 400, 3000][seed % 3], seed, levels=levels))
        assert (
            fingerprint.estimate_overlap(simulate_hashes([3000, 400][seed % 2], 100 + seed, levels=levels))
            == 0
        )


def test_one_patient_cannot_be_looked_up():
    training = simulate_hashes(2000, 0)
    new_patients = simulate_hashes(2000, 1)
    cells = np.array(Fingerprint.from_hashes(training).cells)
    members, others = (
        [cells @ compute_sketch(row_hash[None], len(cells)) for row_hash in group]
        for group in (training, new_patients)
    )
    assert auroc(others, members).value < 0.67
