"""What every learner of individual treatment effects shares: its data, its loss and how it is tuned.

A learner maps findings to two log hazards, untreated and treated. Each arm has its own baseline hazard, so the two
carry arbitrary offsets: only the curves made from them can be compared.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from survpath.parallel import one_thread
from survpath.stats.cox import CoxLikelihood, baseline_hazard
from survpath.stats.outcome import Outcome
from survpath.stats.resampling import INNER_FOLDS, Folds, subsample

Fitted = TypeVar("Fitted")
_MOST_ROWS_PER_ARM = 25_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(Outcome):
    """Rows to learn from. Indexing gives their outcome alone; `take` gives a sample."""

    x: np.ndarray  # standardised and complete
    treated: np.ndarray
    patient: np.ndarray

    @property
    def treated_patients(self) -> int:
        return self[self.treated].patients

    def take(self, rows: np.ndarray) -> Self:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})

    def folds(self, seed: int, count: int = INNER_FOLDS) -> Folds:
        """The treated and the deaths are shared out evenly."""
        return Folds.deal(self.patient, count, seed, self.treated, self.event)

    def thinned(self, seed: int) -> np.ndarray:
        """The rows that models are fitted to: all, or from a very large arm a random part."""
        return np.sort(np.concatenate([rows[subsample(len(rows), _MOST_ROWS_PER_ARM, seed)] for rows in self.arms]))

    @cached_property
    def arms(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the untreated, and of the treated."""
        return np.flatnonzero(~self.treated), np.flatnonzero(self.treated)

    @cached_property
    def likelihoods(self) -> list[CoxLikelihood | None]:
        """One for each arm, unless it has no events."""
        return [CoxLikelihood(self[arm]) if self.event[arm].any() else None for arm in self.arms]

    def own(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, 2, ...), what belongs to the arm that each row was in."""
        return scores[np.arange(len(self)), self.treated.astype(np.intp)]

    def loss(self, log_hazards: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the partial log likelihood, with risk sets inside each arm, and its gradient."""
        total, gradient = 0.0, np.zeros(len(self))
        for rows, likelihood in zip(self.arms, self.likelihoods, strict=True):
            if likelihood:
                value, residuals = likelihood.of_log_hazards(log_hazards[rows])
                total, gradient[rows] = total - value, -residuals
        return total, gradient

    def baselines(self, log_hazards: np.ndarray, months: np.ndarray) -> np.ndarray:
        """(2, months): each arm's cumulative hazard."""
        return np.array([baseline_hazard(self[arm], log_hazards[arm], months) for arm in self.arms])


def tune(paths: Sequence[Iterator[Fitted]], loss: Callable[[int, Fitted], float], patience: int) -> list[Fitted]:
    """Advance each fold's path of ever more complex models in step; keep the step with the least held-out loss."""
    best: list[Fitted] = []
    best_step, lowest = 0, np.inf
    for step, models in enumerate(zip(*paths, strict=True)):
        total = sum(loss(fold, model) for fold, model in enumerate(models))
        if total < lowest or not best:
            best, best_step, lowest = list(models), step, total
        elif step - best_step >= patience:
            break
    return best


@contextmanager
def fitting() -> Iterator[None]:
    """One BLAS thread while learners are fitted."""
    import scipy.optimize  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be limited)

    with one_thread():
        yield


def survival_curves(scores: np.ndarray, baselines: np.ndarray) -> np.ndarray:
    """(rows, 2, months)."""
    return np.exp(-np.exp(np.minimum(scores, 30))[:, :, None] * baselines)


def restricted_mean(curves: np.ndarray, months: np.ndarray) -> np.ndarray:
    return np.trapezoid(curves, months, axis=-1)


def gain(curves: np.ndarray, months: np.ndarray) -> np.ndarray:
    """The months of restricted mean survival that treatment adds."""
    return restricted_mean(curves[:, 1] - curves[:, 0], months)
