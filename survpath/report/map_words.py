"""A map's nodes, medians and hazard ratios in words."""

import math

from survpath import words
from survpath.maps.map import HazardRatio, Median, Prognosis

KEY_NODES = {"chance": "Chance node", "incurable": "Incurable node", "long-term": "Long-term path"}
METHODS = {"cascade": "cascade", "fused": "fused map", "individual": "individual estimate"}


def median(value: Median) -> str:
    """In months, with its 95% interval."""
    if value.months is None:
        return f"not reached (≥{math.floor(value.follow_up)})"
    lower, upper = ("NR" if limit is None else words.number(limit, 1) for limit in (value.lower, value.upper))
    return f"{words.number(value.months, 1)} ({lower} to {upper})"


def survival_12m(prognosis: Prognosis) -> str:
    if prognosis.survival_12m is None:
        return "not estimable"
    lower, upper = (prognosis.at(12, limit) for limit in (prognosis.lower, prognosis.upper))
    limits = f" ({100 * lower:.0f} to {100 * upper:.0f})" if lower < upper else ""
    return words.percent(prognosis.survival_12m) + limits


def hazard_ratio(value: HazardRatio | None) -> str:
    if value is None or (value.ratio is None and value.lower is None and value.upper is None):
        return "not estimable"
    if value.ratio is None:
        limit = f"≥{words.number(value.lower)}" if value.lower is not None else f"≤{words.number(value.upper)}"
        return f"{limit} (unbounded)"
    return words.interval(value.ratio, value.lower, value.upper)


def window(slice_: int, months: float) -> str:
    """The months since time zero that a slice covers."""
    return "0" if slice_ == 1 else f"{(slice_ - 2) * months:g}–{(slice_ - 1) * months:g}"
