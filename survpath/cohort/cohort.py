"""A cohort: visit histories that have been read, checked and cut into slices."""

import builtins
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cells.words import distinct
from survpath.cohort.series import blank, with_series
from survpath.cohort.study import Study
from survpath.stats.outcome import Outcome

UNKNOWN = -1
FlowKind = Literal["read", "left out", "other"]


class Column(msgspec.Struct, frozen=True):
    """How a column's cells are parsed. Saved with a model, so that new visits are read as the cohort was."""

    kind: Literal["number", "text"]
    levels: list[str] = []  # of text: the spelling that stands for each value, sorted
    inputs: list[str] = []  # of a derived column: the columns of the file that it is computed from
    is_quantity: bool = False  # of a model's number: training saw more in it than 0 and 1

    def has_unseen(self, cells: pl.Series) -> bool:
        """Whether the column has levels, and some cell is none of them."""
        return bool(self.levels) and not set(distinct(cells)) <= set(self.levels)


class FlowStep(NamedTuple):
    """One line of the patient flow: how many patients and rows a step read, changed or left out."""

    step: str
    patients: int
    rows: int
    kind: FlowKind = "other"


def _visit_column(name: str) -> cached_property[np.ndarray]:
    return cached_property(lambda cohort: cohort.visits[name].to_numpy())


@dataclass(frozen=True, eq=False)
class Cohort:
    """Patients, their visits and their treatments.

    `patients` has `patient`, the ID as text, in an order that does not depend on the order of the file's rows.
    When re-staging it may also have what the file records of the outcome, which no model reads: `_event`,
    `_competing`, and `_ended` in days since time zero; and `_refused`, why a patient's rows could not be read.

    `visits` has one row per patient and day, sorted by both. Every value column stands under its short name, as
    Float64 or String, with the newest value recorded up to that visit, or null. Beside them:

    - `_patient`: the row in `patients`;  `_day`: days since time zero;  `_when`: the time as the file gave it
    - `_slice`: from 1, running on past the last slice; 0 before slice 1
    - `_newest`: whether this is the patient's newest visit in that slice
    - `_months_left`, `_event`, `_competing`: the outcome counted from this visit; absent when re-staging
    - `_treated:<name>`: whether that day's own cells say that a treatment was given; null if they are blank
    - `_rule:<sql>`: each listed rule of the study, on the visit's values; null where it cannot be decided
    - `_carried:<name>`: days since a value was measured, 0 if at this visit; absent if none was carried
    - `_far:<name>`: for a result such as `>200` the far end of its range, while the value column holds the near
      end; null for exact results, and absent if all are exact
    - `_exact:<name>`: a text column before its rare values were pooled; absent if it has none
    - `_unused:<name>`: not null from the visit at which a value that cannot be was set aside; mostly absent

    `treatments` has one row per treatment given: `_patient`, `_day` and `treatment`, sorted by the first two.
    """

    study: Study
    patients: pl.DataFrame
    visits: pl.DataFrame
    treatments: pl.DataFrame
    columns: dict[str, Column]
    feature_columns: dict[str, list[str]]  # the value columns that each feature reads
    rule_columns: dict[str, list[str]]  # the value columns that each listed rule reads
    flow: list[FlowStep] = field(default_factory=list)

    patient = _visit_column("_patient")  # for each visit, the patient's number
    day = _visit_column("_day")
    slice = _visit_column("_slice")
    newest = _visit_column("_newest")
    months_left = _visit_column("_months_left")
    event = _visit_column("_event")
    competing = _visit_column("_competing")

    def __len__(self) -> int:
        return self.patients.height

    def __repr__(self) -> str:
        return f"Cohort({len(self):,} patients, {self.visits.height:,} visits)"

    @cached_property
    def first_visit(self) -> np.ndarray:
        """For each patient, the row of their first visit; one more entry closes the last patient."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.patient, minlength=len(self)))])

    @cached_property
    def last_visit(self) -> np.ndarray:
        """For each patient, the row of their last visit."""
        return self.first_visit[1:] - 1

    @cached_property
    def slice_rows(self) -> np.ndarray:
        """(slices, patients): the newest visit of each patient in slice 1, 2, ..., or -1 if not seen in it."""
        count = self.study.slices.count
        rows = np.flatnonzero(self.newest & (self.slice >= 1) & (self.slice <= count))
        table = np.full((count, len(self)), -1, dtype=np.int32)
        table[self.slice[rows] - 1, self.patient[rows]] = rows
        return table

    @cached_property
    def feature_inputs(self) -> list[str]:
        """Every value column that some feature reads, once each."""
        return list(dict.fromkeys(name for names in self.feature_columns.values() for name in names))

    @cached_property
    def counts(self) -> np.ndarray:
        """For each visit, whether survival is counted from it. That can be told on the day, unlike `newest`.

        A row with no time left records the outcome, and is no visit to predict from. At time zero it still counts,
        as the patient would otherwise be lost, and only because they died so soon.
        """
        return (self.slice >= 1) & ((self.months_left > 0) | (self.day == 0))

    @property
    def refusals(self) -> pl.Series:
        """For each patient, why their rows could not be read; null if they could."""
        return self.patients.get_column("_refused", default=blank(len(self), pl.String))

    @property
    def fates(self) -> dict[str, int]:
        """How many patients had the event, a competing event or neither."""
        events, competing = (int(flags[self.last_visit].sum()) for flags in (self.event, self.competing))
        return {"events": events, "competing": competing, "censored": len(self) - events - competing}

    def visits_in(self, slice_: int) -> np.ndarray:
        """Every visit of a slice from which survival is counted."""
        return np.flatnonzero(self.counts & (self.slice == slice_))

    def first_of_each(self, rows: np.ndarray) -> np.ndarray:
        """Of some visits, in ascending order, each patient's first."""
        return rows[np.diff(self.patient[rows], prepend=-1) != 0]

    def outcome(self, rows: np.ndarray) -> Outcome:
        """In months from each of these visits."""
        competing = self.competing[rows] if self.study.competes else None
        return Outcome(self.months_left[rows], self.event[rows], self.patient[rows], competing)

    def with_causes_swapped(self) -> Self:
        """The same patients, with the competing event as the event."""
        return replace(self, visits=self.visits.with_columns(_event="_competing", _competing="_event"))

    def features_only(self) -> Self:
        """Without what no fit reads, which takes much memory in a large cohort."""
        unread = set(self.columns) - set(self.feature_inputs)
        twins = [f"{prefix}{name}" for name in unread for prefix in ("", "_far:", "_exact:")]
        ages = [f"_carried:{name}" for name in self.columns]
        return replace(self, visits=self.visits.drop(twins + ages, strict=False))

    def blocks(self, visits: int) -> Iterator[builtins.slice]:
        """Runs of about so many visits, each of whole patients."""
        edges = np.unique(np.append(self.first_visit[self.patient[::visits]], len(self.patient)))
        return starmap(slice, pairwise(edges.tolist()))

    def open_ended(self) -> Self:
        """With one more slice, which holds every visit after the study's last."""
        study, count = self.study, self.study.slices.count + 1
        study = msgspec.structs.replace(study, slices=msgspec.structs.replace(study.slices, count=count))
        newest = np.where(self.slice >= count, np.diff(self.patient, append=-1) != 0, self.newest)
        visits = with_series(
            self.visits, [pl.Series("_slice", np.minimum(self.slice, count)), pl.Series("_newest", newest)]
        )
        return replace(self, study=study, visits=visits)

    def earlier(self, happened: np.ndarray) -> np.ndarray:
        """For each visit, at how many of the patient's earlier visits something happened."""
        before = happened.cumsum() - happened
        return before - before[self.first_visit[self.patient]]

    def treatments_before(self, name: str, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
        """How often each patient had been given a treatment strictly before the matching day."""
        if name not in self._given:
            return np.zeros(len(patient), dtype=int)
        owner, given_on = self._given[name]
        counts = np.bincount(owner, minlength=len(self))
        rows = np.flatnonzero(counts[patient])
        # Complex numbers sort by their real part, then their imaginary part: by patient, then day.
        up_to = np.searchsorted(owner + 1j * given_on, patient[rows] + 1j * day[rows])
        found = np.zeros(len(patient), dtype=int)
        found[rows] = up_to - (counts.cumsum() - counts)[patient[rows]]
        return found

    @cached_property
    def _given(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each treatment that anyone had, the patients and the days."""
        names, owner, day = self.treatments["treatment"], *(self.treatments[c].to_numpy() for c in ("_patient", "_day"))
        given = {name: (names == pl.Series([name])).to_numpy() for name in distinct(names)}
        return {name: (owner[rows], day[rows]) for name, rows in given.items()}

    def take(self, patients: np.ndarray) -> Self:
        """The cohort of these patient numbers, in this order. A number given twice makes two patients."""

        def gather(table: pl.DataFrame) -> pl.DataFrame:
            counts = np.bincount(table["_patient"].to_numpy(), minlength=len(self))
            starts, sizes = (np.cumsum(counts) - counts)[patients], counts[patients]
            rows = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
            renumbered = np.repeat(np.arange(len(patients), dtype=np.int32), sizes)
            return table[rows].with_columns(_patient=pl.Series(renumbered))

        return replace(
            self, patients=self.patients[patients], visits=gather(self.visits), treatments=gather(self.treatments)
        )
