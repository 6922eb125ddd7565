"""Findings as models see them: numbers and text turned into complete, standardised columns."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import msgspec
import numpy as np
import polars as pl

FEWEST = 5  # patients with a level, or without a value, for a model to say anything about others like them
_MOST_LEVELS = 30
_MOST_CODES = 10
_SHARES = np.arange(0.05, 1, 0.1)
# How far past the cohort's range, as a share of it, an estimate is an extrapolation, and is withheld.
_DOUBTFUL, _HOPELESS = 0.1, 0.5


class Finding(msgspec.Struct, frozen=True):
    """What the cohort showed of one finding. It holds summaries only, so it can be saved."""

    name: str
    kind: Literal["number", "text"]
    unknown_share: float  # 0 if it was all but always known; it is then required
    levels: list[str] = []  # of text: the commonest first
    shares: list[float] = []
    low: float = 0.0  # of a number: its range, rounded outwards
    high: float = 0.0
    typical: list[float] = []  # the middle of each tenth of its values, rounded
    log_unit: float | None = None  # a long-tailed number is taken as log(1 + value / log_unit)
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, values: pl.Series, patient: np.ndarray) -> Self | None:
        """None if too few patients have a value, or share one."""
        unknown = values.is_null().to_numpy()
        if len(np.unique(patient[~unknown])) < FEWEST:
            return None
        unknown_share = float(unknown.mean()) if len(np.unique(patient[unknown])) >= FEWEST else 0.0
        if values.dtype == pl.String:
            counts = pl.DataFrame({"level": values, "patient": patient}).drop_nulls().group_by("level")
            common = counts.agg(pl.len(), patients=pl.col("patient").n_unique()).filter(pl.col("patients") >= FEWEST)
            common = common.sort("len", "level", descending=[True, False]).head(_MOST_LEVELS)
            shares = (common["len"] / len(values)).to_list()
            return cls(values.name, "text", unknown_share, common["level"].to_list(), shares) if shares else None
        known = _numbers(values.drop_nulls())
        coded = len(np.unique(known)) <= _MOST_CODES
        log_unit = None
        if not coded and known.min() >= 0 and ((known - known.mean()) ** 3).mean() > known.std() ** 3:
            log_unit = _rounded(np.quantile(known[known > 0], 0.1), known[known > 0].min())
        span = float(np.ptp(known)) or abs(float(known[0])) or 1.0
        step = 10.0 ** (math.floor(math.log10(span)) - 1)
        low, high = (
            round(way(round(end / step, 6)) * step, 12)
            for way, end in ((math.floor, known.min()), (math.ceil, known.max()))
        )
        typical = [_rounded(value, span) for value in np.quantile(known, _SHARES, method="inverted_cdf")]
        scaled = known if log_unit is None else np.log1p(known / log_unit)
        # A rare flag is not blown up to unit variance, and a few wild values do not squash the rest.
        body = scaled if coded else np.clip(scaled, *np.quantile(scaled, [0.005, 0.995]))
        scale = max(body.std(), 0.3 * np.ptp(body) if len(np.unique(body)) == 2 else 0) or span
        return cls(
            values.name, "number", unknown_share, [], [], low, high, typical, log_unit, float(body.mean()), float(scale)
        )

    @property
    def labels(self) -> list[str]:
        """One for each column of `encode`."""
        names = [self.name] if self.kind == "number" else [f"{self.name}: {level}" for level in self.levels[1:]]
        return names + [f"{self.name}: unknown"] * bool(self.unknown_share) + [f"{self.name}: other"] * self._has_others

    def encode(self, values: pl.Series) -> np.ndarray:
        """(rows, columns). An unknown value has a column of its own: it is never taken as normal."""
        flags = [(values.is_null(), self.unknown_share)] * bool(self.unknown_share)
        if self.kind == "number":
            columns = [np.nan_to_num(np.clip(self._standardise(_numbers(values)), -5, 5))]
        else:
            text, columns = values.cast(pl.String), []
            flags = [(text == level, share) for level, share in zip(self.levels, self.shares, strict=True)][1:] + flags
            flags += [(~text.is_in(self.levels), 1 - sum(self.shares) - self.unknown_share)] * self._has_others
        for flag, share in flags:
            columns.append((flag.fill_null(False).to_numpy() - share) / max(math.sqrt(share * (1 - share)), 0.3))
        return np.reshape(columns, (len(columns), len(values))).T

    def doubts(self, values: pl.Series) -> tuple[pl.Series, np.ndarray]:
        """Why the cohort holds nobody like each row (null if it does), and whether no estimate can be given."""
        notes = pl.Series([None] * len(values), dtype=pl.String)
        hopeless = values.is_null().to_numpy() & (not self.unknown_share)
        notes = notes.scatter(np.flatnonzero(hopeless), f"{self.name} is needed")
        if self.kind == "text":
            text = values.cast(pl.String)
            doubtful = beyond = ~text.is_in(self.levels).fill_null(True).to_numpy()
            known = f"', which under {FEWEST} of the cohort's patients had (known: {', '.join(self.levels)})"
            said = f"{self.name} is '" + text.filter(doubtful) + known
        else:
            numbers, (low, high) = _numbers(values), self._standardise(np.array([self.low, self.high]))
            scaled = self._standardise(numbers)
            past = np.maximum(low - scaled, scaled - high) / max(high - low, 1e-9)
            doubtful, beyond = past > _DOUBTFUL, past > _HOPELESS
            limits = f"outside the cohort's range of {self.low:g} to {self.high:g}"
            said = pl.Series([f"{self.name} is {value:g}, {limits}" for value in numbers[doubtful]], dtype=pl.String)
        return notes.scatter(np.flatnonzero(doubtful), said), hopeless | beyond

    def draw(self, count: int, rng: np.random.Generator) -> pl.Series:
        """Synthetic values that are spread as the cohort's were."""
        values = self.levels or self.typical
        shares = np.array(self.shares or [(1 - self.unknown_share) / len(values)] * len(values))
        edges = np.append(shares, self.unknown_share).cumsum()
        chosen = edges.searchsorted((rng.permutation(count) + 0.5) / count * edges[-1])
        return pl.Series(self.name, [*values, None]).gather(chosen)

    @property
    def _has_others(self) -> bool:
        return self.kind == "text" and 1 - sum(self.shares) - self.unknown_share > 0.01

    def _standardise(self, values: np.ndarray) -> np.ndarray:
        if self.log_unit is not None:
            values = np.sign(values) * np.log1p(np.abs(values) / self.log_unit)
        return (values - self.centre) / self.scale


def learn_findings(table: pl.DataFrame, patient: np.ndarray) -> list[Finding]:
    """Of each column that enough patients have. `patient` gives each row's."""
    return [finding for values in table if (finding := Finding.learn(values, patient))]


def encode(findings: Sequence[Finding], table: pl.DataFrame) -> np.ndarray:
    x = np.hstack([np.zeros((table.height, 0)), *(finding.encode(table[finding.name]) for finding in findings)])
    return np.ascontiguousarray(x) if x.shape[1] else np.zeros((table.height, 1))


def _numbers(values: pl.Series) -> np.ndarray:
    return values.cast(pl.Float64).to_numpy()


def _rounded(value: float, span: float) -> float:
    """To three figures, or to a hundredth of the span if that is finer."""
    return float(round(value, 2 - math.floor(math.log10(min(abs(value), span) or 1))))
