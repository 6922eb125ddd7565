"""The one interface for anything that predicts, and predictions on held-out, training and external patients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError
from survpath.parallel import run_jobs
from survpath.stats.folds import deal_folds

HELD_OUT, TRAINING = "held-out", "training"
_SMALLEST_FOLD = 10


class Prediction(NamedTuple):
    """For chosen visits, from each patient's history up to that visit. NaN is "no answer"."""

    risk: np.ndarray  # (visits,): higher is earlier death; compared only within a slice
    survival: np.ndarray  # (visits, months), counted from the visit

    def of(self, rows: np.ndarray) -> "Prediction":
        return Prediction(self.risk[rows], self.survival[rows])


Predictor = Callable[[Cohort, np.ndarray, np.ndarray], Prediction]  # cohort, rows of its visits, months


class Learned(NamedTuple):
    predictors: Mapping[str, Predictor]
    models: Mapping[str, Any] = {}  # what the caller may want to keep of the fit


Learner = Callable[[Cohort], Learned]  # one fit may serve several systems


@dataclass(frozen=True, eq=False)
class Predicted:
    """Each system's predictions for some visits of a cohort. Rows of different folds come from different fits."""

    cohort: Cohort
    rows: np.ndarray
    fold: np.ndarray
    months: np.ndarray
    systems: dict[str, Prediction]
    whole_fit: dict[str, Prediction] = field(default_factory=dict)  # in a cross-validation: by the fit on everyone


class Predictions(NamedTuple):
    cohorts: dict[str, Predicted]
    models: dict[str, Any]  # fitted on all patients
    fold_models: list[dict[str, Any]]


class _Fit(NamedTuple):
    predictions: list[dict[str, Prediction]]  # one entry per cohort predicted
    models: dict[str, Any]


def scored_visits(cohort: Cohort) -> np.ndarray:
    """For each visit, whether it is scored: all in the slices, as nobody knows on the day which will be the last."""
    return cohort.counts & (cohort.slice <= cohort.study.slices.count)


def deal_patients(cohort: Cohort, folds: int, seed: int) -> np.ndarray:
    """Each patient's fold, with deaths shared out evenly. A small cohort gets fewer folds, so that each has pairs."""
    died = np.bincount(cohort.patient, cohort.event, minlength=len(cohort)) > 0
    return deal_folds(len(cohort), min(folds, max(len(cohort) // _SMALLEST_FOLD, 2)), seed, strata=died)


def predict_all(
    cohort: Cohort,
    learners: Sequence[Learner],
    fold_of: np.ndarray,
    months: np.ndarray,
    *,
    tests: Mapping[str, Cohort] | None = None,
    fitted: Learned | None = None,
    scheduler: str | None = None,
) -> Predictions:
    """Predict each fold from a fit on the others; and from a fit on everyone, its own patients and the `tests`.

    `fitted` is that fit, if it has been made already.
    """
    others = {TRAINING: cohort, **(tests or {})}
    folds: list[int | None] = np.unique(fold_of).tolist()
    job = partial(_fit_and_predict, cohort, learners, fold_of, months, list(others.values()))
    jobs = folds if fitted else [None, *folds]  # the longest job first
    fits = dict(zip(jobs, run_jobs(job, jobs, label="Cross-validation", scheduler=scheduler), strict=True))
    if fitted:
        fits[None] = _fit_and_predict(cohort, [lambda _: fitted], fold_of, months, list(others.values()), None)

    rows = np.flatnonzero(scored_visits(cohort))
    fold = fold_of[cohort.patient[rows]]
    held_out: dict[str, Prediction] = {}
    for number in folds:
        for name, part in fits[number].predictions[0].items():
            if name not in held_out:
                held_out[name] = no_answer(len(rows), len(months))
            held_out[name].risk[fold == number], held_out[name].survival[fold == number] = part
    cohorts = {HELD_OUT: Predicted(cohort, rows, fold, months, held_out, fits[None].predictions[0])}
    for place, (name, other) in enumerate(others.items()):
        rows = np.flatnonzero(scored_visits(other))
        cohorts[name] = Predicted(other, rows, np.zeros(len(rows), dtype=int), months, fits[None].predictions[place])
    return Predictions(cohorts, fits[None].models, [fits[number].models for number in folds])


def no_answer(rows: int, months: int) -> Prediction:
    return Prediction(np.full(rows, np.nan), np.full((rows, months), np.nan))


def _fit_and_predict(
    cohort: Cohort,
    learners: Sequence[Learner],
    fold_of: np.ndarray,
    months: np.ndarray,
    targets: Sequence[Cohort],
    fold: int | None,
) -> _Fit:
    if fold is not None:
        cohort, targets = cohort.take(np.flatnonzero(fold_of != fold)), [cohort.take(np.flatnonzero(fold_of == fold))]
    fit = _Fit([{} for _ in targets], {})
    for learner in learners:
        try:
            learned = learner(cohort)
        except NotEstimableError:  # its systems then have no answer here
            continue
        fit.models.update(learned.models)
        for target, found in zip(targets, fit.predictions, strict=True):
            if len(rows := np.flatnonzero(scored_visits(target))):
                found.update({system: predict(target, rows, months) for system, predict in learned.predictors.items()})
    return fit
