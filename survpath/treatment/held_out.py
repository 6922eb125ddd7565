"""Advice for every row of a trial, from models that were fitted to other patients."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.parallel import run_jobs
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
    fold = trial.rows.folds(FOLDS, seed + 1)
    jobs = [(learner, k, learner == learners[0]) for learner in learners for k in range(FOLDS)]
    results = run_jobs(partial(_fit_and_advise, cohort, trial, fold, seed), jobs, label="Held-out fits")
    order = np.argsort(np.argsort(fold, kind="stable"))
    advice = {}
    for index, learner in enumerate(learners):
        parts = [result.advice for result in results[index * FOLDS : (index + 1) * FOLDS]]
        table, curves = pl.concat([part.table for part in parts]), np.concatenate([part.curves for part in parts])
        advice[learner] = Advice(table[order], trial.months, curves[order])
    blends = [result.weights for result in results[:FOLDS]]
    names = dict.fromkeys(name for blend in blends for name in blend)
    weights = {name: tuple(np.mean([blend.get(name, (0, 0)) for blend in blends], axis=0).tolist()) for name in names}
    return HeldOutAdvice(advice, [result.explanation for result in results if result.explanation], weights)


def _fit_and_advise(cohort: Cohort, trial: Trial, fold: np.ndarray, seed: int, job: tuple[str, int, bool]) -> _Fold:
    learner, k, explained = job
    model, table = fit_trial(cohort, trial.take(fold != k), learner, seed), trial.table.filter(fold == k)
    some = table[np.random.default_rng(seed).permutation(table.height)[: _EXPLAINED // FOLDS]]
    explanation = explain_findings(model, some, exact=len(model.findings) <= 4) if explained else None
    return _Fold(model.assess(table), explanation, model.ensemble.weights)
