"""What a fitted thing knows of its training data, and the one way in which other data reach it."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import Cohort, Names, Study, StudyLike, name_key
from survpath.cohort.cohort import Column
from survpath.cohort.rare import FEWEST, RARE, with_known_levels, with_rare_pooled
from survpath.cohort.reading import read_cohort, read_visits
from survpath.cohort.study.layout import laid_out
from survpath.durations import Length, horizons_in
from survpath.errors import AbsentColumnError, DataError, StudyError, SurvpathWarning
from survpath.model.case_mix import Usual, case_mix_of
from survpath.model.horizons import YEAR, followed_for, time_unit, usual_horizon
from survpath.model.notes import Note, RowNotes
from survpath.model.profile import Profile
from survpath.model.ranges import Range
from survpath.model.reading import rival_inputs
from survpath.model.screening import note_histories, possible_values, set_aside, unlike_columns, warn_of_differences
from survpath.model.vocabulary import Vocabulary


class Schema(msgspec.Struct, frozen=True, dict=True):
    """It holds no patient's row or ID, and no file name or query."""

    study: Study
    columns: dict[str, Column]
    ranges: dict[str, Range]  # of each numeric column
    flags: list[str]  # the numeric columns that held only 0 and 1
    dated: bool  # whether visits have dates, not numbers
    usual_horizon: float = YEAR  # shorter if follow-up was
    was_net_unasked: bool = False  # saved in a format that counted competing events as censored
    followed: float | None = None  # months after time zero, for which several patients were followed
    profiles: dict[str, Profile] = {}  # of each column of the file
    case_mix: dict[str, Usual] = {}  # of each feature's columns, in slice 1
    years: Range | None = None  # in which patients were first seen

    @classmethod
    def of(cls, cohort: Cohort, rows: np.ndarray | None = None) -> "Schema":
        """The ranges are those of the visits at `rows`; by default of all."""
        cohort = with_rare_pooled(cohort) if len(cohort) < FEWEST else cohort  # reading leaves so few as they are
        numbers = cohort.visits.select(name for name, column in cohort.columns.items() if column.kind == "number")
        measured = [values if rows is None else values.gather(rows) for values in numbers]
        patient = cohort.patient if rows is None else cohort.patient[rows]
        ranges = {values.name: seen for values in measured if (seen := Range.of(values.to_numpy(), patient))}
        within_unit = [values for values in measured if set(ranges.get(values.name, [2])) <= {0, 1}]
        flags = [values.name for values in within_unit if ((values == 0) | (values == 1)).all()]
        rivals = set(map(name_key, rival_inputs(cohort.study))) - set(map(name_key, cohort.feature_inputs))
        recorded = [name for name, column in cohort.columns.items() if not (column.inputs or name_key(name) in rivals)]
        profiles = {name: Profile.of(cohort, name) for name in recorded}
        columns = {
            name: msgspec.structs.replace(column, is_quantity=name in ranges and name not in flags)
            for name, column in cohort.columns.items()
        }
        dated = cohort.visits["_when"].dtype == pl.Date
        return cls(
            _without_sources(cohort.study),
            columns,
            ranges,
            flags,
            dated,
            usual_horizon(cohort),
            followed=followed_for(cohort),
            profiles=profiles,
            case_mix=case_mix_of(cohort),
            years=_years(cohort) if dated else None,
        )

    @property
    def horizons(self) -> list[float]:
        """Those that are shown."""
        return horizons_in(self.study.outcome.horizons or self.usual_horizon)

    def horizons_for(self, asked: Length | Iterable[Length] | None) -> list[float]:
        """Those of a table. Unless someone has chosen, the 12-month columns are there even if they must be empty."""
        return horizons_in((self.study.outcome.horizons or [self.usual_horizon, YEAR]) if asked is None else asked)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.study, time_unit(self.study, self.usual_horizon), self.flags)

    @property
    def cautions(self) -> list[Note]:
        return [Note("refit net")] if self.was_net_unasked else []

    def visits(self, data: Any, *, as_of: Any = None, **reading: Any) -> Cohort:
        """New visits, which need no outcomes, parsed and sliced as in training. The keywords are `read_visits`'s."""
        if not isinstance(data, Cohort):
            cohort = read_visits(data, self.study, self.columns, as_of=as_of, screen=self.screen, **reading)
            warn_of_differences(cohort, self.profiles, self.columns)
            return cohort
        if as_of is not None or reading.get("alive_on") is not None:
            raise TypeError("as_of and alive_on apply while visits are read: pass the file or frame, not a Cohort")
        return self._checked(data)

    def screen(self, rows: pl.DataFrame) -> list[pl.Series]:
        return set_aside(rows, self.flags, self._possible)

    @cached_property
    def _possible(self) -> dict[str, Range]:
        return possible_values(self.ranges, self.study.units)

    def cohort(self, data: Any, study: StudyLike | None = None) -> Cohort:
        """Patients with outcomes, by default in the layout of the training data."""
        if isinstance(data, Cohort):
            return self._checked(read_cohort(data, study))
        cohort = self._checked(read_cohort(data, study or self.study, columns=self.columns))
        if empty := [name for name in cohort.feature_inputs if not cohort.visits[name].count()]:
            warnings.warn(f"These data have nothing for: {', '.join(empty)}.", SurvpathWarning, stacklevel=3)
        return cohort

    def other_cohort(self, data: Any, layout: StudyLike | None, extra: Iterable[str] = ()) -> Cohort:
        """Another hospital's patients with outcomes. `layout` says where their columns are; the rest is the model's."""
        if isinstance(data, Cohort):
            cohort = self.cohort(data, layout)
        else:
            study = laid_out(self.study, layout, outcomes=True)
            try:
                cohort = read_cohort(data, study, extra=extra, columns=self.columns)
            except AbsentColumnError as error:
                if layout:
                    raise
                raise DataError(
                    f"{error} If these data are laid out otherwise, give their study with --study."
                ) from None
            cohort = replace(cohort, study=msgspec.structs.replace(cohort.study, derived=self.study.derived))
            cohort = self.cohort(cohort)
        if cohort.study.competes != self.study.competes:
            has = "has" if self.study.competes else "has no"
            raise StudyError(f"The model {has} competing events, and these data must match. See data.competing_values.")
        if not any(cohort.visits[name].count() for name in cohort.feature_inputs):
            names, remedy = (
                ", ".join(cohort.feature_inputs[:30]),
                "Name them under [rename], in a study given with --study.",
            )
            raise DataError(f"These data have none of the model's columns ({names}). {remedy}")
        return cohort

    def doubts_about(self, cohort: Cohort) -> Iterator[str]:
        """Signs that another cohort's columns do not mean what they did in training."""
        label = self.vocabulary.label
        if empty := [label(name) for name in cohort.feature_inputs if not cohort.visits[name].count()]:
            yield f"These data have nothing for {', '.join(empty)}, which the model then takes as unknown."
        yield from unlike_columns(cohort, self.profiles, self.columns, lambda name: f"'{label(name)}'")

    def prepare(self, cohort: Cohort) -> Cohort:
        """Make unknown each text value that training never saw, and each listed rule that it would decide.

        If training had enough rare values to learn from, the text joins those.
        """
        texts = [name for name in cohort.feature_inputs if self.columns[name].has_unseen(cohort.visits[name])]
        if not texts:
            return cohort
        values = [
            pl.when(~self.is_unseen(name))
            .then(name)
            .when(self.is_unseen(name) & (RARE in self.columns[name].levels))
            .then(pl.lit(RARE))
            for name in texts
        ]
        rules = [
            pl.when(self.unseen_in(sql, names).is_null()).then(pl.col(f"_rule:{sql}"))
            for sql, names in cohort.rule_columns.items()
        ]
        return replace(cohort, visits=cohort.visits.with_columns(*values, *rules))

    def is_unseen(self, name: str) -> pl.Expr:
        return ~pl.col(name).is_in(self.columns[name].levels)

    def unseen_in(self, sql: str, names: Iterable[str]) -> pl.Expr:
        """Text in these columns that training never saw and the condition does not name. A slip would make it false."""
        if "like" in sql.lower():  # a pattern is meant for text that nobody listed
            names = []
        unseen = [
            pl.when(
                self.is_unseen(name),
                ~pl.lit(sql.lower()).str.contains("'" + pl.col(name).str.to_lowercase() + "'", literal=True),
            ).then(name)
            for name in names
            if name in self.columns and self.columns[name].levels
        ]
        return pl.coalesce(*unseen, pl.lit(None, pl.String))

    def note_ranges(self, notes: RowNotes, table: Iterable[pl.Series]) -> None:
        """Note each value of these columns that lies outside the range seen in training."""
        for values in table:
            if seen := self.ranges.get(values.name):
                notes.add(seen.excludes(values.to_numpy()), "outside range", name=values.name, **seen._asdict())

    def note_histories(self, notes: RowNotes, cohort: Cohort, rows: np.ndarray) -> None:
        """Note what is odd in these visits' histories, which the visit's own values do not show."""
        for name in cohort.feature_inputs:
            if (seen := self.ranges.get(name)) and (outside := seen.excludes(cohort.visits[name].to_numpy())).any():
                notes.add(
                    (cohort.earlier(outside)[rows] > 0) & ~outside[rows], "earlier outside", name=name, **seen._asdict()
                )
        note_histories(notes, cohort, rows, self.profiles)

    def _checked(self, cohort: Cohort) -> Cohort:
        """Refuse a cohort that was read in a way that gives its values another meaning."""
        for table in ("slices", "features", "derived", "treatments"):
            if self.study.meaning_of(table) != cohort.study.meaning_of(table):
                raise StudyError(
                    f"The model was fitted with another [{table}] than these data were read with. "
                    "Read them with the model's own study, or pass the file or frame itself."
                )
        for name in cohort.feature_inputs:
            ours, theirs = self.columns[name], cohort.columns[name]
            spellings = {*ours.levels, *theirs.levels}
            if ours.kind != theirs.kind or len({level.casefold() for level in spellings}) < len(spellings):
                raise StudyError(f"'{name}' is written otherwise than in training. Pass the file or frame itself.")
        return with_known_levels(cohort, self.columns)


def _years(cohort: Cohort) -> Range | None:
    years = cohort.visits["_when"].gather(cohort.first_visit[:-1]).dt.year().cast(pl.Float64).to_numpy()
    return Range.shared(years, np.arange(len(years)))


def _without_sources(study: Study) -> Study:
    """Without file names, queries, or a list of patients to include."""
    changed = msgspec.structs.replace
    names, include = Names(study), study.data.include
    ids = names.header_keys([study.data.patient] if study.data.patient else [])
    if include and ids & names.header_keys(names.read_by(include)):
        include = None
    tables = {name: changed(table, file=None, query=None) for name, table in study.tables.items()}
    return changed(study, data=changed(study.data, query=None, include=include), tables=tables)
