"""Columns that give the outcome away. A fit is refused on this, so each test allows for a strong true predictor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from survpath.cohort.cells.words import name_key
from survpath.cohort.cohort import Cohort
from survpath.cohort.series import nulls, taken
from survpath.cohort.study.names import Names
from survpath.durations import DAYS_PER_MONTH, DAYS_PER_UNIT
from survpath.errors import StudyError
from survpath.stats.association import centred_ranks

MIN_PATIENTS = 20
MOST_PATIENTS = 50_000  # a sample of this size settles every test
# Each pair is the figure that counts as a give-away, and that of a predictor so strong that few real ones reach it.
SEPARATION = (0.95, 0.85)  # the area under the ROC curve of a baseline value
LAST_SEPARATION = (0.98, 0.93)  # a last value is recorded close to the death, and may well foretell it
CORRELATION = (0.9, 0.75)
SPARED = (6, 10)  # the events that a group without any should have had, even at a hazard so many times lower
EQUALS_FOLLOW_UP = "it often equals the patient's follow-up, as the time of a later event does"
WITHIN_FOLLOW_UP = "it stays within the patient's follow-up, as the time of a later event does"
_ERRORS = 3.5  # standard errors by which the strong predictor must be exceeded
_UNLIKELY = 14  # so many expected and none seen has a probability of one in a million


@dataclass(frozen=True, eq=False)
class Fates:
    """One entry a patient. Times are since time zero."""

    event: np.ndarray
    end: np.ndarray
    start: np.ndarray | float = 0.0  # the first visit
    units: tuple[float, ...] = (1.0,)  # the lengths that one unit of a column might have, on this clock

    @cached_property
    def expected_events(self) -> np.ndarray:
        """For each patient, the cohort's cumulative hazard at the end of their follow-up."""
        order = np.argsort(self.end, kind="stable")
        hazard = np.empty(len(order))
        hazard[order] = np.cumsum(self.event[order] / np.arange(len(order), 0, -1))
        return hazard


def giveaways(cohort: Cohort) -> dict[str, str]:
    """Each column that a feature reads and that seems to be part of the outcome, with the reason."""
    if len(cohort) < MIN_PATIENTS:
        return {}
    names = Names(cohort.study)
    known = {name_key(names.header(name)) for name in cohort.study.data.known_in_time}
    known |= names.header_keys(name for name in names.derived if name_key(name) in known)
    chosen = np.sort(np.random.default_rng(0).choice(len(cohort), min(len(cohort), MOST_PATIENTS), replace=False))
    first, last = cohort.first_visit[chosen], cohort.last_visit[chosen]
    last = last - ((cohort.months_left[last] <= 0) & (last > first))  # a row that records the outcome predicts nothing
    start = cohort.day[first]
    end = start + cohort.months_left[first] * DAYS_PER_MONTH
    units = {DAYS_PER_UNIT[unit] for unit in (cohort.study.data.unit, "days", "months", "years")}
    fates = Fates(cohort.event[first], end, start, tuple(sorted(units)))
    reasons = {
        name: suspicion(taken(cohort.visits[name], first), taken(cohort.visits[name], last), fates)
        for name in dict.fromkeys([*cohort.feature_inputs, *names.feature_sources])
        if not names.header_keys([name]) <= known
    }
    return {name: reason for name, reason in reasons.items() if reason}


def refuse_giveaways(cohort: Cohort) -> None:
    if found := giveaways(cohort):
        reasons = " ".join(f"The feature '{name}' may give the outcome away: {why}." for name, why in found.items())
        listed = ", ".join(f'"{name}"' for name in found)
        raise StudyError(
            f"{reasons} Remove what was not yet known at the visit from [features]. "
            f"If it was known, say so with data.known_in_time = [{listed}]."
        )


def suspicion(first: pl.Series, last: pl.Series, fates: Fates) -> str | None:
    """Why a column seems to be part of the outcome, given each patient's first and last value; or None."""
    event = fates.event
    if len(event) < MIN_PATIENTS:
        return None
    filled = ~nulls(last)
    if filled.any() and event[filled].all() and event.mean() ** filled.sum() < np.exp(-_UNLIKELY):
        return "it is filled only for patients with the event"
    # A test that is new, or is done at a late visit, has few events after it quite innocently.
    filled = ~nulls(first)
    if not event[filled].any() and fates.expected_events[filled].sum() > _UNLIKELY:
        return "it is filled only for patients without the event"
    if _separates(first, event, *SEPARATION):
        return "its first value all but tells who had the event"
    if _separates(last, event, *LAST_SEPARATION):
        return "its last value all but tells who had the event"
    values = _coded(first)
    if _spares(values, fates):
        return "every patient with the event has the same one of its two values"
    if not first.dtype.is_numeric():
        return None
    # Among the censored, the year of entry fixes the follow-up quite innocently.
    if _correlates(values[event], (fates.end - fates.start)[event]):
        return "its first value all but gives the survival time"
    return later_time(values, fates)


def later_time(values: np.ndarray, fates: Fates) -> str | None:
    """Why a column seems to hold the time of something that happened during follow-up; or None."""
    known = values[np.isfinite(values)]
    step = next((10.0**-digits for digits in range(3) if np.allclose(known, known.round(digits), 0, 1e-9)), 1e-3)
    for unit in fates.units:
        times = values * unit
        # What lay behind the first visit, such as the wait for it, was known by then.
        ahead = (times > np.where(np.greater(fates.start, 0), fates.start + unit, 0)) & np.isfinite(fates.end)
        times, end = times[ahead], fates.end[ahead]
        if len(np.unique(times)) < 10:
            continue
        slack = 0.51 * step * unit  # of rounding
        equal, beyond = abs(times - end) <= slack, int((times > end + slack).sum())
        if beyond > 0.1 * len(times):
            continue
        ends = np.sort(end)
        if len(np.unique(end[equal])) >= 8 and equal.sum() >= max(0.15 * len(times), 10 * beyond):
            by_chance = (np.searchsorted(ends, times + slack, "right") - np.searchsorted(ends, times - slack)).mean()
            if equal.sum() > 5 * by_chance:
                return EQUALS_FOLLOW_UP
        # A protective finding also exceeds follow-up less often than by chance, but thins out where a time stops dead.
        by_chance, near = np.searchsorted(ends, times - slack).mean(), int((times > end / 2).sum()) - beyond
        if min(by_chance, near) >= _UNLIKELY + 25 * beyond:
            return WITHIN_FOLLOW_UP
    return None


def _coded(cells: pl.Series) -> np.ndarray:
    """Numbers as they are, and anything else as a number for each value. NaN is blank."""
    return (cells if cells.dtype.is_numeric() else cells.rank("dense")).cast(pl.Float64).to_numpy()


def _separates(cells: pl.Series, event: np.ndarray, limit: float, strong: float) -> bool:
    values = _coded(cells)
    event, values = event[~np.isnan(values)], values[~np.isnan(values)]
    events, others = np.count_nonzero(event), np.count_nonzero(~event)
    if min(events, others) < 8:
        return False
    levels = len(np.unique(values))
    if not cells.dtype.is_numeric():
        if levels > len(values) / 10:
            return False
        level = values.astype(int)
        values = np.bincount(level, event)[level] / np.bincount(level)[level]
    spared = np.sort(values[~event])
    struck = np.sort(values[event])
    area = (spared.searchsorted(struck).sum() + spared.searchsorted(struck, "right").sum()) / (2 * events * others)
    area = max(area, 1 - area)
    if area == 1 and len(values) >= (30 if levels == 2 else 60) and (levels == 2 or min(events, others) >= 20):
        return True
    # Hanley and McNeil's variance, with the two groups alike.
    shared = (strong / (2 - strong) + 2 * strong**2 / (1 + strong)) / 2 - strong**2
    error = np.sqrt((strong * (1 - strong) + (len(values) - 2) * shared) / (events * others))
    return bool(area >= max(limit, strong + _ERRORS * error))


def _spares(values: np.ndarray, fates: Fates) -> bool:
    """Whether one side of a yes/no column has no event, as with an endpoint that includes death."""
    sides = np.unique(values[~np.isnan(values)])
    if len(sides) != 2 or np.isnan(fates.end).all():
        return False
    groups = [values == side for side in sides]
    (fewest, spared), (events, rest) = sorted((fates.event[g].sum(), fates.expected_events[g].sum()) for g in groups)
    needed, ratio = SPARED
    return bool(fewest == 0 and events * spared > needed * (spared + ratio * rest))


def _correlates(values: np.ndarray, times: np.ndarray) -> bool:
    known = ~np.isnan(values + times)
    if (pairs := np.count_nonzero(known)) < 12:
        return False
    limit, strong = CORRELATION
    beyond_chance = np.tanh(np.arctanh(strong) + _ERRORS * 1.06 / np.sqrt(pairs - 3))  # Fisher's z, for ranks
    return bool(abs(centred_ranks(values[known]) @ centred_ranks(times[known])) >= max(limit, beyond_chance))
