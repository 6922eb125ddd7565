"""What the individual estimator sees of a visit: today's findings, their history, timing and earlier treatment."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import Cohort
from survpath.cohort.history import Histories, Lookback
from survpath.durations import DAYS_PER_MONTH
from survpath.model.encoding import Covariate, covariates_of, learn_findings

# The kinds of linear term, which are penalised separately.
TODAY, CURVE, HISTORY, TIMING = range(4)
TIMING_TITLE = "timing of visits"
_VISITS_AT_ONCE = 20_000
_LOOKBACKS: list[Lookback] = ["now", "first", "previous", "highest", "lowest", "smoothed"]
_STAGES = 5  # the first four slices, and all later ones


class Series(msgspec.Struct, frozen=True, omit_defaults=True):
    """A covariate that is followed from visit to visit, and which further terms it gets."""

    title: str
    covariate: Covariate
    curved: bool = False
    changes: bool = False
    sometimes_unknown: bool = False


class Inputs(NamedTuple):
    linear: np.ndarray  # (rows, terms)
    trees: np.ndarray
    missing: np.ndarray  # (rows, findings)


class Design(msgspec.Struct, frozen=True, eq=False):
    series: list[Series]
    treatments: list[str]
    slice_days: float
    # (lookbacks, slices, findings): what stands in for an unknown value. Patients are far sicker at diagnosis than
    # at the average visit, so it is the mean at that stage of follow-up.
    typical: np.ndarray

    @classmethod
    def learn(cls, cohort: Cohort) -> Self:
        """Scales come from the values alone; no outcome is looked at."""
        histories = Histories(cohort.patient)
        series = list(_series(cohort, histories.before))
        values = _standardised(series, cohort.visits)
        stage = ((_stage(cohort.slice) == np.arange(_STAGES)[:, None]) & (cohort.slice >= 1)).astype(float)
        totals = np.array([stage @ np.nan_to_num(histories.look_back(values, how)) for how in _LOOKBACKS])
        typical = (totals / (stage @ ~np.isnan(values) + 1)).round(4)
        return cls(series, list(cohort.study.treatments), cohort.study.slices.months * DAYS_PER_MONTH, typical)

    def terms(self) -> list[tuple[str, int]]:
        """What each linear term is about, and its kind."""
        titles = [each.title for each in self.series]
        unknown, curved, changing = ([titles[i] for i in chosen] for chosen in self._subsets())
        return [
            *((title, TODAY) for title in titles),
            *((title, CURVE) for title in unknown + curved * 3),
            *((title, HISTORY) for title in changing * 5),
            *[(TIMING_TITLE, TIMING)] * 4,
            *((f"earlier {name}", TIMING) for name in self.treatments for _ in range(3)),
        ]

    def inputs(self, cohort: Cohort, rows: np.ndarray) -> Iterator[Inputs]:
        """For the given visits, in ascending order, a block of whole patients at a time."""
        given = [cohort.treatments_before(name, cohort.patient, cohort.day) for name in self.treatments]
        for block in cohort.blocks(_VISITS_AT_ONCE):
            wanted = rows[rows.searchsorted(block.start) : rows.searchsorted(block.stop)] - block.start
            if len(wanted):
                yield self._block(cohort, block, wanted, [counts[block] for counts in given])

    def _block(self, cohort: Cohort, block: slice, rows: np.ndarray, given: list[np.ndarray]) -> Inputs:
        histories = Histories(cohort.patient[block])
        values = _standardised(self.series, cohort.visits[block])
        sometimes_unknown, curved, changing = self._subsets()
        moving = values.take(changing, axis=1)
        stage = _stage(cohort.slice[block][rows])
        typical = self.typical.astype(np.float32)
        first, previous, highest, lowest, smoothed = (
            _filled(histories.look_back(moving, how)[rows], usual[:, changing], stage)
            for how, usual in zip(_LOOKBACKS[1:], typical[1:], strict=True)
        )
        missing = np.isnan(values[rows])
        today = _filled(values[rows], typical[0], stage)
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
            [position for position, each in enumerate(self.series) if getattr(each, trait)]
            for trait in ("sometimes_unknown", "curved", "changes")
        ]


def _standardised(series: list[Series], visits: pl.DataFrame) -> np.ndarray:
    values = np.empty((visits.height, len(series)), dtype=np.float32)
    for position, each in enumerate(series):
        values[:, position] = each.covariate.standardise(each.covariate.read(visits))
    return values


def _stage(slices: np.ndarray) -> np.ndarray:
    return slices.clip(1, _STAGES) - 1


def _filled(values: np.ndarray, typical: np.ndarray, stage: np.ndarray) -> np.ndarray:
    rows, columns = np.isnan(values).nonzero()
    values[rows, columns] = typical[stage[rows], columns]
    return values


def _series(cohort: Cohort, before: np.ndarray) -> Iterator[Series]:
    titles = {name: name for name in cohort.feature_inputs}
    for feature, listed in cohort.study.features.items():
        for sql in [] if listed == "auto" else listed:
            reads = cohort.rule_columns[sql]
            titles[f"_rule:{sql}"] = reads[0] if len(reads) == 1 else feature
    for covariate in covariates_of(learn_findings(cohort.visits[list(titles)], cohort.patient)):
        if covariate.asks == "unknown":  # here a blank is filled by stage of follow-up, and flagged after that
            continue
        values = covariate.read(cohort.visits)
        known = values[np.isfinite(values)]
        yield Series(
            titles[covariate.column],
            covariate,
            curved=len(np.unique(known)) > 3,
            changes=bool((np.abs(values - values[before]) > 0).any()),
            sometimes_unknown=len(known) < len(values),
        )
