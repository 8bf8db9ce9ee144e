import numpy as np
import pytest

from tests.support import simulate
from yatsurv_core import Cohort, InputError

X, Y, _ = simulate(30)


@pytest.mark.parametrize(
    "y",
    [
        Y.astype([("censor", bool), ("days", float)]),
        np.rec.fromarrays([Y["time"], Y["event"].astype(int)], names="time,event"),
    ],
)
def test_the_outcome_may_have_other_field_names_or_types(y):
    cohort = Cohort("mine", X, y)
    assert cohort.y.dtype == Y.dtype
    assert cohort.digest == Cohort("mine", X, Y).digest


@pytest.mark.parametrize(("y", "message"), [(Y["time"], "make_outcome"), (Y[1:], "30 rows but y has 29")])
def test_what_is_not_the_outcome_of_these_patients_is_rejected(y, message):
    with pytest.raises(InputError, match=message):
        Cohort("mine", X, y)
