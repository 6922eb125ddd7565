import numpy as np
import pytest

from survpath.learners.arms import Sample
from survpath.learners.propensity import chance, cross_fit_propensity, logistic


def test_logistic_regression_agrees_with_statsmodels():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 3))
    outcome = rng.logistic(size=800) < x @ [1, -0.5, 0] - 1
    model = logistic(x, outcome, ridge=0)
    expected = sm.Logit(outcome * 1, sm.add_constant(x)).fit(disp=0).params
    assert [model.intercept, *model.coefficients] == pytest.approx(expected, abs=2e-3)


def test_a_corner_in_which_everyone_is_treated_is_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4))
    treated = (rng.random(3000) < 0.5) | ((x[:, 0] > 0.3) & (x[:, 1] > 0.2))
    rows = Sample(np.ones(3000), np.ones(3000, bool), x=x, treated=treated, patient=np.arange(3000))
    found = chance(cross_fit_propensity(rows, rows.folds(0), 0)[1])
    assert np.median(found[(x[:, 0] > 0.5) & (x[:, 1] > 0.5)]) > 0.95
    assert np.median(found[x[:, 0] < 0]) == pytest.approx(0.5, abs=0.05)
