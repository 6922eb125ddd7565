import numpy as np
import pytest

from survpath.stats.concordance import Estimate
from survpath.validation.figures import Figure

OWN = Estimate(0.70, np.array([0.03, 0.04, 0.0]))


def error_with(whole_fit):
    return Figure(OWN, whole_fit, np.arange(3)).estimate.error


def test_a_model_that_refitting_does_not_change_keeps_its_own_error():
    assert error_with(OWN) == pytest.approx(0.05)


@pytest.mark.parametrize(("gap", "added"), [(0.0, 0.02), (0.06, 0.03), (-0.06, 0.03), (0.25, 0.04)])
def test_the_error_of_refitting_worked_by_hand(gap, added):
    whole_fit = Estimate(OWN.value + gap, np.array([0.03, 0.04, 0.02]))
    assert error_with(whole_fit) == pytest.approx(np.hypot(0.05, added))


def test_folds_without_a_split_are_not_certain_of_a_model_that_has_one():
    flat, split = Estimate(0.5, np.zeros(3)), Estimate(0.56, np.array([0.02, 0.0, -0.02]))
    lower, upper = Figure(flat, split, np.arange(3)).estimate.share_interval
    assert lower < 0.45 and upper > 0.55
