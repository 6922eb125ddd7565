"""The Cox partial likelihood and its Newton solver: the one kernel behind every Cox model here."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from survpath.stats.normal import Z95, chi_square_p
from survpath.stats.risk_sets import risk_sets, sum_from_each

Ties = Literal["efron", "breslow"]
_SETTLED = 1e-7  # the gain in twice the log likelihood that another Newton step still promises
_MAX_STEPS = 100
_LONGEST_STEP = 4.0  # in log hazard, over the range of a column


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

    def __init__(
        self, time: np.ndarray, event: np.ndarray, ties: Ties = "efron", pattern: np.ndarray | None = None
    ) -> None:
        sets = risk_sets(time)
        event = np.asarray(event, dtype=bool)
        deaths = sets.total(event).astype(int)
        self.death_times, deaths, starts = sets.times[deaths > 0], deaths[deaths > 0], sets.starts[deaths > 0]
        self._deaths, self._first_deaths = deaths, deaths.cumsum() - deaths
        # Efron's method lets the k-th of d tied deaths see a risk set that has lost k/d of each of them.
        rank = np.arange(deaths.sum()) - self._first_deaths.repeat(deaths)
        self._lost = rank / deaths.repeat(deaths) * (ties == "efron")

        times, patterns = len(deaths), len(event) if pattern is None else int(pattern.max()) + 1
        rows = sets.order[starts[0] :] if times else sets.order[:0]  # those censored before any death add nothing
        last_time = np.arange(times).repeat(np.diff(starts, append=len(event)))
        column, dead = rows if pattern is None else pattern[rows], event[rows]
        self.deaths_by_pattern = np.bincount(column[dead], minlength=patterns)
        # Two blocks of rows: who is last at risk at each death time, and who dies at it.
        cells = np.concatenate([last_time, times + last_time[dead]]), np.concatenate([column, column[dead]])
        self._dense = times * patterns <= 30_000 + 4 * len(rows)
        self._counts: Any
        if self._dense:
            counts = np.bincount(cells[1] * (2 * times) + cells[0], minlength=2 * times * patterns)
            self._counts = counts.reshape(patterns, 2 * times).astype(float)
            self._counts[:, :times] = sum_from_each(self._counts[:, :times])
        else:
            from scipy.sparse import csc_array

            self._counts = csc_array((np.ones(len(cells[0])), cells[::-1]), shape=(patterns, 2 * times))

    def of_log_hazards(self, log_hazards: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood and its gradient (the martingale residuals), for learners that are not linear."""
        log_likelihood, _, _, expected = self._terms(np.asarray(log_hazards, dtype=float)[None])
        return float(log_likelihood[0]), self.deaths_by_pattern - expected[0]

    def baseline(self, log_hazards: np.ndarray) -> np.ndarray:
        """The cumulative hazard at `death_times` of someone whose log hazard is zero."""
        _, _, inverse, _ = self._terms(log_hazards[None])
        return self._by_time(inverse)[0].cumsum() * np.exp(-log_hazards.max())

    def derivatives(self, x: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log likelihood, score and information for each row of `beta`; `x` is (patterns, columns)."""
        log_likelihood, hazard, inverse, expected = self._terms(beta @ x.T)
        alive, dying = self._sums(hazard[:, None, :] * x.T)
        square = inverse * inverse
        c0, c1, c2 = (self._by_time(part)[:, None] for part in (square, square * self._lost, square * self._lost**2))
        information = (expected[:, None, :] * x.T) @ x
        information -= (c0 * alive - c1 * dying) @ alive.mT + (c2 * dying - c1 * alive) @ dying.mT
        return log_likelihood, (self.deaths_by_pattern - expected) @ x, information

    def maximise(
        self, x: np.ndarray, start: np.ndarray, free: np.ndarray | None = None, ridge: float | np.ndarray = 0.0
    ) -> Solution:
        """Fit one model per row of `start`, each on the columns that its row of `free` marks.

        The penalty is ridge / 2 times the sum of squared coefficients; it may differ by column and by model.
        """
        free = np.ones(start.shape, dtype=bool) if free is None else free
        penalty, identity = np.broadcast_to(ridge, start.shape), np.eye(x.shape[1])
        span = x.max(axis=0) - x.min(axis=0)
        beta, step = np.where(free, start, 0.0), np.zeros(start.shape)
        best, information = np.full(len(beta), -np.inf), np.zeros((len(beta), *identity.shape))
        active = np.arange(len(beta))
        for _ in range(_MAX_STEPS):
            trial = beta[active] + step[active]
            value, score, curvature = self.derivatives(x, trial)
            value -= (penalty[active] * trial**2).sum(axis=1) / 2
            better = value >= best[active] - 1e-9
            overshot, moved = active[~better], active[better]
            step[overshot] /= 2
            mask = free[moved]
            beta[moved] = trial[better]
            information[moved] = curvature[better] + penalty[moved][:, None] * identity
            score = (score[better] - penalty[moved] * beta[moved]) * mask
            system = information[moved] * (mask[:, None] & mask[:, :, None]) + (~mask + 1e-11)[:, None] * identity
            newton = np.linalg.solve(system, score[..., None])[..., 0]
            promise = np.abs((score * newton).sum(axis=1))
            best[moved] = value[better]
            reach = (np.abs(newton) * span).max(axis=1, keepdims=True, initial=0)
            step[moved] = newton / np.maximum(reach / _LONGEST_STEP, 1)
            active = np.concatenate([overshot, moved[promise > _SETTLED]])
            if not len(active):
                break
        return Solution(beta + step, best, information, np.abs(step) * span > 0.1)

    def _terms(self, log_hazards: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Log likelihood, relative hazards, one over each death's risk sum, and each pattern's expected deaths."""
        log_hazards = np.maximum(log_hazards - log_hazards.max(axis=1, keepdims=True), -300)
        hazard = np.exp(log_hazards)
        alive, dying = self._sums(hazard)
        inverse = 1 / (alive.repeat(self._deaths, axis=1) - self._lost * dying.repeat(self._deaths, axis=1))
        increments = self._by_time(inverse)
        shares = [increments if self._dense else increments.cumsum(axis=1), -self._by_time(inverse * self._lost)]
        expected = hazard * (self._counts @ np.concatenate(shares, axis=1).T).T
        return log_hazards @ self.deaths_by_pattern + np.log(inverse).sum(axis=1), hazard, inverse, expected

    def _sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Along the last axis, turn values by pattern into sums over those at risk, and those dying, at each time."""
        times = len(self._deaths)
        sums = (values.reshape(-1, values.shape[-1]) @ self._counts).reshape(*values.shape[:-1], 2 * times)
        return sums[..., :times] if self._dense else sum_from_each(sums[..., :times]), sums[..., times:]

    def _by_time(self, by_death: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_death, self._first_deaths, axis=1) if len(self._deaths) else by_death


def independent_columns(information: np.ndarray) -> np.ndarray:
    """Which columns to keep: not one that is constant in the risk sets, or follows from those before it."""
    remaining, keep = information.copy(), np.zeros(len(information), dtype=bool)
    for column in range(len(keep)):
        pivot = remaining[column, column]
        keep[column] = pivot > 1e-9 * information[column, column] + 1e-10
        if keep[column]:
            remaining -= remaining[:, column, None] * (remaining[column] / pivot)
    return keep


@dataclass(frozen=True, eq=False)
class CoxFit:
    coefficients: np.ndarray  # zero for a column set aside
    covariance: np.ndarray  # the inverse of the (penalised) information
    log_likelihood: float
    null_log_likelihood: float
    set_aside: np.ndarray  # constant or duplicate columns
    unbounded: np.ndarray  # columns that separate the outcome: the coefficient is a stand-in for infinity

    @property
    def standard_errors(self) -> np.ndarray:
        return np.sqrt(np.abs(self.covariance.diagonal()))


def fit_cox(
    time: np.ndarray,
    event: np.ndarray,
    x: np.ndarray,
    *,
    ties: Ties = "efron",
    ridge: float | np.ndarray = 0.0,
    pattern: np.ndarray | None = None,
) -> CoxFit:
    """One Cox model. `x` is (rows, columns), or (patterns, columns) with `pattern`, and has no missing values."""
    x = np.asarray(x, dtype=float).reshape(len(x), -1)
    scale = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1.0)
    x, ridge = (x - x.mean(axis=0)) / scale, ridge / scale**2
    likelihood, zero = CoxLikelihood(time, event, ties, pattern), np.zeros((1, x.shape[1]))
    null, _, information = likelihood.derivatives(x, zero)
    keep = independent_columns(information[0] + np.diag(ridge))
    found = likelihood.maximise(x, zero, keep[None], ridge)
    covariance = np.zeros((len(keep), len(keep)))
    kept = np.ix_(keep, keep)
    covariance[kept] = np.linalg.inv(found.information[0][kept] + 1e-11 * np.eye(keep.sum()))
    return CoxFit(
        coefficients=found.coefficients[0] / scale,
        covariance=covariance / np.outer(scale, scale),
        log_likelihood=float(found.log_likelihood[0]),
        null_log_likelihood=float(null[0]),
        set_aside=~keep,
        unbounded=found.unbounded[0],
    )


def breslow(time: np.ndarray, event: np.ndarray, log_hazards: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Breslow's baseline cumulative hazard at the given times: survival is exp(-baseline * exp(log hazard))."""
    likelihood = CoxLikelihood(time, event, "breslow")
    cumulative = np.concatenate([[0.0], likelihood.baseline(np.asarray(log_hazards, dtype=float))])
    return cumulative[likelihood.death_times.searchsorted(at, side="right")]


def two_group_hazard_ratio(
    time: np.ndarray, event: np.ndarray, group: np.ndarray, ties: Ties = "efron"
) -> tuple[float | None, float | None, float | None, float]:
    """The hazard ratio of True against False, its 95% limits and its likelihood-ratio p-value.

    Under separation the ratio and one limit are None, and the other limit comes from the profile likelihood.
    """
    if group.all() or not group.any():
        return None, None, None, 1.0
    x, pattern = np.array([[0.0], [1.0]]), group.astype(np.intp)
    fit = fit_cox(time, event, x, ties=ties, pattern=pattern)
    beta, p = fit.coefficients[0], chi_square_p(2 * (fit.log_likelihood - fit.null_log_likelihood))
    if fit.set_aside[0]:
        return None, None, None, 1.0
    if not fit.unbounded[0]:
        ratio, lower, upper = np.exp(beta + np.array([0, -Z95, Z95]) * fit.standard_errors[0]).tolist()
        return ratio, lower, upper, p
    likelihood, inside, outside = CoxLikelihood(time, event, ties, pattern), beta, -beta
    for _ in range(30):
        middle = (inside + outside) / 2
        drop = fit.log_likelihood - likelihood.of_log_hazards(x[:, 0] * middle)[0]
        inside, outside = (middle, outside) if 2 * drop < Z95**2 else (inside, middle)
    limit = float(np.exp(inside))
    return (None, limit, None, p) if beta > 0 else (None, None, limit, p)
