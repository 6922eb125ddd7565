"""survpath's own models as predictors. They answer by the same calls as re-staging does."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.maps.map import Method
from survpath.maps.routing import node_risks, node_survival, route
from survpath.prognosis.model import Model, fit
from survpath.prognosis.notes import without_unseen_levels
from survpath.validation.predictors import Learned, Prediction, Predictor


def learn_models(methods: Sequence[Method], individual: bool, cohort: Cohort) -> Learned:
    models: dict[str, Model] = {}
    estimator = None
    for method in methods:
        models[method] = fit(cohort, method=method, individual=estimator or individual)
        estimator = models[method].individual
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
    return Prediction(*model.individual.predict(without_unseen_levels(cohort, model.columns), rows, months))
