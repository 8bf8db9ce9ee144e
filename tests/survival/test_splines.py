from fractions import Fraction

import numpy as np
from numpy.testing import assert_allclose

from yatsurv_core.survival.splines import compute_spline_terms


def test_terms_equal_harrells_formula_in_exact_arithmetic_however_far_out():
    knots = np.array([-1.3, -0.2, 0.4, 1.7])
    values = np.array([-5, -1, 0, 1, 1.7, 3, 1e4, 1e8])
    exact_knots = list(map(Fraction, knots))
    first, *_, penultimate, last = exact_knots

    def compute_term(value, knot):
        cube, penultimate_cube, last_cube = (
            max(value - origin, 0) ** 3 for origin in (knot, penultimate, last)
        )
        return (
            cube
            + (last_cube * (penultimate - knot) - penultimate_cube * (last - knot)) / (last - penultimate)
        ) / (last - first) ** 2

    expected = [[float(compute_term(Fraction(value), knot)) for knot in exact_knots[:-2]] for value in values]
    assert_allclose(compute_spline_terms(values, knots), expected, rtol=1e-13)
