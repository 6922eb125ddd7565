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

RIVALS = ("lasso", "support vector machine", "random forest")
_MOST_PATIENTS = {"lasso": 20_000, "support vector machine": 4_000, "random forest": 20_000}
_FEWEST_OF_A_CLASS = 5


def inputs(model: NetworkModel, training: Cohort, cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """The columns behind the network's findings at these visits: numbers, an indicator for each level, NaN if blank."""
    columns = []
    for name in training.feature_inputs:
        values = cohort.visits[name].gather(rows)
        levels = training.columns[name].levels if training.columns[name].kind == "text" else []
        columns += [(v).cast(pl.Float64).to_numpy() for v in [values == level for level in levels] or [values]]
    for name, source in model.training.sources.items() if model.training else ():
        if source.kind == "treatment":
            given = read_finding(cohort, rows, model.network[name], source)[0]
            columns.append(np.where(given == UNKNOWN, np.nan, given))
    return np.column_stack(columns)


def rival_risks(
    x: np.ndarray, happened: np.ndarray, weights: np.ndarray, new: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each rival's risks for `new`, after learning from the rows with a weight."""
    from sklearn.exceptions import ConvergenceWarning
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
    for name, classifier in zip(RIVALS, _classifiers(seed), strict=True):
        rows = known[: _MOST_PATIENTS[name]]
        if np.bincount(happened[rows], minlength=2).min() < _FEWEST_OF_A_CLASS:
            yield name, np.zeros(len(new))
            continue
        share = weights[rows] / weights[rows].mean()
        if name == "support vector machine":  # unbalanced, it would learn to call everyone the commoner class
            share /= 2 * np.where(happened[rows], happened[rows].mean(), 1 - happened[rows].mean())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            classifier.fit(x[rows], happened[rows], sample_weight=share)
        yield (
            name,
            classifier.predict_proba(new)[:, 1] if name == "random forest" else classifier.decision_function(new),
        )


def _classifiers(seed: int) -> list[Any]:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.svm import SVC

    return [
        LogisticRegressionCV(
            Cs=np.logspace(-2, 0.5, 6),
            l1_ratios=(1,),
            solver="liblinear",
            scoring="neg_log_loss",
            intercept_scaling=10,
            random_state=seed,
            use_legacy_attributes=False,
        ),
        SVC(C=0.3),
        RandomForestClassifier(100, min_samples_leaf=15, random_state=seed),
    ]
