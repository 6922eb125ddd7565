"""Accuracy at a horizon under censoring: Uno's C, AUC, Brier score and calibration.

Censoring is estimated on the rows being scored, and taken as independent of risk. Errors treat the weights as
known. A horizon that follow-up does not reach gives NaN, never an exception.
"""

import math
from dataclasses import dataclass

import numpy as np

from survpath.stats.concordance import Concordance, Estimate, concordance
from survpath.stats.normal import Z95


def uncensored_share(time: np.ndarray, event: np.ndarray, at: np.ndarray | float) -> np.ndarray:
    """The chance of not being censored before `at`, by reverse Kaplan-Meier. In a tie, deaths come first."""
    times, censored = np.unique(time[~event], return_counts=True)
    exposed = len(time) - np.searchsorted(np.sort(time), times, side="right") + censored
    return np.concatenate([[1.0], np.cumprod(1 - censored / exposed)])[np.searchsorted(times, at)]


def reaches(time: np.ndarray, event: np.ndarray, horizon: float) -> bool:
    """Whether survival to the horizon is estimable: someone was followed that far, or the last one died."""
    return len(time) > 0 and bool(time.max() >= horizon or event[time == time.max()].all())


def censoring_weights(time: np.ndarray, event: np.ndarray, horizon: float) -> np.ndarray:
    """Inverse-probability weights for the state at the horizon: 0 for a row censored before it, and averaging 1.

    All are NaN if follow-up does not reach the horizon.
    """
    if not reaches(time, event, horizon):
        return np.full(len(time), np.nan)
    known = event | (time >= horizon)
    weights = np.zeros(len(time))
    weights[known] = 1 / uncensored_share(time, event, np.minimum(time[known], horizon))
    return weights


def uno(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, horizon: float, *, strata: np.ndarray | None = None
) -> Concordance:
    """Uno's C over deaths up to the horizon, which unlike Harrell's does not depend on the pattern of censoring."""
    if not reaches(time, event, horizon):
        return Concordance.missing(len(time))
    weights = censoring_weights(time, event, horizon)
    return concordance(time, event & (time <= horizon), risk, strata=strata, death_weights=weights**2)


def auc(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, horizon: float, *, strata: np.ndarray | None = None
) -> Estimate:
    """Cumulative/dynamic AUC: the chance that someone dead by the horizon has a higher risk than someone alive."""
    weights = censoring_weights(time, event, horizon)
    known = weights > 0
    dead = (event & (time <= horizon))[known]
    # Survivors all have the same weight, so this is a concordance between two times.
    found = concordance(
        ~dead, dead, risk[known], strata=None if strata is None else strata[known], death_weights=weights[known]
    )
    influence = np.zeros(len(time))
    influence[known] = found.influence
    return Estimate(found.value, influence)


def brier(time: np.ndarray, event: np.ndarray, survival: np.ndarray, horizon: float) -> Estimate:
    """Graf's Brier score of predicted survival to the horizon. Lower is better."""
    if not reaches(time, event, horizon):
        return Estimate.missing(len(time))
    alive = ~(event & (time <= horizon))
    loss = censoring_weights(time, event, horizon) * (alive - survival) ** 2
    return Estimate(float(loss.mean()), (loss - loss.mean()) / len(loss))


def integrated_brier(time: np.ndarray, event: np.ndarray, survival: np.ndarray, horizons: np.ndarray) -> Estimate:
    """The Brier score averaged over the span of `horizons` by the trapezoid rule; `survival` is (rows, horizons)."""
    gaps = np.diff(horizons)
    shares = (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum()) if len(gaps) else np.ones(1)
    value, influence = 0.0, np.zeros(len(time))
    for column, (horizon, share) in enumerate(zip(horizons, shares, strict=True)):
        score = brier(time, event, survival[:, column], horizon)
        value, influence = value + share * score.value, influence + share * score.influence
    return Estimate(float(value), influence)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Predicted against observed survival, one entry per group, from the lowest predictions to the highest.

    `observed` and its 95% limits are NaN for a group whose follow-up does not reach the horizon.
    """

    rows: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def error(self) -> float:
        """The mean absolute gap over the rows of the estimable groups."""
        known = ~np.isnan(self.observed)
        gaps = np.abs(self.predicted - self.observed)
        return float(np.average(gaps[known], weights=self.rows[known])) if known.any() else math.nan


def calibration(
    time: np.ndarray,
    event: np.ndarray,
    survival: np.ndarray,
    horizon: float,
    *,
    groups: int = 10,
    patient: np.ndarray | None = None,
) -> Calibration:
    """Kaplan-Meier survival in up to `groups` near-equal groups of predicted survival; NaN predictions are left out.

    Equal predictions stay in one group. Give `patient` when patients have several rows, so that limits allow for it.
    """
    rows = np.flatnonzero(~np.isnan(survival))
    _, level, counts = np.unique(survival[rows], return_inverse=True, return_counts=True)
    group = ((np.cumsum(counts) - counts / 2) * groups // max(len(rows), 1))[level]
    patient = np.arange(len(time)) if patient is None else patient
    table = [
        (len(part), survival[part].mean(), *_observed(time[part], event[part], patient[part], horizon))
        for part in (rows[group == number] for number in np.unique(group))
    ]
    sizes, *columns = np.array(table, dtype=float).reshape(-1, 5).T
    return Calibration(sizes.astype(int), *columns)


def _observed(time: np.ndarray, event: np.ndarray, patient: np.ndarray, horizon: float) -> tuple[float, float, float]:
    """Kaplan-Meier survival at the horizon, with log-log limits from the influence of each patient."""
    if not reaches(time, event, horizon):
        return math.nan, math.nan, math.nan
    dead = event & (time <= horizon)
    times, deaths = np.unique(time[dead], return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    survival = float(np.prod(1 - deaths / at_risk))
    if not 0 < survival < 1:
        return survival, math.nan, math.nan
    passed = np.searchsorted(times, time, side="right")
    exposure = np.append(0, np.cumsum(deaths / (at_risk * (at_risk - deaths))))[passed]
    on_log = exposure - dead * np.append(0, 1 / (at_risk - deaths))[passed]
    spread = math.exp(Z95 * math.sqrt(np.square(np.bincount(patient, on_log)).sum()) / -math.log(survival))
    return survival, survival**spread, survival ** (1 / spread)
