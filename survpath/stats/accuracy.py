"""Accuracy at a horizon under censoring: Uno's C, AUC, Brier score and calibration.

Censoring is estimated on the rows being scored, and taken as independent of risk. Errors treat the weights as
known. A horizon that follow-up does not reach gives NaN, never an exception.

A competing event is a known outcome, not censoring: that patient never has the event. `survival` is then the chance
of not having had the event, which is one less its cumulative incidence.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from survpath.stats.concordance import Concordance, Estimate, concordance
from survpath.stats.curves import kaplan_meier, uncensored_share
from survpath.stats.outcome import Outcome


def censoring_weights(outcome: Outcome, horizon: float) -> np.ndarray:
    """Inverse-probability weights for the state at the horizon: 0 for a row censored before it, and averaging 1.

    All are NaN if follow-up does not reach the horizon.
    """
    if math.isnan(end := outcome.read_at(horizon)):
        return np.full(len(outcome), np.nan)
    known = outcome.ended | (outcome.time >= end)
    weights = np.zeros(len(outcome))
    weights[known] = 1 / uncensored_share(outcome, np.minimum(outcome.time[known], end))
    return weights


def uno(outcome: Outcome, risk: np.ndarray, horizon: float, *, strata: np.ndarray | None = None) -> Concordance:
    """Uno's C over deaths up to the horizon, which unlike Harrell's does not depend on the pattern of censoring."""
    if not outcome.reaches(horizon):
        return Concordance.missing(len(outcome))
    weights = censoring_weights(outcome, horizon)
    return concordance(outcome.until(horizon), risk, strata=strata, death_weights=weights**2)


def auc(outcome: Outcome, risk: np.ndarray, horizon: float, *, strata: np.ndarray | None = None) -> Estimate:
    """Cumulative/dynamic AUC: the chance that someone with the event by the horizon outranks someone without."""
    weights = censoring_weights(outcome, horizon)
    known = weights > 0
    at_horizon = outcome.until(horizon)[known]
    found = concordance(  # between two times: the event by then comes first
        replace(at_horizon, time=~at_horizon.event, competing=None),
        risk[known],
        strata=None if strata is None else strata[known],
        death_weights=weights[known],
        other_weights=weights[known],
    )
    influence = np.zeros(len(outcome))
    influence[known] = found.influence
    return Estimate(found.value, influence)


def brier(outcome: Outcome, survival: np.ndarray, horizon: float) -> Estimate:
    """Graf's Brier score of predicted survival to the horizon. Lower is better."""
    if not outcome.reaches(horizon):
        return Estimate.missing(len(outcome))
    alive = ~outcome.until(horizon).event
    loss = censoring_weights(outcome, horizon) * (alive - survival) ** 2
    return Estimate(float(loss.mean()), (loss - loss.mean()) / len(loss))


def integrated_brier(outcome: Outcome, survival: np.ndarray, horizons: np.ndarray) -> Estimate:
    """The Brier score averaged over the span of `horizons` by the trapezoid rule; `survival` is (rows, horizons)."""
    gaps = np.diff(horizons)
    shares = (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum()) if len(gaps) else np.ones(1)
    value, influence = 0.0, np.zeros(len(outcome))
    for column, (horizon, share) in enumerate(zip(horizons, shares, strict=True)):
        score = brier(outcome, survival[:, column], horizon)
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

    def as_incidence(self) -> "Calibration":
        figures = self.predicted, self.observed, self.upper, self.lower
        return Calibration(self.rows[::-1], *(1 - each[::-1] for each in figures))

    def groups(self) -> list[dict[str, float]]:
        columns = {name: values.tolist() for name, values in vars(self).items()}
        return [dict(zip(columns, group, strict=True)) for group in zip(*columns.values(), strict=True)]

    @property
    def error(self) -> float:
        """The mean absolute gap over the rows of the estimable groups."""
        known = ~np.isnan(self.observed)
        gaps = np.abs(self.predicted - self.observed)
        return float(np.average(gaps[known], weights=self.rows[known])) if known.any() else math.nan


def calibration(
    outcome: Outcome, survival: np.ndarray, horizon: float, *, groups: int = 10, limits: bool = True
) -> Calibration:
    """What was observed in up to `groups` near-equal groups of predicted survival; NaN predictions are left out.

    Equal predictions stay in one group. Without `limits`, which take most of the time, those are NaN.
    """
    rows = np.flatnonzero(~np.isnan(survival))
    _, level, counts = np.unique(survival[rows], return_inverse=True, return_counts=True)
    group = ((np.cumsum(counts) - counts / 2) * groups // max(len(rows), 1))[level]
    table = [
        (len(part), survival[part].mean(), *_observed(outcome[part], horizon, limits))
        for part in (rows[group == number] for number in np.unique(group))
    ]
    sizes, *columns = np.array(table, dtype=float).reshape(-1, 5).T
    return Calibration(sizes.astype(int), *columns)


def _observed(outcome: Outcome, horizon: float, limits: bool) -> tuple[float, float, float]:
    curve, competes = kaplan_meier(outcome), outcome.competing is not None
    survival = float(curve.at(horizon, 1 - curve.incidence[0] if competes else None))
    if not (limits and 0 < survival < 1):
        return survival, math.nan, math.nan
    lower, upper = curve.at(horizon, 1 - np.array(curve.incidence_band[::-1]) if competes else np.array(curve.band))
    return survival, lower, upper
