"""Findings as models see them: numbers and text turned into standardised columns. No outcome is looked at."""

from collections.abc import Sequence
from typing import Literal, Self

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from survpath.cohort.cells.words import distinct, translate
from survpath.cohort.rare import FEWEST
from survpath.cohort.series import nulls
from survpath.model.ranges import Range
from survpath.stats.outcome import count_patients

_MOST_LEVELS = 30
_MOST_CODES = 10  # a number with no more values is a grade, and is never logged
_BODY = [0.005, 0.995]  # values are held within these quantiles, so that a wild one cannot dominate
_TAIL = 0.25  # of that span, added at each end of a value that is not logged: a normal tail is not wild
_TENTHS = np.arange(0.05, 1, 0.1)


class Covariate(msgspec.Struct, frozen=True, omit_defaults=True):
    """One number that a model reads from a column, and how it is put on a standard scale."""

    column: str
    asks: Literal["value", "level", "other", "unknown"] = "value"
    levels: list[str] = []  # the one that is asked about or, for "other", all that are not
    within: Range = Range(0.0, 1.0)
    log_offset: float | None = None  # for a skewed value, its logarithm is used after adding this
    centre: float = 0.0
    spread: float = 1.0

    @property
    def label(self) -> str:
        if self.asks == "value":
            return self.column
        return f"{self.column}: {self.levels[0] if self.asks == 'level' else self.asks}"

    def read(self, table: pl.DataFrame) -> np.ndarray:
        """NaN where the column is blank, unless that is what is asked."""
        values = table[self.column]
        if self.asks == "unknown":
            return nulls(values).astype(float)
        if self.asks != "value":
            texts = values.cast(pl.String)
            answers = {text: float((text in self.levels) == (self.asks == "level")) for text in distinct(texts)}
            values = translate(texts, answers, pl.Float64)
        return values.cast(pl.Float64).to_numpy()

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Below the values that it is held within, a logarithm goes on as a straight line."""
        if self.log_offset is None:
            return values
        floor = self.within.low + self.log_offset
        return np.log(np.maximum(values + self.log_offset, floor)) + np.minimum(values - self.within.low, 0) / floor

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return (self.transform(values.clip(*self.within)) - self.centre) / self.spread

    def encode(self, table: pl.DataFrame) -> np.ndarray:
        """A blank number counts as the average, and blank text as none of the levels."""
        values = self.read(table)
        return np.nan_to_num(self.standardise(values if self.asks == "value" else np.nan_to_num(values)))

    def scaled_to(self, table: pl.DataFrame, seen: Range) -> Self | None:
        """None if it does not vary. `seen` is its range, which no one patient's extreme has set."""
        values = self.read(table)
        known, seen = values[np.isfinite(values)], seen if self.asks == "value" else Range(0, 1)
        levels = np.unique(known.clip(*seen))
        if len(levels) < 2:
            return None
        low, high = np.quantile(known, _BODY).clip(*seen).tolist()
        if low == high or len(levels) == 2:
            low, high = levels[[0, -1]].tolist()
        within = Range.around(low, high)
        if not within.high - within.low < 1e100:  # its variance would overflow
            return None
        held, log_offset = known.clip(*within), None
        if within.low >= 0 and len(levels) > _MOST_CODES:
            offset = 0.0 if within.low > 0 else _rounded(np.quantile(known[known > 0], 0.1))
            if _skewness(held) > max(1, _skewness(np.log(held + offset))):
                held, log_offset = np.log(held + offset), offset
        if log_offset is None:
            tail = _TAIL * (high - low)
            least, most = seen if len(levels) <= _MOST_CODES else (0 if seen.low >= 0 else -np.inf, np.inf)
            within = Range.around(max(low - tail, least), min(high + tail, most))
            held = known.clip(*within)
        # A yes/no column is scaled as if half the patients had it, so that a rare yes is not blown up.
        spread = (high - low) / 2 if len(levels) == 2 else held.std()
        # Twelve digits, since the last ones depend on the order of the rows.
        centre, spread = (float(f"{figure:.12g}") for figure in (held.mean(), spread))
        return replace(self, within=within, log_offset=log_offset, centre=centre, spread=spread)


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the cohort showed of one column. It holds summaries only, so it can be saved."""

    name: str
    covariates: list[Covariate]
    unknown_share: float  # 0 if it was all but always known
    range: Range | None = None  # of a number
    typical: list[float] = []  # the middle of each tenth of its values, rounded
    levels: list[str] = []  # of text: the commonest first
    shares: list[float] = []

    @classmethod
    def learn(cls, values: pl.Series, patient: np.ndarray) -> "Finding | None":
        """None if too few patients have a value, or share one."""
        name, unknown = values.name, values.is_null().to_numpy()
        if count_patients(patient[~unknown]) < FEWEST:
            return None
        finding = cls(name, [], float(unknown.mean()) if count_patients(patient[unknown]) >= FEWEST else 0.0)
        if values.dtype == pl.String:
            levels, shares = _common_levels(values, patient)
            if not levels:
                return None
            finding = replace(finding, levels=levels, shares=shares)
            # Of two levels, the second says it all.
            asked = [Covariate(name, "level", [level]) for level in levels[len(levels) == 2 :]]
            if len(levels) == 2 and sum(shares) + finding.unknown_share < 0.99:
                asked.append(Covariate(name, "other", levels))
        else:
            numbers = values.cast(pl.Float64).to_numpy()
            within, shared = Range.of(numbers, patient), Range.shared(numbers, patient)
            if not (within and shared):
                return None
            tenths = np.quantile(numbers[~unknown], _TENTHS, method="inverted_cdf").clip(*shared)
            finding = replace(finding, range=within, typical=[_rounded(v, within.high - within.low) for v in tenths])
            asked = [Covariate(name)]
        if finding.unknown_share:  # an unknown value is never taken as normal
            asked.append(Covariate(name, "unknown"))
        scaled = (covariate.scaled_to(values.to_frame(), finding.range or Range(0, 1)) for covariate in asked)
        return replace(finding, covariates=list(filter(None, scaled)))

    def draw(self, count: int, rng: np.random.Generator) -> pl.Series:
        """Synthetic values that are spread as the cohort's were."""
        values = self.levels or self.typical
        shares = np.array(self.shares or [(1 - self.unknown_share) / len(values)] * len(values))
        edges = np.append(shares, self.unknown_share).cumsum()
        chosen = edges.searchsorted((rng.permutation(count) + 0.5) / count * edges[-1])
        return pl.Series(self.name, [*values, None]).gather(chosen)


def learn_findings(table: pl.DataFrame, patient: np.ndarray) -> list[Finding]:
    """Of each column that enough patients have. `patient` gives each row's."""
    return [finding for values in table if (finding := Finding.learn(values, patient))]


def covariates_of(findings: Sequence[Finding]) -> list[Covariate]:
    return [covariate for finding in findings for covariate in finding.covariates]


def encode(findings: Sequence[Finding], table: pl.DataFrame) -> np.ndarray:
    """(rows, covariates), without blanks. With no covariate there is one column of zeros."""
    return np.column_stack([each.encode(table) for each in covariates_of(findings)] or [np.zeros(table.height)])


def _common_levels(values: pl.Series, patient: np.ndarray) -> tuple[list[str], list[float]]:
    by_level = pl.DataFrame({"level": values, "patient": patient}).drop_nulls().group_by("level")
    common = by_level.agg(pl.len(), patients=pl.col("patient").n_unique()).filter(pl.col("patients") >= FEWEST)
    common = common.sort("len", "level", descending=[True, False]).head(_MOST_LEVELS)
    return common["level"].to_list(), (common["len"] / len(values)).to_list()


def _rounded(value: float, span: float = np.inf) -> float:
    """To three figures, or to a hundredth of the span if that is finer."""
    return float(round(value, 2 - int(np.floor(np.log10(min(abs(value), span) or 1)))))


def _skewness(values: np.ndarray) -> float:
    standardised = (values - values.mean()) / values.std()
    return abs(float((standardised * standardised) @ standardised)) / len(values)
