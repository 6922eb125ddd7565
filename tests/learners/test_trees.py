import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from survpath.learners.boosting import Booster
from survpath.learners.trees import Trees, leaves_of_arrays

X, NEW = np.random.default_rng(0).normal(size=(2, 500, 4)).round(2)
Y = X[:, 0] * X[:, 1] + X[:, 2]


@pytest.mark.parametrize("leaves", [2, 8, 9, 60])
def test_predicts_as_lightgbm_does(leaves):
    booster = Booster(X, Y, num_leaves=leaves, min_data_in_leaf=3).grow(30)
    assert booster.trees().predict(NEW) == pytest.approx(booster.scores(NEW), abs=1e-5)
    first = booster.scores(NEW) - booster.scores(NEW, after=10)
    assert booster.trees(10, scale=2).predict(NEW) == pytest.approx(2 * first, abs=1e-5)


@pytest.mark.parametrize("least_in_leaf", [1, 40, 500])
def test_predicts_as_scikit_learn_does(least_in_leaf):
    forest = RandomForestRegressor(10, min_samples_leaf=least_in_leaf, random_state=0).fit(X, Y)
    trees = Trees.of((leaves_of_arrays(tree.tree_) for tree in forest.estimators_), scale=0.1)
    assert trees.predict(NEW + 1e-3) == pytest.approx(forest.predict(NEW + 1e-3), abs=1e-5)
