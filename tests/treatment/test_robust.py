import numpy as np
import pytest

from survpath.treatment.robust import surprises

MONTHS = np.linspace(0, 24, 61)


def test_without_censoring_the_surprise_is_time_lived_less_time_expected():
    time, survival = np.array([0.1, 7.3, 24, 40]), np.tile(np.exp(-MONTHS / 20), (4, 1))
    found = surprises(time, np.array([True, True, False, True]), survival, np.ones((4, 60)), MONTHS)
    assert found == pytest.approx(np.minimum(time, 24) - np.trapezoid(survival[0], MONTHS))


@pytest.mark.parametrize(("assumed_life", "assumed_stay"), [(20, 1e9), (60, 25)], ids=["outcome", "censoring"])
def test_one_right_model_is_enough(assumed_life, assumed_stay):
    rng, count = np.random.default_rng(0), 30_000
    death, lost = rng.exponential(20, count), rng.exponential(25, count)
    survival = np.tile(np.exp(-MONTHS / assumed_life), (count, 1))
    staying = np.exp(-(MONTHS[1:] - 0.2) / assumed_stay)
    found = surprises(np.minimum(death, lost), death < lost, survival, staying, MONTHS)
    assert np.trapezoid(survival[0], MONTHS) + found.mean() == pytest.approx(20 * (1 - np.exp(-1.2)), abs=0.15)
