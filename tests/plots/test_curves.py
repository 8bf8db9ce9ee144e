import numpy as np

from yatsurv_core.plots.curves import plot_kaplan_meier
from yatsurv_core.survival import kaplan_meier, make_outcome


def test_competing_events_are_drawn_as_a_cumulative_incidence():
    y = make_outcome([1, 2, 3, 4], [0, 1, 0, 0], competing=[1, 0, 0, 0])
    figure = plot_kaplan_meier({"All": kaplan_meier(y)})
    assert figure.layout.yaxis.title.text == "Cumulative incidence"
    np.testing.assert_allclose(figure.data[-1].y, [0, 1 / 4, 1 / 4])  # Kaplan-Meier would give a third.
