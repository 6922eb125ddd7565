"""Every operator and function that an expression may use. None can see another row, a file or the clock."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import as_dates
from survpath.cohort.cells.words import distinct, fold, tidy
from survpath.cohort.expressions.values import (
    NULL,
    TRUE,
    Number,
    Truth,
    Value,
    both_ends,
    each_text,
    exact,
    number,
    text,
    truth,
    verdict,
)

MAX_TEXT = 1000


def _all(*values: Value) -> Truth:
    return reduce(partial(both_ends, Truth, np.minimum), map(truth, values))


def _any(*values: Value) -> Truth:
    return reduce(partial(both_ends, Truth, np.maximum), map(truth, values))


def _mirror(value: Any) -> Any:
    low = -value.high
    return type(value)(low, low if value.high is value.low else -value.low)


def _not(value: Value) -> Truth:
    return _mirror(truth(value))


def _holds(answers: pl.Series) -> Truth:
    holds = answers.fill_null(False).to_numpy()
    return verdict(holds, holds, answers.is_null().to_numpy())


def _folded(value: Value) -> pl.Series:
    return each_text(text(value), fold, pl.String)


def _less(left: Value, right: Value) -> Truth:
    if isinstance(left, pl.Series) and isinstance(right, pl.Series):
        return _holds(_folded(left) < _folded(right))
    a, b = number(left), number(right)
    surely = a.high < b.low
    possibly = surely if a.high is a.low and b.high is b.low else a.low < b.high
    return verdict(surely, possibly, np.isnan(a.low) | np.isnan(b.low))


def _equal(left: Value, right: Value) -> Truth:
    if isinstance(left, pl.Series) and isinstance(right, pl.Series):
        return _holds(_folded(left) == _folded(right))
    try:
        a, b = number(left), number(right)
    except ValueError:  # a stage of 1 beside a stage of '3a'
        return _equal(text(left), text(right))
    return _not(_any(_less(a, b), _less(b, a)))


def _in(value: Value, *options: Value) -> Truth:
    return reduce(_any, (_equal(value, option) for option in options))


def _is_null(value: Value) -> Truth:
    if isinstance(value, Truth):
        return verdict((value.low == NULL) & (value.high == NULL), (value.low <= NULL) & (value.high >= NULL), False)
    missing = value.is_null().to_numpy() if isinstance(value, pl.Series) else np.isnan(number(value).low)
    if isinstance(value, Number) and value.high is not value.low:
        return verdict(missing, missing | value.is_open, False)
    return verdict(missing, missing, False)


def _same(left: Value, right: Value) -> Truth:
    return _case(_any(_is_null(left), _is_null(right)), _all(_is_null(left), _is_null(right)), _equal(left, right))


def _choose(condition: Value, then: Value, otherwise: Value) -> Value:
    """Where the condition could go either way, the answer covers both branches."""
    surely, possibly = (end == TRUE for end in truth(condition))
    if then is None and otherwise is None:
        return None
    if isinstance(then, pl.Series) or isinstance(otherwise, pl.Series):
        a, b, yes, maybe = _aligned(text(then), text(otherwise), pl.Series(surely), pl.Series(possibly))
        return a.zip_with(yes, b).set(maybe & ~yes & a.ne_missing(b), None)
    convert: Any = number if isinstance(then, Number) or isinstance(otherwise, Number) else truth
    first, second = convert(then), convert(otherwise)
    chosen = both_ends(type(first), partial(np.where, surely), first, second)
    if not (either := possibly & ~surely).any():
        return chosen
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    both = type(first)(np.where(either, low, chosen.low), np.where(either, high, chosen.high))
    return both.opened(either & (np.isnan(first.low) != np.isnan(second.low))) if isinstance(both, Number) else both


def _case(*parts: Value) -> Any:
    answer = parts[-1]
    for position in range(len(parts) - 3, -1, -2):
        answer = _choose(parts[position], parts[position + 1], answer)
    return answer


def _coalesce(*values: Value) -> Value:
    return reduce(lambda first, second: _choose(_is_null(first), second, first), values)


def _aligned(*columns: pl.Series) -> list[pl.Series]:
    length = next((len(column) for column in columns if len(column) != 1), 1)
    return [column if len(column) == length else column.new_from_index(0, length) for column in columns]


def _defined(value: Number) -> Number:
    """Missing where there is no finite answer, as for a division by zero."""
    low, high = value
    if high is low:
        return exact(np.where(np.isinf(low), np.nan, low)) if np.isinf(low).any() else value
    undefined = np.isinf(low) & (low == high)
    return both_ends(Number, partial(np.where, undefined, np.nan), value).opened(np.isnan(low) != np.isnan(high))


def _keeping_open(function: Callable[..., Value]) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        result = function(*values)
        ranges = [value.is_open for value in values if isinstance(value, Number) and value.high is not value.low]
        if not ranges or not isinstance(result, Number):
            return result
        return result.opened(reduce(np.logical_or, ranges) & ~np.isnan(result.low))

    return apply


def _rising(function: Callable) -> Callable[..., Number]:
    return lambda *values: _defined(both_ends(Number, function, *map(number, values)))


def _of_one(function: Callable) -> Callable[[Value], Number]:
    return lambda value: _rising(function)(value)


def _corners(function: Callable, left: Value, right: Value, steady: Callable[[Number, Number], Any]) -> Number:
    """A function whose extremes over two ranges lie at their ends wherever `steady` says so."""
    a, b = number(left), number(right)
    if a.high is a.low and b.high is b.low:
        return _defined(exact(np.where(np.isnan(a.low + b.low), np.nan, function(a.low, b.low))))
    corners = [function(x, y) for x in a for y in b]
    wild = ~(steady(a, b) | ((a.low == a.high) & (b.low == b.high)))
    low, high = np.where(wild, -np.inf, reduce(np.fmin, corners)), np.where(wild, np.inf, reduce(np.fmax, corners))
    return _defined(both_ends(Number, partial(np.where, np.isnan(a.low) | np.isnan(b.low), np.nan), Number(low, high)))


def _times(left: Value, right: Value) -> Number:
    return _corners(lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b), left, right, lambda a, b: True)


def _divide(left: Value, right: Value) -> Number:
    return _corners(np.divide, left, right, lambda a, b: (b.low >= 0) | (b.high < 0))


def _power(left: Value, right: Value) -> Number:
    return _corners(np.power, left, right, lambda a, b: a.low >= 0)


def _minus(left: Value, *right: Value) -> Number:
    return _rising(np.add)(left, _mirror(number(*right))) if right else _mirror(number(left))


def _abs(value: Value) -> Number:
    size = both_ends(Number, np.maximum, number(value), _mirror(number(value)))
    return both_ends(Number, partial(np.maximum, 0.0), size)


def _round(values: np.ndarray, digits: Any = 0) -> np.ndarray:
    return np.copysign(np.floor(abs(values) * 10.0**digits + 0.5), values) / 10.0**digits  # halves away from zero


def _log(first: Value, *second: Value) -> Number:
    return _divide(_of_one(np.log)(*second), _of_one(np.log)(first)) if second else _of_one(np.log10)(first)


def _constant(value: Value) -> Any:
    options = distinct(value) if isinstance(value, pl.Series) else number(value).low
    if len(options) != 1:
        raise ValueError("a pattern, position or unit must be written out, not taken from a column")
    return options[0] if isinstance(value, pl.Series) else int(options[0])


def _matching(pattern: Callable[[str], str]) -> Callable[[Value, Value], Truth]:
    # Polars' regular expressions take linear time, whatever the pattern.
    return lambda value, sought: _holds(_folded(value).str.contains("(?is)" + pattern(_constant(sought))))


def _literal(sought: str) -> str:
    return pl.escape_regex(sought.casefold())


def _like(sought: str) -> str:
    return "^" + re.sub("%+", ".*", _literal(fold(sought))).replace("_", ".") + "$"


def _rewriting(function: Callable[..., str]) -> Callable[..., pl.Series]:
    return lambda value, *rest: each_text(text(value), lambda t: function(t, *map(_constant, rest)), pl.String)


def _joined(*values: Value) -> pl.Series:
    def join(left: pl.Series, right: pl.Series) -> pl.Series:
        joined = reduce(lambda a, b: a + b, _aligned(left, right))
        if (joined.str.len_chars() > MAX_TEXT).any():
            raise ValueError(f"it makes a text of more than {MAX_TEXT:,} characters")
        return joined

    return reduce(join, map(text, values))


def _days(value: Value) -> Number:
    """A date as days since 1970, so that dates compare and subtract."""
    if not isinstance(value, pl.Series):
        return number(value)
    return exact(each_text(value, lambda t: date.fromisoformat(t[:10]), pl.Date).to_physical().to_numpy())


def _date_part(unit: Value, value: Value) -> Number:
    if (name := str(_constant(unit)).lower()) not in ("year", "month"):
        raise ValueError("only the year and the month of a date can be taken")
    dates = as_dates(_days(value).low)
    return exact(getattr(dates.dt, name)().cast(pl.Float64).to_numpy())


def _date_diff(unit: Value, start: Value, end: Value) -> Number:
    if str(_constant(unit)).lower() not in ("day", "days"):
        raise ValueError("date_diff counts only in 'day'; divide by 365.25 for years")
    return _minus(_days(end), _days(start))


_LIKE = _matching(_like)
ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "+": lambda *values: reduce(_rising(np.add), map(number, values)),
    "-": _minus,
    "*": _times,
    "/": _divide,
    "//": lambda left, right: _of_one(np.trunc)(_divide(left, right)),
    **dict.fromkeys(["%", "mod"], lambda left, right: _corners(np.fmod, left, right, lambda a, b: False)),
    **dict.fromkeys(["^", "**", "pow", "power"], _power),
    **dict.fromkeys(["ceil", "ceiling"], _of_one(np.ceil)),
    **{name: _of_one(getattr(np, name)) for name in ("log10", "log2", "exp", "sqrt", "cbrt", "floor", "trunc", "sign")},
    "ln": _of_one(np.log),
    "log": _log,
    "abs": _abs,
    "round": lambda value, *digits: _of_one(lambda values: _round(values, *map(_constant, digits)))(value),
    "least": lambda *values: reduce(_rising(np.fmin), map(number, values)),
    "greatest": lambda *values: reduce(_rising(np.fmax), map(number, values)),
    "as number": number,
    "as integer": _of_one(np.rint),
    "as boolean": truth,
    "and": _all,
    "or": _any,
    "not": _not,
}
ON_TEXT: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(["~~", "~~*"], _LIKE),
    **dict.fromkeys(["!~~", "!~~*"], lambda value, sought: _not(_LIKE(value, sought))),
    "contains": _matching(_literal),
    "starts_with": _matching(lambda sought: f"^{_literal(sought)}"),
    "ends_with": _matching(lambda sought: f"{_literal(sought)}$"),
    "regexp_matches": _matching(str),
    "regexp_full_match": _matching(lambda sought: f"^(?:{sought})$"),
    "lower": _rewriting(str.lower),
    "upper": _rewriting(str.upper),
    "trim": _rewriting(tidy),
    "left": _rewriting(lambda t, count: t[:count]),
    "right": _rewriting(lambda t, count: t[-count:] if count else ""),
    **dict.fromkeys(["substr", "substring"], _rewriting(lambda t, at, count=None: t[at - (at > 0) :][:count])),
    "length": lambda value: exact(text(value).str.len_chars().to_numpy()),
    "||": _joined,
    "concat": lambda *values: _joined(*(text(value).fill_null("") for value in values)),
}
ON_DATES: dict[str, Callable[..., Value]] = {
    "as date": _days,
    "date_part": _date_part,
    **{unit: partial(_date_part, pl.Series([unit])) for unit in ("year", "month")},
    **dict.fromkeys(["date_diff", "datediff"], _date_diff),
}
COMPARISONS: dict[str, Callable[..., Value]] = {
    "=": _equal,
    "<>": lambda left, right: _not(_equal(left, right)),
    "<": _less,
    ">": lambda left, right: _less(right, left),
    "<=": lambda left, right: _not(_less(right, left)),
    ">=": lambda left, right: _not(_less(left, right)),
    "between": lambda value, low, high: _not(_any(_less(value, low), _less(high, value))),
    "in": _in,
    "not in": lambda *values: _not(_in(*values)),
    "is not distinct from": _same,
    "is distinct from": lambda left, right: _not(_same(left, right)),
}
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: _keeping_open(function) for name, function in ON_NUMBERS.items()},
    **ON_TEXT,
    **ON_DATES,
    **COMPARISONS,
    "is null": _is_null,
    "is not null": lambda value: _not(_is_null(value)),
    **dict.fromkeys(["coalesce", "ifnull"], _coalesce),
    "nullif": lambda value, other: _choose(_equal(value, other), None, value),
    "case": _case,
    "if": _choose,
    "as text": text,
}
