"""What an expression computes with. A result such as `>200` is a range, so every value has two ends."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import readings
from survpath.cohort.cells.words import YES_NO, as_text, distinct, fold, translate

# With NULL between false and true, SQL's AND is a minimum, its OR a maximum and its NOT a reflection.
FALSE, NULL, TRUE = np.int8(-1), np.int8(0), np.int8(1)


class Number(NamedTuple):
    """NaN is missing. `high is low` when every value is exact. A constant has length 1."""

    low: np.ndarray
    high: np.ndarray

    @property
    def is_open(self) -> np.ndarray:
        """A range without ends says that nothing is known, not even whether there is a value."""
        return (self.low == -np.inf) & (self.high == np.inf)

    def opened(self, where: np.ndarray) -> "Number":
        return Number(np.where(where, -np.inf, self.low), np.where(where, np.inf, self.high)) if where.any() else self


class Truth(NamedTuple):
    """The least and the most true that a condition can be."""

    low: np.ndarray
    high: np.ndarray


Value = Number | Truth | pl.Series | None  # a Series is text, and None is the constant NULL


def exact(values: Any) -> Number:
    array = np.atleast_1d(np.asarray(values, dtype=float))
    return Number(array, array)


def both_ends(kind: type, function: Callable, *values: Number | Truth) -> Any:
    """Apply a function that rises with each argument."""
    low = function(*(value.low for value in values))
    if all(value.high is value.low for value in values):
        return kind(low, low)
    return kind(low, function(*(value.high for value in values)))


def verdict(surely: np.ndarray, possibly: np.ndarray, missing: Any) -> Truth:
    def level(holds: np.ndarray) -> np.ndarray:
        return (holds.astype(np.int8) * 2 - 1) * ~np.asarray(missing)

    low = level(surely)
    return Truth(low, low if possibly is surely else level(possibly))


def each_text(texts: pl.Series, function: Callable[[str], Any], dtype: type[pl.DataType]) -> pl.Series:
    return translate(texts, {text: function(text) for text in distinct(texts)}, dtype)


def text_number(text: str) -> float | None:
    try:
        return YES_NO[fold(text)] if fold(text) in YES_NO else float(text)
    except ValueError:
        return None


def _number_or_day(text: str) -> float | None:
    """A date counts in days since 1970, so that dates compare and subtract."""
    return readings(text).get("ymd") if text[4:5] == text[7:8] == "-" else text_number(text)


def number(value: Value) -> Number:
    if isinstance(value, Number):
        return value
    if isinstance(value, Truth):
        if value.high is value.low:
            return exact(np.where(value.low == NULL, np.nan, value.low == TRUE))
        ends = Number(*(np.where(end == NULL, np.nan, end == TRUE) for end in value))
        return ends.opened((value.low != value.high) & ((value.low == NULL) | (value.high == NULL)))
    if value is None:
        return exact(np.nan)
    numbers = each_text(value, _number_or_day, pl.Float64)
    if numbers.null_count() > value.null_count():
        raise ValueError(
            f"it needs a number where it finds the text '{value.filter(numbers.is_null()).drop_nulls()[0]}'"
        )
    return exact(numbers.to_numpy())


def truth(value: Value) -> Truth:
    if isinstance(value, Truth):
        return value
    low, high = number(value)
    surely = (low > 0) | (high < 0)
    return verdict(surely, surely if high is low else (low != 0) | (high != 0), np.isnan(low))


def text(value: Value) -> pl.Series:
    return value if isinstance(value, pl.Series) else as_text(series(value))


def series(value: Value) -> pl.Series:
    """Null where a condition cannot be decided; of a range, the end that is finite, or else further from zero."""
    if isinstance(value, pl.Series):
        return value
    if isinstance(value, Truth):
        return pl.Series(value.low == TRUE).set(pl.Series((value.low != value.high) | (value.low == NULL)), None)
    return pl.Series(near_and_far(number(value))[0], nan_to_null=True)


def near_and_far(value: Number) -> tuple[np.ndarray, np.ndarray | None]:
    low, high = value
    if high is low:
        return low, None
    from_above = np.isfinite(high) & (np.isinf(low) | (abs(high) >= abs(low)))
    near, far = np.where(from_above, high, low), np.where(from_above, low, high)
    return np.where(np.isinf(near), np.nan, near), np.where((low == high) | np.isinf(near), np.nan, far)
