"""What the individual estimator sees of a visit: today's findings, their history, timing and earlier treatment."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cohort import DAYS_PER_MONTH, Cohort
from survpath.cohort.history import Histories, Lookback

# The kinds of linear term, which are penalised separately.
TODAY, CURVE, HISTORY, TIMING = range(4)
_VISITS_AT_ONCE = 20_000
_LOOKBACKS: list[Lookback] = ["now", "first", "previous", "highest", "lowest", "smoothed"]
_STAGES = 5  # the first four slices, and all later ones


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
    missing: np.ndarray  # (rows, findings)


class Design(msgspec.Struct, frozen=True, eq=False):
    findings: list[Finding]
    treatments: list[str]
    slice_days: float
    # (lookbacks, slices, findings): what stands in for an unknown value. Patients are far sicker at diagnosis than
    # at the average visit, so it is the mean at that stage of follow-up.
    typical: np.ndarray

    @classmethod
    def learn(cls, cohort: Cohort) -> Self:
        """Scales come from the values alone; no outcome is looked at."""
        histories = Histories(cohort.patient)
        scaled = (_scaled(finding, finding.read(cohort.visits), histories.before) for finding in _findings(cohort))
        findings = [finding for finding in scaled if finding]
        values, stage = _standardised(findings, cohort.visits), _stage(cohort.slice) == np.arange(_STAGES)[:, None]
        stage = (stage & (cohort.slice >= 1)).astype(float)
        totals = np.array([stage @ np.nan_to_num(histories.look_back(values, how)) for how in _LOOKBACKS])
        typical = (totals / (stage @ ~np.isnan(values) + 1)).round(4)
        return cls(findings, list(cohort.study.treatments), cohort.study.slices.months * DAYS_PER_MONTH, typical)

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
        histories, values = Histories(cohort.patient[block]), _standardised(self.findings, cohort.visits[block])
        sometimes_unknown, curved, changing = self._subsets()
        moving, stage = values.take(changing, axis=1), _stage(cohort.slice[block][rows])
        typical = self.typical.astype(np.float32)
        first, previous, highest, lowest, smoothed = (
            _filled(histories.look_back(moving, how)[rows], usual[:, changing], stage)
            for how, usual in zip(_LOOKBACKS[1:], typical[1:], strict=True)
        )
        missing, today = np.isnan(values[rows]), _filled(values[rows], typical[0], stage)
        unknown = 2 * missing[:, sometimes_unknown]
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
            missing,
        )

    def _subsets(self) -> list[list[int]]:
        return [
            [position for position, finding in enumerate(self.findings) if getattr(finding, trait)]
            for trait in ("sometimes_unknown", "curved", "changes")
        ]


def _standardised(findings: list[Finding], visits: pl.DataFrame) -> np.ndarray:
    values = np.empty((visits.height, len(findings)), dtype=np.float32)
    for position, finding in enumerate(findings):
        values[:, position] = finding.standardise(finding.read(visits))
    return values


def _stage(slices: np.ndarray) -> np.ndarray:
    return slices.clip(1, _STAGES) - 1


def _filled(values: np.ndarray, typical: np.ndarray, stage: np.ndarray) -> np.ndarray:
    rows, columns = np.isnan(values).nonzero()
    values[rows, columns] = typical[stage[rows], columns]
    return values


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
    low, high = rounded_outwards(low, high)
    if not high - low < 1e100:  # its variance would overflow
        return None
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


def rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """To three digits of each limit or of their span, whichever is finer, so that neither is a patient's own value."""

    def rounded(limit: float, outwards: Callable[[float], int], nudge: float) -> float:
        size = min(abs(limit), high - low)
        step = 10.0 ** (math.floor(math.log10(size)) - 2) if 1e-290 < size < math.inf else None
        return float(f"{outwards(limit / step + nudge) * step:.12g}") if step else limit

    return rounded(low, math.floor, 1e-6), rounded(high, math.ceil, -1e-6)


def _skewness(values: np.ndarray) -> float:
    standardised = (values - values.mean()) / values.std()
    return abs(float((standardised * standardised) @ standardised)) / len(values)
