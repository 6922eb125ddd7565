"""The rows of every table as one typed frame, in order of patient and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import as_dates
from survpath.cohort.cells.words import as_text, code, distinct
from survpath.cohort.cohort import Column
from survpath.cohort.expressions.kinds import time_kind
from survpath.cohort.reading.clock import moment, read_clocks
from survpath.cohort.reading.findings import DOUBTFUL, NOTED, NOWHERE, PLACE, REFUSED, Findings
from survpath.cohort.reading.origins import settle_origins
from survpath.cohort.reading.parsing import Parser
from survpath.cohort.reading.qualifiers import in_one_unit
from survpath.cohort.reading.status import parse_status, refuse_undated_deaths
from survpath.cohort.series import with_series
from survpath.cohort.slicing import derive, snap, with_far_end
from survpath.cohort.study.data import Data
from survpath.cohort.study.names import Names
from survpath.durations import DAYS_PER_UNIT
from survpath.errors import for_author

LIFETIME = 120 * 365.25  # days


@dataclass(frozen=True)
class Rows:
    """`frame` has the `PLACE` columns, the values, and whichever of these the study calls for.

    `_time`, `_zero`, `_end`, `_death` and `_stop` are days on the file's clock; `_time_left` and `_follow_up` are
    days; `_day` counts from time zero; `_status` is as `parse_status` gives it; `_visit` marks the visits;
    `_vague` those with a date whose day was filled in.
    """

    frame: pl.DataFrame
    patients: int
    dated: bool
    timed: bool
    unit: float  # in days

    def __getitem__(self, name: str) -> np.ndarray:
        return self.frame[name].to_numpy()

    def __len__(self) -> int:
        return self.frame.height

    def last_known(self, values: np.ndarray) -> np.ndarray:
        """For each patient, the last value that is not NaN."""
        known, last = ~np.isnan(values), np.full(self.patients, np.nan)
        last[self["_patient"][known]] = values[known]
        return last

    def any(self, holds: np.ndarray) -> np.ndarray:
        """For each patient, whether it holds on some row."""
        return np.bincount(self["_patient"][holds], minlength=self.patients) > 0

    def where(self, holds: np.ndarray) -> "Rows":
        return self if holds.all() else self.having(self.frame.filter(holds))

    def having(self, frame: pl.DataFrame) -> "Rows":
        return replace(self, frame=frame)

    def with_columns(self, **columns: np.ndarray) -> "Rows":
        return self.having(with_series(self.frame, (pl.Series(name, values) for name, values in columns.items())))

    def opens_day(self) -> np.ndarray:
        """For each row, whether it is its patient's first of that day."""
        return (np.diff(self["_patient"], prepend=-1) != 0) | (np.diff(self["_day"], prepend=np.nan) != 0)

    def first_of(self, patients: np.ndarray) -> np.ndarray:
        """For each row, whether it is the first of one of these patients."""
        return patients[self["_patient"]] & (np.diff(self["_patient"], prepend=-1) != 0)

    def places(self, holds: np.ndarray) -> pl.DataFrame:
        return self.frame[PLACE].filter(holds) if holds.any() else pl.DataFrame()

    def as_given(self, days: np.ndarray) -> pl.Series:
        """Days on the file's clock as its dates or numbers."""
        if self.dated:
            return as_dates(days)
        return pl.Series(days if self.unit == 1 else np.round(days / self.unit, 12), nan_to_null=True)

    def within_a_lifetime(self, days: np.ndarray, what: str, findings: Findings) -> "Rows":
        """Refuse placeholders such as 9999-12-31, and numbers that cannot be in the study's unit."""
        beyond = abs(days) > (LIFETIME if self.dated else 10_000 * 365.25)
        detail = f"{what} is more than a lifetime from the patient's other times. Correct it" + for_author(
            ", or check data.unit"
        )
        findings.add(REFUSED, "Impossible times", self.places(beyond), detail)
        return self.where(~beyond)

    def leave_out(self, patients: np.ndarray, why: str, findings: Findings, severity: str = DOUBTFUL) -> "Rows":
        """Drop these patients, counting them and listing each one's first row."""
        if not patients.any() or not (gone := patients[self["_patient"]]).any():
            return self
        first = self.places(gone).unique("_patient", keep="first", maintain_order=True)
        findings.add(severity, f"Left out: {why}", first)
        findings.count(f"Left out: {why}", first.height, gone.sum(), "left out")
        return self.where(~gone)


def gather_rows(
    parsers: list[Parser],
    kinds: dict[str, str],
    known: Mapping[str, Column],
    findings: Findings,
    until: Sequence[object],
) -> Rows:
    """`kinds` gains the columns whose kind only their cells can tell. Rows after any of `until` are left out."""
    data = parsers[0].data
    guessed = dict.fromkeys(name for parser in parsers for name in _value_names(parser) if name not in kinds)
    for name in guessed:
        kinds[name] = "text" if any(p.holds_text(name) for p in parsers if name in p.cells) else "number"
    settle_origins(parsers)
    values = [_values(parser, kinds, known) for parser in parsers]
    for name in guessed:
        if not any(frame[name].count() for frame in values if name in frame):
            del kinds[name]  # blank so far, so a later batch may tell
    clocks, dated = read_clocks(parsers, data)
    # Of the rows of one day the last counts, so patient tables go first and visit tables last.
    tables = sorted(zip(parsers, values, clocks, strict=True), key=lambda t: (t[0].part.timed, t[0].part.holds_visits))
    frames = [_with_roles(*table, dated=dated) for table in tables]
    frame = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal", rechunk=True)
    timed = any(parser.part.timed for parser in parsers)
    rows = Rows(frame, len(findings.patients), dated, timed, DAYS_PER_UNIT[data.unit])
    if not until:
        return _with_patient_values(_from_zero(rows, data, findings), parsers, findings)
    limit = min(moment(when, dated if len(rows) else None, data) for when in until) + 1e-5
    if timed:
        findings.overlook(rows.places(rows["_time"] > limit))
        rows = rows.where(~(rows["_time"] > limit))
    rows = _with_patient_values(_from_zero(rows, data, findings), parsers, findings)
    return rows.where(rows["_time"] <= limit)  # a patient table's row stands at time zero, which may be later


def _derived_roles(parser: Parser) -> list[str]:
    return [name for name in parser.roles.values() if name in parser.part.names.reads]


def _value_names(parser: Parser) -> list[str]:
    return list(dict.fromkeys([*parser.part.values, *parser.part.names.inputs(_derived_roles(parser))]))


def _values(parser: Parser, kinds: Mapping[str, str], known: Mapping[str, Column]) -> pl.DataFrame:
    columns = []
    for name in _value_names(parser):
        if kinds[name] == "number":
            near, far = in_one_unit(parser, name)
            parser.refuse_yes_or_no(near, known.get(name))
            columns += [near] if far is None else [near, far.alias(f"_far:{name}")]
        elif kinds[name] == "date":
            days = parser.dates(name, *parser.times(name))
            columns.append(as_dates(days).cast(pl.String).alias(name))
        else:
            columns.append(parser.texts(name, known[name].levels if name in known else []))
    frame = parser.places.hstack(columns)
    if roles := _derived_roles(parser):  # an outcome that is computed from the table's own columns
        for cells in derive(frame, parser.part.names, roles).select(dict.fromkeys(roles).keys()):
            parser.take_computed(cells, _time_kind(cells.name, parser.part.names, kinds))
    return _without_outcome_codes(parser, frame)


def _time_kind(name: str, names: Names, kinds: Mapping[str, str]) -> str | None:
    if (name := names.spell(name)) in names.reads:
        return time_kind(names.study.derived[name], lambda column: _time_kind(column, names, kinds))
    return "date" if kinds.get(name) == "date" else None


def _without_outcome_codes(parser: Parser, frame: pl.DataFrame) -> pl.DataFrame:
    """Where the status is also a finding, its codes for the outcome are no values of that finding."""
    data = parser.data
    name = parser.part.names.spell(data.event or "")
    if not data.ends_at_last_row or name not in parser.part.values:
        return frame
    codes, texts = set(map(code, [*(data.event_values or [1]), *data.competing_values])), as_text(frame[name])
    ended = texts.is_in([text for text in distinct(texts) if code(text) in codes]).fill_null(False)
    return frame.with_columns(frame[name].set(ended, None))


def _with_roles(parser: Parser, values: pl.DataFrame, clock: dict[str, np.ndarray], *, dated: bool) -> pl.DataFrame:
    roles, unit = parser.roles, DAYS_PER_UNIT[parser.data.unit]
    columns = {**clock, "visit": np.full(values.height, parser.part.holds_visits)}
    columns |= {key: parser.span(roles[key]) * unit for key in ("time_left", "follow_up") if key in roles}
    if "event" in roles:
        columns["status"] = parse_status(parser)
    elif "death" in roles and not parser.data.event:
        refuse_undated_deaths(parser)
    if parser.part.source.missing_day and clock:
        columns["vague"] = np.any([parser.lacks_day(roles[key]) for key in clock], axis=0)
    frame = values.hstack([pl.Series(f"_{key}", column) for key, column in columns.items()])
    if "time" not in clock:
        return frame
    undated = np.isnan(clock["time"])
    if dated and (hours := parser.hours(roles["time"])) is not None and (hours > 0).any():
        frame = frame.hstack([hours.alias("_hour")])
        if parser.data.unit == "hours":
            check = "Dates count in whole days, so a day's rows are one visit. To keep the hours, give times as numbers"
            parser.findings.add(DOUBTFUL, check, NOWHERE)
    if not undated.any():
        return frame
    remedy = "is no time. Fill it in, or delete the row"
    parser.refuse("Rows without a time", roles["time"], remedy, parser.is_blank(roles["time"]))
    return frame.filter(~undated)


def _from_zero(rows: Rows, data: Data, findings: Findings) -> Rows:
    """Count the days from each patient's time zero, and sort."""
    patient = rows["_patient"]
    time = rows["_time"] if rows.timed else np.full(len(patient), np.nan)
    zero = np.full(rows.patients, np.nan)
    if "_zero" in rows.frame:
        np.fmin.at(zero, patient, rows["_zero"])
        differs = abs(rows["_zero"] - zero[patient]) > 1e-3
        remedy = "this patient's rows disagree on time zero. Correct one"
        findings.add(REFUSED, "Rows that disagree on time zero", rows.places(differs), remedy, str(data.zero))
    elif isinstance(data.zero, float) or not rows.timed:
        zero[:] = data.zero * rows.unit if isinstance(data.zero, float) else 0
    else:
        visits = rows["_visit"]
        np.fmin.at(zero, patient, time if visits.all() else np.where(visits, time, np.nan))
    since = zero[patient]
    time = np.where(np.isnan(time), since, time)
    rows = rows.with_columns(_zero=since, _time=time, _day=snap(time - since))
    if rows.timed and data.zero is None and "_follow_up" in rows.frame and not rows.dated:
        late = rows.places((rows["_day"] == 0) & (since != 0) & (abs(since) < 7000))
        check = "Follow-up is counted from a first visit that is not at time 0; if it counts from 0, set data.zero = 0"
        findings.add(DOUBTFUL, check, late)
    why = "no visit" if data.zero is None else "no time zero"
    rows = rows.leave_out(np.isnan(zero), why, findings)
    rows = rows.within_a_lifetime(rows["_day"], "this row's time", findings)
    if "_hour" in rows.frame:
        ordered = rows.frame.sort("_patient", "_day", pl.col("_hour").fill_null(0), maintain_order=True)
        return rows.having(ordered.drop("_hour"))
    step, later = np.diff(rows["_patient"]), np.diff(rows["_day"]) >= 0
    if ((step > 0) | ((step == 0) & later)).all():
        return rows
    return rows.having(rows.frame.sort("_patient", "_day", maintain_order=True))


def _with_patient_values(rows: Rows, parsers: list[Parser], findings: Findings) -> Rows:
    """A patient table's values hold at every visit. Its row is itself a visit only if time zero is stated."""
    if len(parsers) == 1:
        return rows
    names = parsers[0].part.names
    static = [number for number, parser in enumerate(parsers) if not parser.part.timed]
    repeated = {name for parser in parsers if parser.part.timed for name in parser.part.values}
    frame, of_patient = rows.frame, np.isin(rows["_table"], static)
    for name in dict.fromkeys(name for number in static for name in parsers[number].part.values):
        if name not in repeated:
            filled = frame[name].is_not_null().to_numpy()
            source = rows.last_known(np.where(filled, np.arange(frame.height), np.nan))[rows["_patient"]]
            source = pl.Series(source).cast(pl.UInt32, strict=False)
            differs = (frame[name] != frame[name].gather(source)).fill_null(False).to_numpy()
            remedy = "the patient has another value on another row. Correct one" + for_author(
                ", or name this table's time column"
            )
            findings.add(REFUSED, "Patient rows that disagree", rows.places(differs), remedy, names.header(name))
            frame = frame.with_columns(frame[c].gather(source) for c in with_far_end(frame, name))
    rows = rows.having(frame)
    if rows.timed:
        dated = rows["_visit"] & ~of_patient
        if names.study.data.zero is None:
            return rows.with_columns(_visit=dated)
        alone = rows.places(~rows.any(dated)[rows["_patient"]] & rows["_visit"])
        findings.add(NOTED, "Patients without visits; the patient table's values stand at time zero", alone)
    return rows
