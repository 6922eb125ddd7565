"""Findings cut into groups, at numbers that a clinician would write. No outcome is looked at."""

import math
from itertools import pairwise

import numpy as np

EVERY_BOUNDARY_UP_TO = 10
_DECILES = np.arange(1, 10) / 10
_SLIVER = 0.1  # of a group's due share of the patients


def cut_points(values: np.ndarray, quantiles: np.ndarray = _DECILES) -> list[float]:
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


def even_cuts(values: np.ndarray, groups: int) -> list[float]:
    """Cuts into up to so many groups of like size. A value on one of these goes up, unlike those of `cut_points`."""
    values = np.sort(values)
    mirrored = cut_points(-values, np.arange(1, groups) / groups) or cut_points(-values)
    cuts = 0.0 - np.array(mirrored)[::-1]
    below = np.searchsorted(values, cuts) / len(values)
    while len(cuts) >= groups:  # merge the two neighbours that hold the fewest patients
        edges = np.concatenate([[0], below, [1]])
        least = np.argmin(edges[2:] - edges[:-2])
        cuts, below = np.delete(cuts, least), np.delete(below, least)
    while len(cuts) > 1 and (shares := np.diff(below, prepend=0, append=1)).min() < _SLIVER / groups:
        least = np.minimum(shares.argmin(), len(cuts) - 1)  # tied values can leave a group almost empty
        cuts, below = np.delete(cuts, least), np.delete(below, least)
    return cuts.tolist()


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
