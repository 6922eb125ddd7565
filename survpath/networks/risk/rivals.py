"""The classifiers that a risk network is measured against. They see the values uncut."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.networks.core.network import UNKNOWN
from survpath.networks.model import NetworkModel
from survpath.networks.risk.findings import read_finding

_FEWEST_OF_A_CLASS = 5


def inputs(model: NetworkModel, training: Cohort, cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """The columns behind the network's findings at these visits: numbers, an indicator for each level, NaN if blank."""
    columns = []
    for name in training.feature_inputs:
        values = cohort.visits[name].gather(rows)
        levels = training.columns[name].levels if training.columns[name].kind == "text" else []
        columns += [v.cast(pl.Float64).to_numpy() for v in [values == level for level in levels] or [values]]
    for name, source in model.training.sources.items() if model.training else ():
        if source.kind == "treatment":
            given = read_finding(cohort, rows, model.network[name], source)[0]
            columns.append(np.where(given == UNKNOWN, np.nan, given))
    return np.column_stack(columns)


def rival_risks(
    x: np.ndarray, happened: np.ndarray, weights: np.ndarray, new: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each rival's risks for `new`, after learning from the rows with a weight."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import QuantileTransformer, StandardScaler

    known = np.random.default_rng(seed).permutation(np.flatnonzero(weights > 0))
    prepare = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        QuantileTransformer(n_quantiles=min(100, len(x)), random_state=seed),  # skewed markers would hold them back
        StandardScaler(),
    )
    x, new = prepare.fit_transform(x), prepare.transform(new)
    for name, (rival, most) in _RIVALS.items():
        rows = known[:most]
        if np.bincount(happened[rows], minlength=2).min() < _FEWEST_OF_A_CLASS:
            yield name, np.zeros(len(new))
        else:
            yield name, rival(x[rows], happened[rows], weights[rows] / weights[rows].mean(), new, seed)


def _lasso(x: np.ndarray, y: np.ndarray, weights: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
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
        return lasso.fit(x, y, sample_weight=weights).decision_function(new)


def _support_vectors(x: np.ndarray, y: np.ndarray, weights: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.svm import SVC

    # Unbalanced, it would learn to call everyone the commoner class.
    return SVC(C=0.3).fit(x, y, weights / (2 * np.where(y, y.mean(), 1 - y.mean()))).decision_function(new)


def _forest(x: np.ndarray, y: np.ndarray, weights: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    """LightGBM's forest, which is several times as fast as scikit-learn's. Squared error on 0 and 1 is Gini's."""
    import lightgbm

    settings = {
        "boosting": "rf",
        "bagging_fraction": 0.632,
        "bagging_freq": 1,
        "feature_fraction_bynode": int(x.shape[1] ** 0.5) / x.shape[1],
        "min_data_in_leaf": 15,
        "num_leaves": min(len(x) // 15 + 2, 1024),
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "seed": seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }
    return np.asarray(
        lightgbm.train(settings, lightgbm.Dataset(x, y * 1.0, weight=weights), 100).predict(new, num_threads=1)
    )


_RIVALS = {  # each with the most patients that it learns from
    "lasso": (_lasso, 20_000),
    "support vector machine": (_support_vectors, 4_000),
    "random forest": (_forest, 20_000),
}
