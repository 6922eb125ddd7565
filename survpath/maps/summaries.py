"""From a node's patients to the prognosis that is saved with the map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from survpath.cohort import Cohort
from survpath.maps.map import Median, Prognosis
from survpath.stats.curves import Curve, cumulative_incidence, kaplan_meier
from survpath.stats.outcome import Outcome, reach

_MOST_GRID_POINTS = 360


class Estimate(NamedTuple):
    curve: Curve
    incidence: np.ndarray | None  # (2, the curve's times): of the event, and of competing events


def observed(outcome: Outcome) -> Estimate:
    """Kaplan-Meier and, if the study declares competing events, Aalen-Johansen."""
    curve = kaplan_meier(outcome)
    return Estimate(curve, None if outcome.competing is None else cumulative_incidence(outcome, curve.times))


def month_grid(cohort: Cohort) -> np.ndarray:
    """The times at which curves are kept: monthly, finer for short slices, and coarser past thirty years."""
    longest = float(cohort.months_left.max())
    step = 1 / math.ceil(3 / cohort.study.slices.months)
    step *= max(1, math.ceil(longest / step / _MOST_GRID_POINTS))
    return np.arange(math.ceil(longest / step) + 1) * step


def shared_horizon(curves: Sequence[Curve], times: np.ndarray) -> float:
    """As far as every curve is known, but within the median and the 95th centile of the slice's `times`."""
    known = min(curve.follow_up if curve.survival[-1] else np.inf for curve in curves)
    if not len(times):
        return min(curve.follow_up for curve in curves)
    return float(np.clip(known, np.quantile(times, 0.5, method="higher"), np.quantile(times, 0.95, method="higher")))


def summarise(estimate: Estimate, grid: np.ndarray, horizons: list[float]) -> Prognosis:
    curve = estimate.curve
    if curve.survival[-1] == 0:
        months = grid[: grid.searchsorted(curve.follow_up) + 1]
    else:
        months = grid[grid <= reach(curve.follow_up)]
    survival, lower, upper = curve.at(months, np.array([curve.survival, *curve.band])).round(5)
    if len(survival) > 1 and survival[1] == 1:  # no death yet is no certainty: use the exact binomial limit
        waiting = (survival == 1) & (months > 0)
        at_risk = curve.number_at_risk(np.minimum(months[waiting], curve.follow_up))
        lower[waiting] = (0.025 ** (1 / np.maximum(at_risk, 1))).round(5)
    median, at_one_year = curve.median(), float(curve.at(12.0))
    seen_until = float(curve.outcome.time.max())
    # A shrunk curve runs on after its own patients, but its median is claimed only as far as they were seen.
    if median and median > seen_until and kaplan_meier(curve.outcome).median() is None:
        median = None
    follow_up = min(curve.follow_up, seen_until) if median is None else curve.follow_up
    then_at_risk = int(curve.number_at_risk(follow_up if median is None else median))
    incidence, competing = (None, None) if estimate.incidence is None else curve.at(months, estimate.incidence).round(5)
    return Prognosis(
        months=months,
        survival=survival,
        lower=lower,
        upper=upper,
        survival_12m=None if math.isnan(at_one_year) else at_one_year,
        median=Median(median, *curve.median_interval(), then_at_risk, follow_up),
        restricted_means=curve.restricted_mean(horizons).tolist(),
        incidence=incidence,
        competing_incidence=competing,
    )
