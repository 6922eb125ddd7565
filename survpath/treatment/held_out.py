"""Advice for every row of a trial, from models that were fitted to other patients."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from survpath.cohort import Cohort
from survpath.parallel import run_jobs
from survpath.stats.resampling import subsample
from survpath.treatment.explain import Explanation, explain_findings
from survpath.treatment.model import Advice, fit_trial
from survpath.treatment.trial import Trial

FOLDS = 4  # each holds out a quarter
_EXPLAINED = 200
Weights = dict[str, tuple[float, float]]  # of each blended learner: for prognosis, and for the effect


class HeldOutAdvice(NamedTuple):
    advice: dict[str, Advice]  # by learner
    explanations: list[Explanation]  # of some rows, by the first learner
    weights: Weights  # the first learner's, as means over the folds


class _Fold(NamedTuple):
    advice: Advice
    explanation: Explanation | None
    weights: Weights


def held_out_advice(cohort: Cohort, trial: Trial, learners: Sequence[str], seed: int) -> HeldOutAdvice:
    folds = trial.rows.folds(seed + 1, FOLDS)
    jobs = [(learner, learner == learners[0], *split) for learner in learners for split in folds]
    results = run_jobs(partial(_fit_and_advise, cohort, trial, seed), jobs, label="Held-out fits")
    advice = {}
    for index, learner in enumerate(learners):
        parts = [result.advice for result in results[index * FOLDS : (index + 1) * FOLDS]]
        table = pl.concat(part.table for part in parts)[folds.places]
        advice[learner] = Advice(table, trial.months, folds.gather(part.curves for part in parts))
    blends = [result.weights for result in results[:FOLDS]]
    names = dict.fromkeys(name for blend in blends for name in blend)
    weights = {name: tuple(np.mean([blend.get(name, (0, 0)) for blend in blends], axis=0).tolist()) for name in names}
    return HeldOutAdvice(advice, [result.explanation for result in results if result.explanation], weights)


def _fit_and_advise(cohort: Cohort, trial: Trial, seed: int, job: tuple[str, bool, np.ndarray, np.ndarray]) -> _Fold:
    learner, explained, held_in, held_out = job
    model = fit_trial(cohort, trial.take(held_in), learner, seed)
    table = trial.table[held_out]
    some = table[subsample(table.height, _EXPLAINED // FOLDS, seed)]
    explanation = explain_findings(model, some, exact=len(model.findings) <= 4) if explained else None
    return _Fold(model.assess(table), explanation, model.ensemble.weights)
