"""survpath's own models as predictors. They answer by the same calls as re-staging does."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError
from survpath.maps.map import Method
from survpath.maps.routing import node_risks, node_survival, route
from survpath.prognosis.model import Model, fit
from survpath.prognosis.notes import without_unseen_levels
from survpath.prognosis.training import fit_individual
from survpath.validation.predictors import Learned, Prediction, Predictor


def learn_models(methods: Sequence[Method], individual: bool, cohort: Cohort) -> Learned:
    """The maps share one individual estimator, and do without it where deaths are too few to fit it."""
    estimator = None
    with suppress(NotEstimableError):
        estimator = fit_individual(cohort) if individual else None
    models = {str(method): fit(cohort, method=method, individual=estimator or False) for method in methods}
    predictors: dict[str, Predictor] = {method: partial(predict_by_map, model) for method, model in models.items()}
    if estimator:
        predictors["individual"] = partial(predict_individually, models[methods[0]])
    return Learned(predictors, models)


def predict_by_map(model: Model, cohort: Cohort, rows: np.ndarray, months: np.ndarray) -> Prediction:
    nodes = route(model.map, without_unseen_levels(cohort, model.columns)).by_visit[rows]
    survival = np.column_stack([node_survival(model.map, nodes, month) for month in months])
    return Prediction(node_risks(model.map, nodes, cohort.slice[rows]), survival)


def predict_individually(model: Model, cohort: Cohort, rows: np.ndarray, months: np.ndarray) -> Prediction:
    assert model.individual
    outlook = model.individual.predict(without_unseen_levels(cohort, model.columns), rows)
    return Prediction(outlook.risk, outlook.survival(months))
