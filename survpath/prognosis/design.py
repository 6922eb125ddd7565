"""What the individual estimator sees of a visit: today's findings, their history, timing and earlier treatment."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cohort import DAYS_PER_MONTH, Cohort
from survpath.cohort.history import Histories

# The kinds of linear term, which are penalised separately.
TODAY, CURVE, HISTORY, TIMING = range(4)
_VISITS_AT_ONCE = 20_000


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """One number read from a visit, and how it is put on a standard scale."""

    title: str
    column: str
    level: str | None = None  # of a text column: 1 for this level, 0 for the others
    low: float = 0.0  # values are held within low and high, so that a wild one cannot dominate
    high: float = 1.0
    log_offset: float | None = None  # for a skewed value, its logarithm is used after adding this
    mean: float = 0.0
    spread: float = 1.0
    curved: bool = False
    changes: bool = False
    sometimes_unknown: bool = False

    def read(self, visits: pl.DataFrame) -> np.ndarray:
        values = visits[self.column]
        return (values if self.level is None else values == self.level).cast(pl.Float64).to_numpy()

    def standardise(self, values: np.ndarray) -> np.ndarray:
        values = values.clip(self.low, self.high)
        return ((values if self.log_offset is None else np.log(values + self.log_offset)) - self.mean) / self.spread


class Inputs(NamedTuple):
    linear: np.ndarray  # (rows, terms)
    trees: np.ndarray


class Design(msgspec.Struct, frozen=True):
    findings: list[Finding]
    treatments: list[str]
    slice_days: float

    @classmethod
    def learn(cls, cohort: Cohort) -> Self:
        """Scales come from the values alone; no outcome is looked at."""
        before = Histories(cohort.patient).before
        found = [_scaled(finding, finding.read(cohort.visits), before) for finding in _findings(cohort)]
        slice_days = cohort.study.slices.months * DAYS_PER_MONTH
        return cls([finding for finding in found if finding], list(cohort.study.treatments), slice_days)

    def terms(self) -> list[tuple[str, int]]:
        """What each linear term is about, and its kind."""
        titles = [finding.title for finding in self.findings]
        unknown, curved, changing = ([titles[i] for i in chosen] for chosen in self._subsets())
        return [
            *((title, TODAY) for title in titles),
            *((title, CURVE) for title in unknown + curved * 3),
            *((title, HISTORY) for title in changing * 5),
            *[("timing of visits", TIMING)] * 4,
            *((f"earlier {name}", TIMING) for name in self.treatments for _ in range(3)),
        ]

    def inputs(self, cohort: Cohort, rows: np.ndarray) -> Iterator[Inputs]:
        """For the given visits, in ascending order, a block of whole patients at a time."""
        given = [cohort.treatments_before(name, cohort.patient, cohort.day) for name in self.treatments]
        edges = np.unique(np.append(cohort.first_visit[cohort.patient[::_VISITS_AT_ONCE]], len(cohort.patient)))
        for start, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            wanted = rows[rows.searchsorted(start) : rows.searchsorted(end)] - start
            if len(wanted):
                yield self._block(cohort, slice(start, end), wanted, [counts[start:end] for counts in given])

    def _block(self, cohort: Cohort, block: slice, rows: np.ndarray, given: list[np.ndarray]) -> Inputs:
        histories, visits = Histories(cohort.patient[block]), cohort.visits[block]
        values = np.empty((visits.height, len(self.findings)), dtype=np.float32)
        for position, finding in enumerate(self.findings):
            values[:, position] = finding.standardise(finding.read(visits))
        sometimes_unknown, curved, changing = self._subsets()
        moving = values.take(changing, axis=1)
        first, previous, highest, lowest, smoothed = (
            _or_average(histories.look_back(moving, how)[rows])
            for how in ("first", "previous", "highest", "lowest", "smoothed")
        )
        unknown, today = 2 * np.isnan(values[rows][:, sometimes_unknown]), _or_average(values[rows])
        bent, moved = today[:, curved], today[:, changing]
        bends = [np.maximum(bent - 0.7, 0), np.minimum(bent + 0.7, 0), np.abs(bent)]
        changes = [figure - moved for figure in (first, previous, highest, lowest, smoothed)]

        day, before = cohort.day[block], histories.before[rows]
        timing = [
            np.log1p(np.maximum(day[rows], 0).round(3) / self.slice_days),
            np.log1p(3 * (day[rows] - day[before]).round(3) / self.slice_days),
            np.log1p(histories.earlier_visits[rows]),
            2 * histories.is_first[rows],
        ]
        for counts in given:
            timing += [2 * (counts[rows] > 0), np.log1p(counts[rows]), 2 * (counts[rows] > counts[before])]
        timed = np.column_stack(timing)
        return Inputs(
            np.concatenate([today, unknown, *bends, *changes, timed], axis=1, dtype=float),
            np.concatenate(
                [today, unknown, timed, first, highest, lowest, smoothed, *changes[:2]], 1, dtype=np.float32
            ),
        )

    def _subsets(self) -> list[list[int]]:
        return [
            [position for position, finding in enumerate(self.findings) if getattr(finding, trait)]
            for trait in ("sometimes_unknown", "curved", "changes")
        ]


def _or_average(standardised: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(standardised), 0, standardised)


def _findings(cohort: Cohort) -> Iterator[Finding]:
    for name in cohort.feature_inputs:
        column = cohort.columns[name]
        if column.kind == "number":
            yield Finding(name, name)
        else:
            yield from (Finding(name, name, level) for level in column.levels[len(column.levels) == 2 :])
    for feature, listed in cohort.study.features.items():
        for sql in [] if listed == "auto" else listed:
            reads = cohort.rule_columns[sql]
            yield Finding(reads[0] if len(reads) == 1 else feature, f"_rule:{sql}")


def _scaled(finding: Finding, values: np.ndarray, before: np.ndarray) -> Finding | None:
    known = values[np.isfinite(values)]
    distinct = np.unique(known)
    if len(distinct) < 2:
        return None
    low, high = np.quantile(known, [0.005, 0.995]).tolist()
    if low == high or len(distinct) == 2:
        low, high = distinct[[0, -1]].tolist()
    held, offset = known.clip(low, high), None
    if low >= 0 and len(distinct) > 10:
        shift = 0.0 if low > 0 else float(np.quantile(known[known > 0], 0.1))
        if _skewness(held) > max(1, _skewness(np.log(held + shift))):
            held, offset = np.log(held + shift), shift
    return msgspec.structs.replace(
        finding,
        low=low,
        high=high,
        log_offset=offset,
        mean=float(f"{held.mean():.12g}"),
        # A yes/no finding is scaled as if half the patients had it, so that a rare one is not blown up.
        spread=float(f"{(high - low) / 2 if len(distinct) == 2 else held.std():.12g}"),
        curved=len(distinct) > 3,
        changes=bool((np.abs(values - values[before]) > 0).any()),
        sometimes_unknown=len(known) < len(values),
    )


def _skewness(values: np.ndarray) -> float:
    standardised = (values - values.mean()) / values.std()
    return abs(float((standardised * standardised) @ standardised)) / len(values)
