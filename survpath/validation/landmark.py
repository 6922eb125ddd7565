"""The reference that any new model should match: one Cox model per slice, on the study's features at that visit."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.stats.accuracy import reaches
from survpath.stats.cox import breslow, fit_cox
from survpath.validation.predictors import Learned, Prediction, no_answer, scored_visits

COX = "cox"
_RIDGE = 5.0  # on standardised columns: a normal prior with a hazard ratio of 1.56 per SD as its spread
_MOST_LEVELS = 20


class _Number(NamedTuple):
    lowest: float
    median: float
    highest: float
    log_offset: float | None  # for a column with a long right tail
    has_gaps: bool

    @classmethod
    def learn(cls, column: pl.Series) -> Self:
        known = column.drop_nulls().cast(pl.Float64)
        values = known.to_numpy()
        lowest, median, highest = np.quantile(values, (0.005, 0.5, 0.995), method="nearest")
        skewed = lowest >= 0 and known.n_unique() > 10 and (known.skew() or 0) > 1
        offset = (0.0 if lowest > 0 else float(np.median(values[values > 0])) / 10) if skewed else None
        return cls(lowest, median, highest, offset, column.has_nulls())

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        values = column.cast(pl.Float64, strict=False).to_numpy()
        filled = np.clip(np.nan_to_num(values, nan=self.median), self.lowest, self.highest)
        scaled = filled if self.log_offset is None else np.log(filled + self.log_offset)
        return [scaled, np.isnan(values)] if self.has_gaps else [scaled]


class _Text(NamedTuple):
    levels: list[str | None]  # all but the commonest

    @classmethod
    def learn(cls, column: pl.Series) -> Self:
        counts = column.rename("level").value_counts().sort("count", "level", descending=True)
        return cls(counts["level"][1:_MOST_LEVELS].to_list())

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        return [column.cast(pl.String).eq_missing(level).to_numpy() for level in self.levels]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Features as standardised numbers: wild values clipped, long tails logged, gaps filled and flagged."""

    columns: dict[str, _Number | _Text]
    mean: np.ndarray | float = 0.0
    spread: np.ndarray | float = 1.0

    @classmethod
    def learn(cls, cohort: Cohort, rows: np.ndarray) -> Self:
        names = [
            name
            for feature, rules in cohort.study.features.items()
            for name in (cohort.feature_columns[feature] if rules == "auto" else [f"_rule:{rule}" for rule in rules])
        ]
        columns = {
            column.name: (_Text if column.dtype == pl.String else _Number).learn(column)
            for column in (cohort.visits[name].gather(rows) for name in names)
            if column.n_unique() > 1
        }
        x = cls(columns).encode(cohort, rows)
        return (
            cls(columns, x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)) if x.size else cls({})
        )

    def encode(self, cohort: Cohort, rows: np.ndarray) -> np.ndarray:
        parts = [part for name, kind in self.columns.items() for part in kind.encode(cohort.visits[name].gather(rows))]
        return (np.column_stack([np.empty((len(rows), 0)), *parts]) - self.mean) / self.spread


class CoxPredictor(NamedTuple):
    """A ridge Cox model, with the training rows that its baseline hazard is read from."""

    coefficients: np.ndarray
    time: np.ndarray
    event: np.ndarray
    log_hazards: np.ndarray

    @classmethod
    def learn(cls, time: np.ndarray, event: np.ndarray, x: np.ndarray, ridge: float = _RIDGE) -> Self:
        beta = fit_cox(time, event, x, ridge=ridge).coefficients if x.size and event.any() else np.zeros(x.shape[1])
        return cls(beta, time, event, x @ beta)

    def predict(self, x: np.ndarray, months: np.ndarray) -> Prediction:
        risk = (x * self.coefficients).sum(axis=1)  # unlike BLAS, this gives equal rows exactly equal risks
        baseline = breslow(self.time, self.event, self.log_hazards, months)
        baseline[[not reaches(self.time, self.event, month) for month in months]] = np.nan
        return Prediction(risk, np.exp(-np.outer(np.exp(risk), baseline)))


def learn_landmark_cox(cohort: Cohort) -> Learned:
    encoder = Encoder.learn(cohort, np.flatnonzero(scored_visits(cohort)))
    by_slice = {
        slice_: CoxPredictor.learn(cohort.months_left[rows], cohort.event[rows], encoder.encode(cohort, rows))
        for slice_ in range(1, cohort.study.slices.count + 1)
        if len(rows := cohort.rows_with_time_left(slice_))
    }
    return Learned({COX: partial(_predict, encoder, by_slice)})


def _predict(
    encoder: Encoder, by_slice: dict[int, CoxPredictor], cohort: Cohort, rows: np.ndarray, months: np.ndarray
) -> Prediction:
    found, x = no_answer(len(rows), len(months)), encoder.encode(cohort, rows)
    for slice_, model in by_slice.items():
        here = cohort.slice[rows] == slice_
        found.risk[here], found.survival[here] = model.predict(x[here], months)
    return found
