"""survpath's own models as predictors. They answer by the same calls as re-staging does."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import get_args

import numpy as np

from survpath.cohort.cohort import Cohort, Column
from survpath.errors import NotEstimableError
from survpath.maps.map import Method
from survpath.maps.routing import node_risks, node_survival, route
from survpath.prognosis.individual import Individual
from survpath.prognosis.model import Model, fit
from survpath.prognosis.notes import without_unseen_levels
from survpath.prognosis.training import fit_individual
from survpath.validation.predictors import Learned, Prediction, Predictor


def learn_models(names: Collection[str], cohort: Cohort) -> Learned:
    """Any of "cascade", "fused" and "individual". One for which deaths are too few is left out."""
    estimator, models = None, dict[str, Model]()
    with suppress(NotEstimableError):  # fitted once, as the fused map learns from it too
        estimator = fit_individual(cohort) if "individual" in names or "fused" in names else None
    for method in (method for method in get_args(Method) if method in names):
        with suppress(NotEstimableError):
            models[method] = fit(cohort, method=method, individual=estimator or False)
    predictors: dict[str, Predictor] = {method: partial(_by_map, model) for method, model in models.items()}
    if estimator and "individual" in names:
        predictors["individual"] = partial(_individually, estimator, cohort.columns)
    return Learned(predictors, models)


def predictors_of(model: Model) -> dict[str, Predictor]:
    """A fitted model's map and, if it has one, its individual estimator."""
    predictors: dict[str, Predictor] = {model.map.method: partial(_by_map, model)}
    if model.individual:
        predictors["individual"] = partial(_individually, model.individual, model.columns)
    return predictors


def _by_map(model: Model, cohort: Cohort, rows: np.ndarray, months: np.ndarray) -> Prediction:
    nodes = route(model.map, without_unseen_levels(cohort, model.columns)).by_visit[rows]
    survival = np.column_stack([node_survival(model.map, nodes, month) for month in months])
    return Prediction(node_risks(model.map, nodes, cohort.slice[rows]), survival)


def _individually(
    estimator: Individual, columns: dict[str, Column], cohort: Cohort, rows: np.ndarray, months: np.ndarray
) -> Prediction:
    outlook = estimator.predict(without_unseen_levels(cohort, columns), rows)
    return Prediction(outlook.risk, outlook.survival(months))
