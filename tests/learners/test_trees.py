import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from survpath.learners.trees import Trees


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4)).round(2)
    y = x[:, 0] * x[:, 1] + x[:, 2]
    x[rng.random(500) < 0.2, 0] = np.nan
    return x, y, np.where(rng.random((200, 4)) < 0.1, np.nan, rng.normal(size=(200, 4)))


def test_predicts_as_lightgbm_does(rows):
    x, y, new = rows
    booster = lightgbm.train({"num_leaves": 8, "verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, y), 30)
    assert Trees.from_lightgbm(booster).predict(new) == pytest.approx(booster.predict(new))


def test_predicts_as_scikit_learn_does(rows):
    x, y, new = rows
    forest = RandomForestRegressor(10, min_samples_leaf=5, random_state=0).fit(x, y)
    assert Trees.from_sklearn(forest.estimators_).predict(new)[:, 0] / 10 == pytest.approx(forest.predict(new))
