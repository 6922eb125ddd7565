"""The Cox partial likelihood and its Newton solver: the one kernel behind every Cox model here."""

from typing import Literal, NamedTuple

import numpy as np

from survpath.stats.outcome import Outcome
from survpath.stats.risk_sums import RiskSums

Ties = Literal["efron", "breslow"]
_SETTLED_IN_SEPARATION = 1e-7
_MAX_STEPS = 100
_CELLS_AT_ONCE = 150_000  # models are batched only as far as the processor's cache allows
_RUNAWAY, _LONGEST_STEP = 0.1, 4.0  # in log hazard, over the range of a column


class Solution(NamedTuple):
    """Fitted models; the first axis of each array runs over them."""

    coefficients: np.ndarray
    log_likelihood: np.ndarray  # less the ridge penalty
    information: np.ndarray  # with the ridge penalty
    unbounded: np.ndarray  # the likelihood has settled but the coefficient still runs away: separation


class CoxLikelihood:
    """The partial likelihood of one set of follow-up times, for several models at once.

    Rows that always share their covariates can be given one `pattern` number; covariates and log hazards then have
    one entry per pattern, not per row.
    """

    def __init__(self, outcome: Outcome, ties: Ties = "efron", pattern: np.ndarray | None = None) -> None:
        self.sums = RiskSums(outcome, ties == "efron", pattern)
        self.death_times = self.sums.death_times
        self.deaths_by_pattern = self.sums.deaths_by_pattern

    def of_log_hazards(self, log_hazards: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood and its gradient (the martingale residuals), for learners that are not linear."""
        log_likelihood, _, _, expected = self._terms(np.asarray(log_hazards, dtype=float)[None])
        return float(log_likelihood[0]), self.deaths_by_pattern - expected[0]

    def baseline(self, log_hazards: np.ndarray) -> np.ndarray:
        """The cumulative hazard at `death_times` of someone whose log hazard is zero."""
        _, _, inverse, _ = self._terms(log_hazards[None])
        return self.sums.by_time(inverse * self.sums.death_weights)[0].cumsum() * np.exp(-log_hazards.max())

    def score_residuals(self, x: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """(patterns, columns): each one's part in the score, from which robust errors follow."""
        _, hazard, inverse, expected = self._terms((x @ beta)[None])
        means = self.sums.per_death(hazard * x.T) * inverse
        expected_means = hazard * self.sums.per_pattern(means * inverse * self.sums.death_weights)
        return ((self.deaths_by_pattern - expected) * x.T - self.sums.at_own_deaths(means) + expected_means).T

    def derivatives(self, x: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log likelihood, score and information for each row of `beta`; `x` is (patterns, columns)."""
        if (
            len(beta) > 1
            and len(beta) * (x.size + self.sums.deaths + x.shape[1] * len(self.death_times)) > _CELLS_AT_ONCE
        ):
            halves = (self.derivatives(x, half) for half in np.array_split(beta, 2))
            log_likelihood, score, information = map(np.concatenate, zip(*halves, strict=True))
            return log_likelihood, score, information
        log_likelihood, hazard, inverse, expected = self._terms(beta @ x.T)
        squared_means = self.sums.products(hazard[:, None] * x.T, inverse * np.sqrt(self.sums.death_weights))
        information = (expected[:, None] * x.T) @ x - squared_means
        return log_likelihood, (self.deaths_by_pattern - expected) @ x, information

    def maximise(
        self,
        x: np.ndarray,
        start: np.ndarray,
        free: np.ndarray | None = None,
        ridge: float | np.ndarray | None = None,
        settled: float = 1e-11,
    ) -> Solution:
        """Fit one model per row of `start`, each on the columns that its row of `free` marks.

        The penalty is ridge / 2 times the sum of squared coefficients; it may differ by column and by model. It stops
        when a short Newton step promises less than `settled` in twice the log likelihood, and credits that step.
        """
        free = np.ones(start.shape, dtype=bool) if free is None else free
        identity, span = np.eye(x.shape[1]), x.max(axis=0) - x.min(axis=0)
        both_free, pinned = free[:, None] & free[:, :, None], (~free + 1e-11)[:, None] * identity
        beta, step, best = start * free, np.zeros(start.shape), np.full(len(start), -np.inf)
        for _ in range(_MAX_STEPS):
            trial = beta + step
            value, score, information = self.derivatives(x, trial)
            if ridge is not None:
                value -= (ridge * trial**2).sum(axis=1) / 2
                score -= ridge * trial
                information += np.broadcast_to(ridge, trial.shape)[:, None] * identity
            if (overshot := value < best - 1e-7 - 1e-12 * np.abs(value)).any():
                step[overshot] /= 2
                continue
            beta, best = trial, value
            step = np.linalg.solve(information * both_free + pinned, (score * free)[..., None])[..., 0]
            promise, reach = np.abs((score * step).sum(axis=1)), (np.abs(step) * span).max(axis=1, initial=0)
            step /= np.maximum(reach / _LONGEST_STEP, 1)[:, None]
            if (promise < np.where(reach < _RUNAWAY, settled, max(settled**2, _SETTLED_IN_SEPARATION))).all():
                best = best + promise / 2
                break
        return Solution(beta + step, best, information, np.abs(step) * span >= _RUNAWAY)

    def solve(self, x: np.ndarray, ridge: float, start: np.ndarray | None = None) -> np.ndarray:
        """The coefficients of one ridge model."""
        start = np.zeros(x.shape[1]) if start is None else start
        return self.maximise(x, start[None], ridge=ridge).coefficients[0] if x.size else start

    def _terms(self, log_hazards: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Log likelihood, relative hazards, one over each death's risk sum, and each pattern's expected deaths."""
        log_hazards = np.maximum(log_hazards - log_hazards.max(axis=1, keepdims=True), -300)
        hazard = np.exp(log_hazards)
        inverse = 1 / self.sums.per_death(hazard)
        expected = hazard * self.sums.per_pattern(inverse * self.sums.death_weights)
        log_likelihood = log_hazards @ self.deaths_by_pattern + np.log(inverse) @ self.sums.death_weights
        return log_likelihood, hazard, inverse, expected


def independent_columns(information: np.ndarray) -> np.ndarray:
    """Which columns to keep: not one that is constant in the risk sets, or follows from those before it."""
    remaining, keep = information.copy(), np.zeros(len(information), dtype=bool)
    for column in range(len(keep)):
        pivot = remaining[column, column]
        keep[column] = pivot > 1e-9 * information[column, column] + 1e-10
        if keep[column]:
            remaining -= remaining[:, column, None] * (remaining[column] / pivot)
    return keep


def baseline_hazard(outcome: Outcome, log_hazards: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The cumulative hazard at the given times, with Efron's ties: survival is exp(-baseline * exp(log hazard))."""
    likelihood = CoxLikelihood(outcome)
    cumulative = np.concatenate([[0.0], likelihood.baseline(np.asarray(log_hazards, dtype=float))])
    return cumulative[likelihood.death_times.searchsorted(at, side="right")]
