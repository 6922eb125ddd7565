"""The one clock that all of a study's tables share: dates, or numbers in the study's unit."""

import numpy as np

from survpath.cohort.cells.dates import readings, serial_days
from survpath.cohort.reading.parsing import CLOCK_ROLES, Parser
from survpath.cohort.study.data import DAYS_PER_UNIT, Data
from survpath.errors import DataError, StudyError


def read_clocks(parsers: list[Parser], data: Data) -> tuple[list[dict[str, np.ndarray]], bool]:
    """Each table's times in days, by role, and whether they are dates."""
    found = [{key: p.times(p.roles[key]) for key in CLOCK_ROLES if key in p.roles} for p in parsers]
    pairs = [pair for clock in found for pair in clock.values()]
    numbers = np.concatenate([np.zeros(0), *(numbers for _, numbers in pairs)])
    serial = not isinstance(data.zero, float) and _are_dates(numbers[~np.isnan(numbers)], data.unit)
    if not serial and all(np.isnan(days).all() for days, _ in pairs):
        return [{key: numbers * DAYS_PER_UNIT[data.unit] for key, (_, numbers) in c.items()} for c in found], False
    if isinstance(data.zero, float):
        raise StudyError("data.zero is a number, but the times are dates. Name the column that holds time zero.")
    return [{key: p.dates(p.roles[key], *c[key]) for key in c} for p, c in zip(parsers, found, strict=True)], True


def _are_dates(numbers: np.ndarray, unit: str) -> bool:
    """No one is followed for 7,000 weeks, and no cohort's typical time is 90 years, which Excel counts up to 1990."""
    if not len(numbers) or np.isnan(serial_days(np.array([numbers.min()]))[0]):
        return False
    return unit != "days" or bool(np.median(numbers) > 90 * 365.25)


def last_moment(as_of: object, times: np.ndarray, dated: bool, data: Data) -> float:
    """An as-of time in days on the clock of these times."""
    days = {day for order, day in readings(str(as_of)).items() if data.date_order in (None, order)}
    if len(days) == 1 and (dated or np.isnan(times).all()):
        return days.pop()
    try:
        if not dated and np.isfinite(number := float(str(as_of))):
            return number * DAYS_PER_UNIT[data.unit] + 1e-5
    except ValueError:
        pass
    like = "a date as year-month-day" if dated else f"a number of {data.unit}"
    raise DataError(f"As of '{as_of}': give {like}, as the visits' times are.")
