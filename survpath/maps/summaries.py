"""From a node's patients to the prognosis that is saved with the map."""

import math
from collections.abc import Sequence

import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.maps.map import Median, Prognosis
from survpath.stats.curves import Curve, cumulative_incidence

_MOST_GRID_POINTS = 360


def month_grid(cohort: Cohort) -> np.ndarray:
    """The times at which curves are kept: monthly, finer for short slices, and coarser past thirty years."""
    longest = float(cohort.months_left.max())
    step = 1 / math.ceil(3 / cohort.study.slices.months)
    step *= max(1, math.ceil(longest / step / _MOST_GRID_POINTS))
    return np.arange(math.ceil(longest / step) + 1) * step


def shared_horizon(curves: Sequence[Curve], times: np.ndarray) -> float:
    """As far as every curve is known, but within the median and the 95th centile of the slice's ordered `times`."""
    known = min(curve.defined_until for curve in curves)
    if not len(times):
        return min(curve.follow_up for curve in curves)
    return float(min(max(known, times[len(times) // 2]), times[int(0.95 * (len(times) - 1))]))


def summarise(curve: Curve, grid: np.ndarray, horizons: np.ndarray, cohort: Cohort, rows: np.ndarray) -> Prognosis:
    died_out = curve.survival[-1] == 0
    months = grid[: grid.searchsorted(curve.follow_up, side="left" if died_out else "right") + died_out]
    survival, lower, upper = curve.at(months, np.array([curve.survival, *curve.band])).round(5)
    median, at_one_year = curve.median(), float(curve.at(12.0))
    at_risk = round(curve.at_risk[-1] if median is None else float(curve.number_at_risk(median)))
    incidence = competing = None
    if cohort.study.data.competing_values:
        outcome = cohort.months_left[rows], cohort.event[rows], cohort.competing[rows]
        incidence, competing = np.round(cumulative_incidence(*outcome, months), 5)
    return Prognosis(
        months=months,
        survival=survival,
        lower=lower,
        upper=upper,
        survival_12m=None if math.isnan(at_one_year) else at_one_year,
        median=Median(median, *curve.median_interval(), at_risk, curve.follow_up),
        restricted_means=curve.restricted_mean(horizons).tolist(),
        incidence=incidence,
        competing_incidence=competing,
    )
