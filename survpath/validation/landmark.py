"""The reference that any new model should match: one Cox model per slice, on the study's features at each visit."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from survpath.cohort import Cohort
from survpath.model.encoding import encode, learn_findings
from survpath.stats.cox import CoxLikelihood, baseline_hazard
from survpath.stats.outcome import Outcome
from survpath.validation.predictors import Learned, no_answer, scored_visits
from survpath.validation.scored import Prediction

COX = "cox"
_RIDGE = 5.0  # on standardised columns: a normal prior with a hazard ratio of 1.56 per SD as its spread


def encoder_of(cohort: Cohort, rows: np.ndarray) -> Callable[[pl.DataFrame], np.ndarray]:
    """From visits to the study's features as standardised numbers: each "auto" column, and each listed rule."""
    names = dict.fromkeys(
        name
        for feature, rules in cohort.study.features.items()
        for name in (cohort.feature_columns[feature] if rules == "auto" else [f"_rule:{rule}" for rule in rules])
    )
    return partial(encode, learn_findings(cohort.visits[rows][list(names)], cohort.patient[rows]))


class CoxPredictor(NamedTuple):
    """A ridge Cox model, with the training rows that its baseline hazard is read from."""

    coefficients: np.ndarray
    outcome: Outcome
    log_hazards: np.ndarray

    @classmethod
    def learn(cls, outcome: Outcome, x: np.ndarray, ridge: float = _RIDGE) -> Self:
        beta = np.zeros(x.shape[1])
        if outcome.event.any():
            visits_each = len(outcome) / outcome.effective_patients  # more visits are not more evidence
            beta = CoxLikelihood(outcome).solve(x, ridge * visits_each)
        return cls(beta, outcome, x @ beta)

    def predict(self, x: np.ndarray, months: np.ndarray) -> Prediction:
        risk = (x * self.coefficients).sum(axis=1)  # unlike BLAS, this gives equal rows exactly equal risks
        baseline = baseline_hazard(self.outcome, self.log_hazards, months)
        baseline[[not self.outcome.reaches(month) for month in months]] = np.nan
        return Prediction(risk, np.exp(-np.outer(np.exp(risk), baseline)))


def learn_landmark_cox(cohort: Cohort) -> Learned:
    encoder = encoder_of(cohort, scored_visits(cohort))
    by_slice = {
        slice_: CoxPredictor.learn(cohort.outcome(rows), encoder(cohort.visits[rows]))
        for slice_ in range(1, cohort.study.slices.count + 1)
        if len(rows := cohort.visits_in(slice_))
    }
    return Learned({COX: partial(_predict, encoder, by_slice)})


def _predict(
    encoder: Callable, by_slice: dict[int, CoxPredictor], cohort: Cohort, rows: np.ndarray, months: np.ndarray
) -> Prediction:
    found, x = no_answer(len(rows), len(months)), encoder(cohort.visits[rows])
    for slice_, model in by_slice.items():
        here = cohort.slice[rows] == slice_
        found.risk[here], found.survival[here] = model.predict(x[here], months)
    return found
