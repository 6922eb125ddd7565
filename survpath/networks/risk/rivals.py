"""The classifiers that a risk network is measured against. They see the values uncut."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from survpath.learners.boosting import Booster
from survpath.stats.resampling import subsample

Risk = Callable[[np.ndarray], np.ndarray]
_FEWEST_OF_A_CLASS = 5


def learn_rivals(x: np.ndarray, happened: np.ndarray, weights: np.ndarray, seed: int) -> Iterator[tuple[str, Risk]]:
    """Each learns from the rows with a weight."""
    known = np.flatnonzero(weights > 0)
    for name, (rival, most) in _RIVALS.items():
        rows = known[subsample(len(known), most, seed)]
        if np.bincount(happened[rows], minlength=2).min() < _FEWEST_OF_A_CLASS:
            yield name, lambda new: np.zeros(len(new))
        else:
            yield name, rival(x[rows], happened[rows], weights[rows] / weights[rows].mean(), seed)


def _lasso(x: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> Risk:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegressionCV

    def fit(model: Any, x: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> float:
        """As "neg_log_loss", whose checks of its input take longer than the lasso itself."""
        log_odds = x @ model.coef_.ravel() + model.intercept_
        return np.average(y * log_odds - np.logaddexp(0, log_odds), weights=sample_weight)

    lasso = LogisticRegressionCV(
        Cs=np.logspace(-2, 0.5, 6),
        l1_ratios=(1,),
        solver="liblinear",
        scoring=fit,
        intercept_scaling=10,
        random_state=seed,
        use_legacy_attributes=False,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return lasso.fit(x, y, sample_weight=weights).decision_function


def _support_vectors(x: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> Risk:
    from sklearn.svm import SVC

    # Unbalanced, it would learn to call everyone the commoner class.
    return SVC(C=0.3).fit(x, y, weights / (2 * np.where(y, y.mean(), 1 - y.mean()))).decision_function


def _forest(x: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> Risk:
    """LightGBM's forest, which is several times as fast as scikit-learn's. Squared error on 0 and 1 is Gini's."""
    forest = Booster(
        x,
        y,
        weight=weights,
        boosting="rf",
        bagging_fraction=0.632,
        bagging_freq=1,
        feature_fraction_bynode=int(x.shape[1] ** 0.5) / x.shape[1],
        min_data_in_leaf=15,
        num_leaves=min(len(x) // 15 + 2, 1024),
        min_data_in_bin=1,
        seed=seed,
    )
    return forest.grow(100).scores


_RIVALS = {  # each with the most patients that it learns from
    "lasso": (_lasso, 20_000),
    "support vector machine": (_support_vectors, 4_000),
    "random forest": (_forest, 20_000),
}
