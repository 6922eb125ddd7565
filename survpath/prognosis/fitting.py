"""Fitting a model, and the same fit as validation repeats it. Its predictors use the calls that re-staging does."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any, get_args

import numpy as np
import polars as pl
from msgspec.structs import replace

from survpath.cohort import Cohort, StudyLike
from survpath.cohort.checking.leaks import refuse_giveaways
from survpath.errors import NotEstimableError, StudyError, SurvpathWarning, suggest
from survpath.maps.growing import annotated, grow, require_basics
from survpath.maps.map import Method, SurvivalMap
from survpath.maps.routing import curves_in, node_risks, route
from survpath.model.reading import read
from survpath.model.schema import Schema
from survpath.prognosis.individual import Individual
from survpath.prognosis.model import HeldOut, Model
from survpath.prognosis.outlook import Outlook
from survpath.prognosis.training import as_teachers, fit_individual
from survpath.progress import progress
from survpath.validation.predictors import FOLDS, HELD_OUT, Learned, deal_patients, predict_all
from survpath.validation.scored import Prediction
from survpath.validation.scoring import score


@progress("Fitting")
def fit(
    cohort: Any,
    study: StudyLike | None = None,
    *,
    method: Method | None = None,
    individual: bool = True,
    validate: bool = False,
    scheduler: str | None = None,
) -> Model:
    """Fit a map ("fused" or "cascade") and, unless `individual` is False, the individual estimator.

    `cohort` is a `Cohort`, or a file or frame with its `study`. The map is fused by default, unless deaths are too few.
    `validate` also cross-validates them, on the Dask `scheduler` if given, and keeps the result in `held_out`.
    """
    if method is not None and method not in get_args(Method):
        raise StudyError(f"Unknown method '{method}'. {suggest(method, get_args(Method))}")
    cohort = read(cohort, study)
    require_basics(cohort)
    refuse_giveaways(cohort)
    schema = Schema.of(cohort)
    cohort = cohort if validate else cohort.features_only()
    estimator = None
    try:
        estimator = fit_individual(cohort) if individual or method != "cascade" else None
    except NotEstimableError as error:
        if method == "fused":
            raise NotEstimableError(f"{error} A fused map learns from it, so use the cascade.") from None
        instead = "The model has the map alone." if method else "A fused map learns from it, so this is a cascade."
        warnings.warn(f"{error} {instead}", SurvpathWarning, stacklevel=3)
    model = _model(cohort, schema, method or "fused", estimator)
    model = model if individual else replace(model, individual=None)
    return _cross_validated(model, cohort, scheduler) if validate else model


def learn_models(names: Collection[str], cohort: Cohort) -> Learned:
    """Any of "cascade", "fused" and "individual". One with too few deaths is left out. The maps are bare."""
    estimator = None
    with suppress(NotEstimableError):  # fitted once, as the fused map learns from it too
        estimator = fit_individual(cohort) if "individual" in names or "fused" in names else None
    learned, schema = Learned({}, {}), Schema.of(cohort)
    for method in get_args(Method):
        if method in names and (estimator or method == "cascade"):
            with suppress(NotEstimableError):
                learned.models[method] = model = _model(cohort, schema, method, estimator, bare=True)
                learned.predictors[method] = partial(_by_map, model.map)
    if estimator and "individual" in names:
        learned.predictors["individual"] = partial(_individually, estimator, schema)
    return learned


def as_learned(model: Model) -> Learned:
    """A fitted model's map and, if it has one, its individual estimator."""
    learned = Learned({model.map.method: partial(_by_map, model.map)}, {})
    if model.individual:
        learned.predictors["individual"] = partial(_individually, model.individual, model.schema)
    return learned


def completed(model: Model, cohort: Cohort, overall: pl.DataFrame) -> Model:
    """One of `learn_models`'s, as `fit` would give it after validation."""
    return with_accuracy(replace(model, map=annotated(model.map, cohort)), overall)


def with_accuracy(model: Model, overall: pl.DataFrame) -> Model:
    """The model with its own systems' accuracy on held-out patients, where that is estimable."""
    scores = overall.filter(cohort=HELD_OUT).select(HeldOut.__struct_fields__).drop_nulls(["c_index", "lower", "upper"])
    return replace(model, held_out=[HeldOut(*row) for row in scores.rows() if row[0] in as_learned(model).predictors])


def _model(
    cohort: Cohort, schema: Schema, method: Method, estimator: Individual | None, *, bare: bool = False
) -> Model:
    teachers = as_teachers(estimator, cohort) if estimator and method == "fused" else None
    survival_map = grow(cohort, teachers, schema, bare=bare)
    return Model(len(cohort), cohort.fates["events"], cohort.fates["competing"], survival_map, estimator)


def _cross_validated(model: Model, cohort: Cohort, scheduler: str | None) -> Model:
    fitted = as_learned(model)
    systems = list(fitted.predictors)
    folds = deal_patients(cohort, FOLDS, seed=0)
    learners = [partial(learn_models, systems)]
    found = predict_all(
        cohort, learners, folds, np.array(model.schema.horizons[:1]), fitted=fitted, scheduler=scheduler
    )
    return with_accuracy(model, score({HELD_OUT: found.cohorts[HELD_OUT]}, systems).overall)


def _by_map(survival_map: SurvivalMap, cohort: Cohort, rows: np.ndarray, months: np.ndarray) -> Prediction:
    nodes = route(survival_map, cohort).by_visit[rows]
    curves = curves_in(survival_map, nodes, months, np.zeros(len(rows)), whole=True)
    return Prediction(node_risks(survival_map, nodes, cohort.slice[rows]), curves.survival, curves.incidence)


def _individually(
    estimator: Individual, schema: Schema, cohort: Cohort, rows: np.ndarray, months: np.ndarray
) -> Prediction:
    outlook = Outlook.of(estimator, schema.prepare(cohort), rows)
    curves = outlook.curves(months)
    return Prediction(outlook.risk, curves.survival, curves.incidence)
