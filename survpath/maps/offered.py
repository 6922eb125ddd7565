"""The rules on offer to a grower: those the study lists, and those made from the values of "auto" features."""

import math
from itertools import combinations, pairwise

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.maps.rules import Rule, cut_rule, level_rule, listed_rule

EVERY_BOUNDARY_UP_TO = 10
EVERY_GROUPING_UP_TO = 5
DECILES = np.arange(1, 10) / 10


def offered_rules(cohort: Cohort) -> list[Rule]:
    """In the study's order. No outcome is looked at, so the screen's adjustment pays for the whole search."""
    sliced = cohort.newest & (cohort.slice >= 1) & (cohort.slice <= cohort.study.slices.count)
    counted = pl.Series(sliced)
    rules: list[Rule] = []
    for feature, listed in cohort.study.features.items():
        if listed != "auto":
            rules += [listed_rule(feature, sql, cohort.rule_columns[sql]) for sql in listed]
            continue
        values = cohort.visits[feature].filter(counted).drop_nulls()
        if cohort.columns[feature].kind == "text":
            rules += _groupings(feature, sorted(values.unique()))
        else:
            rules += [cut_rule(feature, cut) for cut in cut_points(values.to_numpy())]
    return rules


def cut_points(values: np.ndarray, quantiles: np.ndarray = DECILES) -> list[float]:
    """Every boundary of a few distinct values, or else round numbers near the quantiles."""
    values = np.sort(values)
    values = values[: values.searchsorted(np.nan)]
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    distinct = values[starts]
    if len(distinct) <= EVERY_BOUNDARY_UP_TO:
        return [
            low if float(f"{low:.4g}") == low else _roundest(low, low, math.nextafter(high, low))
            for low, high in pairwise(distinct.tolist())
        ]
    cuts = _near_quantiles(values, quantiles)
    if 2 * len(set(cuts)) <= len(quantiles):  # one value, often zero, fills most quantiles: cut the rest too
        commonest = distinct[np.diff(starts, append=len(values)).argmax()]
        cuts += _near_quantiles(values[values != commonest], quantiles[::2])
    by_count_below = {int(values.searchsorted(cut, side="right")): cut for cut in cuts}
    return sorted(cut for below, cut in by_count_below.items() if 0 < below < len(values))


def _near_quantiles(ordered: np.ndarray, quantiles: np.ndarray) -> list[float]:
    slack = np.minimum(0.03, np.minimum(quantiles, 1 - quantiles) / 3)
    positions = (np.column_stack([quantiles, quantiles - slack, quantiles + slack]) * (len(ordered) - 1)).round()
    return [_roundest(*triple) for triple in ordered[positions.astype(int)].tolist()]


def _roundest(target: float, low: float, high: float) -> float:
    """The number from `low` to `high` that a person would write: 500 before 480, and 480 before 483."""
    if low <= 0 <= high:
        return 0.0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for exponent in range(top, top - 12, -1):
        for step in (10.0**exponent, 10.0**exponent / 2):
            nearest = round(target / step)
            for multiple in (nearest, nearest - 1, nearest + 1):
                if low <= (found := float(f"{multiple * step:.12g}")) <= high:
                    return found
    return target


def _groupings(column: str, levels: list[str]) -> list[Rule]:
    if len(levels) <= EVERY_GROUPING_UP_TO:
        groups = [group for size in range(1, len(levels)) for group in combinations(levels[1:], size)]
    else:  # each level against the rest, and each cut of the alphabetical order, which suits stages and grades
        groups = [(level,) for level in levels] + [tuple(levels[cut:]) for cut in range(2, len(levels) - 1)]
    return [level_rule(column, list(group), [level for level in levels if level not in group]) for group in groups]
