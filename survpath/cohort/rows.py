"""The rows of every table as one typed frame, in order of patient and time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import serial_days
from survpath.cohort.cohort import Column
from survpath.cohort.findings import DOUBTFUL, NOTED, PLACE, REFUSED, Findings
from survpath.cohort.parsing import CLOCK_ROLES, Parser
from survpath.cohort.slicing import derive, snap
from survpath.cohort.study.data import DAYS_PER_UNIT, Data
from survpath.cohort.study.names import Names
from survpath.errors import DataError, StudyError


@dataclass(frozen=True)
class Rows:
    """`frame` has the `PLACE` columns, the values, and whichever of these the study calls for.

    `_time`, `_zero`, `_end`, `_death` and `_stop` are days on the file's clock; `_time_left` and `_follow_up` are
    days; `_day` counts from time zero; `_status` is as `Parser.status` gives it; `_visit` marks the visits.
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
        return Rows(frame, self.patients, self.dated, self.timed, self.unit)

    def places(self, holds: np.ndarray) -> pl.DataFrame:
        return self.frame.select(PLACE).filter(holds) if holds.any() else pl.DataFrame()

    def as_given(self, days: np.ndarray) -> pl.Series:
        """Days on the file's clock as its dates or numbers."""
        if self.dated:
            return pl.Series(days).cast(pl.Int32, strict=False).cast(pl.Date)
        return pl.Series(days if self.unit == 1 else np.round(days / self.unit, 12), nan_to_null=True)

    def leave_out(self, patients: np.ndarray, why: str, findings: Findings, severity: str = DOUBTFUL) -> "Rows":
        """Drop these patients, counting them and listing each one's first row."""
        if not patients.any() or not (gone := patients[self["_patient"]]).any():
            return self
        first = self.places(gone).unique("_patient", keep="first", maintain_order=True)
        findings.add(severity, f"Left out: {why}", first)
        findings.count(f"Left out: {why}", first.height, gone.sum())
        return self.where(~gone)


def gather_rows(
    parsers: list[Parser], kinds: dict[str, str], known: Mapping[str, Column], findings: Findings, as_of: object
) -> Rows:
    """`kinds` gains the columns whose kind only their cells can tell."""
    names = parsers[0].part.names
    data = names.study.data
    for name in dict.fromkeys(name for parser in parsers for name in _value_names(parser)):
        if name not in kinds:
            holders = [parser for parser in parsers if name in parser.cells]
            kinds[name] = "text" if any(parser.looks_like_text(name) for parser in holders) else "number"
    frames = [_values(parser, kinds, known) for parser in parsers]
    clocks, dated = _clocks(parsers, data)
    for number, (parser, clock) in enumerate(zip(parsers, clocks, strict=True)):
        roles = {key: names.spell(name) for key, name in parser.part.roles.items()}
        columns = {f"_{key}": days for key, days in clock.items()}
        columns |= {f"_{k}": parser.exact(roles[k]) * DAYS_PER_UNIT[data.unit] for k in ("time_left", "follow_up") if k in roles}  # fmt: skip
        if "event" in roles:
            columns["_status"] = parser.status(roles["event"])
        if parser.part.timed:
            undated = np.isnan(clock["time"])
            blank = as_blank(parser, roles["time"]) & undated if undated.any() else undated
            parser.refuse("Rows without a time", roles["time"], "is no time. Fill it in, or delete the row", blank)
            columns["_usable"] = ~undated
        columns["_visit"] = np.full(parser.raw.height, parser.part.holds_visits)
        frame = frames[number].hstack([pl.Series(name, values) for name, values in columns.items()])
        frames[number] = frame if "_usable" not in frame else (frame if frame["_usable"].all() else frame.filter("_usable")).drop("_usable")  # fmt: skip
    timed = any(parser.part.timed for parser in parsers)
    # Patient tables go first, so that a visit on the same day overrides them.
    frames = [frame for _, frame in sorted(zip(parsers, frames, strict=True), key=lambda pair: pair[0].part.timed)]
    frame = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal", rechunk=True)
    rows = Rows(frame, len(findings.patients), dated, timed, DAYS_PER_UNIT[data.unit])
    limit = np.inf if as_of is None else _as_of(as_of, rows, parsers[0])
    rows = _from_zero(rows.where(~(rows["_time"] > limit)) if timed else rows, data, findings)
    rows = _with_patient_values(rows, parsers, findings)
    return rows.where(~(rows["_time"] > limit))


def as_blank(parser: Parser, name: str) -> np.ndarray:
    cells = parser.cells[name].cast(pl.String)
    return cells.str.strip_chars().str.to_lowercase().is_in(list(parser.missing)).fill_null(True).to_numpy()


def _derived_roles(parser: Parser) -> list[str]:
    names = parser.part.names
    return [name for name in map(names.spell, parser.part.roles.values()) if name in names.reads]


def _value_names(parser: Parser) -> list[str]:
    return list(dict.fromkeys([*parser.part.values, *parser.part.names.inputs(_derived_roles(parser))]))


def _values(parser: Parser, kinds: Mapping[str, str], known: Mapping[str, Column]) -> pl.DataFrame:
    columns = []
    for name in _value_names(parser):
        if kinds[name] == "number":
            near, far = parser.numbers(name)
            columns += [near] if far is None else [near, far.alias(f"_far:{name}")]
        elif kinds[name] == "date":
            days = pl.Series(name, parser.dates(name, *parser.times(name)))
            columns.append(days.cast(pl.Int32, strict=False).cast(pl.Date).cast(pl.String))
        else:
            columns.append(parser.texts(name, known[name].levels if name in known else []))
    frame = parser.places.hstack(columns)
    if roles := _derived_roles(parser):  # an outcome that is computed from the table's own columns
        parser.cells.update(derive(frame, parser.part.names, roles).select(roles).to_dict())
    return frame


def _clocks(parsers: list[Parser], data: Data) -> tuple[list[dict[str, np.ndarray]], bool]:
    """Each table's times in days, and whether they are dates. All tables share one clock."""
    columns = [{k: p.part.names.spell(p.part.roles[k]) for k in CLOCK_ROLES if k in p.part.roles} for p in parsers]
    found = [{key: p.times(name) for key, name in named.items()} for p, named in zip(parsers, columns, strict=True)]
    pairs = [pair for clock in found for pair in clock.values()]
    dated = any(not np.isnan(days).all() for days, _ in pairs)
    if not dated and pairs and (least := min(np.fmin.reduce(numbers, initial=np.inf) for _, numbers in pairs)) < np.inf:
        # No one is followed for 7,000 weeks, nor for 18 million days: such numbers are dates.
        dated = (data.unit != "days" or least > 1e7) and not np.isnan(serial_days(np.array([least]))[0])
    if not dated:
        return [{key: numbers * DAYS_PER_UNIT[data.unit] for key, (_, numbers) in c.items()} for c in found], False
    if isinstance(data.zero, float):
        raise StudyError("data.zero is a number, but the times are dates. Name the column that holds time zero.")
    return [
        {key: parser.dates(named[key], *pair) for key, pair in clock.items()}
        for parser, named, clock in zip(parsers, columns, found, strict=True)
    ], True


def _as_of(as_of: object, rows: Rows, parser: Parser) -> float:
    from survpath.cohort.cells.dates import readings

    if not rows.timed:
        raise StudyError("An as-of time needs visits with times, and this study has one row a patient.")
    stated = parser.part.source.date_order
    days = {day for order, day in readings(str(as_of)).items() if stated in (None, order)}
    times = rows["_time"][~np.isnan(rows["_time"])]
    if len(days) == 1 and rows.dated:
        return days.pop()
    if len(days) == 1 and rows.unit == 1 and not np.isnan(serials := serial_days(times)).any():
        return days.pop() + (np.floor(times[0]) - serials[0] if len(times) else 0) + 0.99999
    try:
        if not rows.dated and np.isfinite(number := float(str(as_of))):
            return number * rows.unit + 1e-5
    except ValueError:
        pass
    like = "a date as year-month-day" if rows.dated else f"a number of {parser.data.unit}"
    raise DataError(f"As of '{as_of}': give {like}, as the visits' times are.")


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
    frame = rows.frame.with_columns(_zero=pl.Series(since), _time=pl.Series(time), _day=pl.Series(snap(time - since)))
    if rows.timed and data.zero is None and "_follow_up" in frame and not rows.dated:
        late = rows.having(frame).places((frame["_day"] == 0).to_numpy() & (since != 0) & (abs(since) < 7000))
        check = "Follow-up is counted from a first visit that is not at time 0; if it counts from 0, set data.zero = 0"
        findings.add(DOUBTFUL, check, late)
    why = "no visit" if data.zero is None else "no time zero"
    rows = rows.having(frame).leave_out(np.isnan(zero), why, findings)
    step, later = np.diff(rows["_patient"]), np.diff(rows["_day"]) >= 0
    if ((step > 0) | ((step == 0) & later)).all():
        return rows
    return rows.having(rows.frame.sort("_patient", "_day", maintain_order=True))


def _with_patient_values(rows: Rows, parsers: list[Parser], findings: Findings) -> Rows:
    """A patient table's values hold at every visit. Its row is itself a visit only if time zero is stated."""
    if len(parsers) == 1:
        return rows
    names: Names = parsers[0].part.names
    static = [number for number, parser in enumerate(parsers) if not parser.part.timed]
    repeated = {name for parser in parsers if parser.part.timed for name in parser.part.values}
    frame, of_patient = rows.frame, np.isin(rows["_table"], static)
    for name in dict.fromkeys(name for number in static for name in parsers[number].part.values):
        if name not in repeated:
            filled = frame[name].is_not_null().to_numpy()
            source = rows.last_known(np.where(filled, np.arange(frame.height), np.nan))[rows["_patient"]]
            source = pl.Series(source).cast(pl.UInt32, strict=False)
            differs = (frame[name] != frame[name].gather(source)).fill_null(False).to_numpy()
            remedy = "the patient has another value on another row. Correct one, or name this table's time column"
            findings.add(REFUSED, "Patient rows that disagree", rows.places(differs), remedy, names.header(name))
            frame = frame.with_columns(frame[c].gather(source) for c in (name, f"_far:{name}") if c in frame)
    rows = rows.having(frame)
    if rows.timed:
        unseen = ~rows.any(rows["_visit"] & ~of_patient)
        if names.study.data.zero is None:
            return rows.having(frame.with_columns(_visit=pl.Series(rows["_visit"] & ~of_patient)))
        alone = rows.places(unseen[rows["_patient"]] & rows["_visit"])
        findings.add(NOTED, "Patients without visits; the patient table's values stand at time zero", alone)
    return rows
