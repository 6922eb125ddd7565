import numpy as np
import pytest

from survpath.learners.penalised import Basis, elastic_net


def test_elastic_net_agrees_with_scikit_learn():
    from sklearn.linear_model import ElasticNet

    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 8)) + rng.normal(size=(200, 1))
    y = x[:, 0] - 0.5 * x[:, 3] + rng.normal(size=200)
    found = elastic_net(x, lambda fit: (((fit - y) ** 2).sum() / 2, fit - y), 30.0, 10.0, np.zeros(8))
    expected = ElasticNet(alpha=0.2, l1_ratio=0.75, fit_intercept=False, tol=1e-10).fit(x, y).coef_
    assert found == pytest.approx(expected, abs=1e-4)
    assert (found == 0).tolist() == (expected == 0).tolist()
    assert (found == 0).any()


def test_the_screen_finds_a_planted_product_and_curves_no_flag():
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.normal(size=(500, 14)), rng.integers(0, 2, 500)])
    basis = Basis.screen(x, x[:, 4] * x[:, 11] + rng.normal(size=500))
    assert (4, 11) in basis.pairs
    assert basis.curved == list(range(14))
