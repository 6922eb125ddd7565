"""The baseline table: how groups of patients differ at the start, with tests and standardised differences."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort.rare import FEWEST
from survpath.model.case_mix import is_measurement
from survpath.stats.exact import exact_test

_MOST_LEVELS = 12
BASELINE_COLUMNS = {
    "variable": pl.String,
    "level": pl.String,
    "group": pl.String,
    "known": pl.Int64,
    "missing": pl.Int64,
    "summary": pl.String,
    "standardised_difference": pl.Float64,
    "p_value": pl.Float64,
    "test": pl.String,
}


def standardised_difference(values: np.ndarray, group: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean where `group` is true less the mean elsewhere, in pooled standard deviations; NaNs are left out.

    A 0/1 variable has variance p(1 - p). Weights move the means only, so that figures before and after weighting
    share one scale. Groups that differ without varying give an infinite difference.
    """
    values, group = np.asarray(values, dtype=float), np.asarray(group, dtype=bool)
    weights = np.ones(len(values)) if weights is None else weights
    known = ~np.isnan(values)
    sides = [known & group, known & ~group]
    if not all(weights[side].sum() > 0 for side in sides):
        return math.nan
    binary = np.isin(values[known], (0, 1)).all()
    gap = float(np.subtract(*(np.average(values[side], weights=weights[side]) for side in sides)))
    if np.ptp(values[known]) == 0:
        return 0.0
    spread = math.sqrt(sum(values[side].var(ddof=int(not binary and side.sum() > 1)) for side in sides) / 2)
    return gap / spread if spread else math.copysign(math.inf, gap)


def baseline_table(groups: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A row per variable, level and group, given one row per patient. Each group is compared with the first.

    A number has no `level`, and is summarised by its median and quartiles; a category by count and share.
    """
    rows: list[dict[str, Any]] = []
    for name in next(iter(groups.values())).columns:
        values = {label: frame[name] for label, frame in groups.items() if name in frame.columns}
        known = {label: (v.fill_nan(None) if v.dtype.is_float() else v).drop_nulls() for label, v in values.items()}
        pooled = pl.concat([v.to_frame() for v in known.values()], how="vertical_relaxed").to_series()
        for row in _numbers(known) if is_measurement(pooled) else _categories(known, pooled):
            count = len(known[row["group"]])
            rows.append(row | {"variable": name, "known": count, "missing": len(values[row["group"]]) - count})
    return pl.DataFrame(rows, schema=BASELINE_COLUMNS).fill_nan(None)


def counted_levels(table: pl.DataFrame) -> pl.Series:
    """The count in each row of a baseline table; null for a number."""
    return table["summary"].str.extract(r"^([\d,]+) \([\d.]+%\)$").str.replace_all(",", "").cast(pl.Int64)


def median_and_quartiles(figures: Iterable[float]) -> str:
    return "{} ({} to {})".format(*map(_rounded, figures))


def counted_share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})"


def _numbers(known: Mapping[str, pl.Series]) -> Iterator[dict[str, Any]]:
    reference = next(iter(known.values())).to_numpy()
    for place, (label, series) in enumerate(known.items()):
        values = series.to_numpy()
        row: dict[str, Any] = {"group": label}
        if len(values) >= FEWEST:  # the quartiles of fewer are their own values
            row["summary"] = median_and_quartiles(np.quantile(values, (0.5, 0.25, 0.75)))
        if place and min(len(values), len(reference)) >= FEWEST:
            from scipy.stats import mannwhitneyu

            p_value = float(mannwhitneyu(values, reference).pvalue)
            row |= {"standardised_difference": _against(values, reference), "p_value": p_value, "test": "Mann-Whitney"}
        yield row


def _categories(known: Mapping[str, pl.Series], pooled: pl.Series) -> Iterator[dict[str, Any]]:
    common = pooled.rename("level").value_counts().sort("count", "level", descending=[True, False])
    is_code = pooled.dtype.is_numeric() and not pooled.cast(pl.Float64).is_in([0.0, 1.0]).all()
    if is_code or common.height > _MOST_LEVELS:  # a value that few patients have could name them
        common = common.filter(pl.col("count") >= FEWEST).head(_MOST_LEVELS)
    levels = common["level"].sort().to_list()
    names = [_rounded(level) if isinstance(level, float) else str(level) for level in levels]
    codes = {
        label: series.cast(pooled.dtype).replace_strict(levels, range(len(levels)), default=len(levels)).to_numpy()
        for label, series in known.items()
        if len(series)
    }
    if common["count"].sum() < len(pooled):
        names.append("(other)")
    first = next(iter(known))
    compared = [label for label in codes if label != first and first in codes]
    tests = {label: _test_of_counts(codes[label], codes[first], len(names)) for label in compared}
    for code, level in enumerate(names or [""]):
        for label in known:
            row: dict[str, Any] = {"group": label, "level": level or None}
            if label in codes:
                row["summary"] = counted_share(int((codes[label] == code).sum()), len(codes[label]))
            if label in compared:
                row |= {"standardised_difference": _against(codes[label] == code, codes[first] == code), **tests[label]}
            yield row


def _test_of_counts(codes: np.ndarray, reference: np.ndarray, levels: int) -> dict[str, Any]:
    from statsmodels.stats.contingency_tables import Table

    table = np.array([np.bincount(side, minlength=levels) for side in (codes, reference)])
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2:
        return {}
    counts = Table(table, shift_zeros=False)
    if counts.fittedvalues.min() >= 5:
        return {"p_value": float(counts.test_nominal_association().pvalue), "test": "chi-square"}
    fisher = exact_test(table)
    return {"p_value": fisher.p_value, "test": "Fisher" if fisher.exact else "Fisher, simulated"}


def _against(values: np.ndarray, reference: np.ndarray) -> float:
    both = np.concatenate([values, reference])
    return standardised_difference(both, np.arange(len(both)) < len(values))


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
