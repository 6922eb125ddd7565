"""Which table holds which of the study's columns."""

import re
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import polars as pl

from survpath.cohort.cells.dates import DateCells, readings
from survpath.cohort.cells.numbers import NumberCells
from survpath.cohort.cells.words import MISSING, as_text, distinct, name_key
from survpath.cohort.reading.undated import split_undated
from survpath.cohort.sources.opening import MAIN, sources_of
from survpath.cohort.sources.table import Table
from survpath.cohort.study.data import SHARED_KEYS, Source
from survpath.cohort.study.names import Names
from survpath.errors import AbsentColumnError, DataError, SurvpathWarning, suggest

NO_HEADER = "Its first row seems to hold data. Add a row with the columns' names."
UNIT = "_unit"
_QUALIFIERS = {
    "value_unit": r"((result|value|test|lab)_?)?(units?|uom)|unit_(source_value|concept_id)|avalu|(lb|vs)stresu",
    "value_sign": r"((result|value)_?)?(operator|comparator|sign|qualifier|modifier)(_concept_id|_source_value)?",
}
_SIGNS = {sign: sign for sign in ("<", "<=", ">", ">=", "≤", "≥")} | {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SIGNS |= {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}  # OMOP's concepts


@dataclass(eq=False)
class Part:
    """One table's share of a cohort."""

    table: Table
    source: Source
    names: Names
    roles: dict[str, str] = field(default_factory=dict)  # "patient", "time", "zero", "event", ...: the column's name
    values: list[str] = field(default_factory=list)
    holds_visits: bool = False
    stands_alone: bool = False  # in place of all the study's tables

    @property
    def timed(self) -> bool:
        return "time" in self.roles

    def find(self, name: str) -> pl.Expr | None:
        """A column of the file, or a name among its name-value rows. A short name will do for a header."""
        for header in dict.fromkeys([self.names.header(name), name]):
            if position := self.table.find(header):
                return pl.col(position)
            if spellings := self.listed_names.get(name_key(header)):
                return pl.when(self.column("name").cast(pl.String).is_in(spellings)).then(self._value)
        return None

    def lists(self, name: str) -> bool:
        """Whether it is a name among name-value rows."""
        return self.has(name) and not any(map(self.table.find, (self.names.header(name), name)))

    def qualifier(self, key: str) -> pl.Expr | None:
        """The column beside name-value rows' values that the study names, or that has a usual header."""
        if not self.source.name or getattr(self.source, key):
            return self.column(key) if self.source.name else None
        usual = [header for header in self.table.headers if re.fullmatch(_QUALIFIERS[key], name_key(header))]
        usual.sort(key=lambda header: name_key(header) == "unit_concept_id")  # it is 0 for every unmapped unit
        return next((pl.col(position) for position in map(self.table.find, usual) if position), None)

    @cached_property
    def _value(self) -> pl.Expr:
        value, signs = self.column("value"), self.qualifier("value_sign")
        if signs is None:
            return value
        sign = signs.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
        sign = sign.replace_strict(_SIGNS, default="", return_dtype=pl.String)
        text = value.cast(pl.String)
        if self.table.format != "records" and self.table.scan().collect_schema()[value.meta.output_name()].is_float():
            text = value.fill_nan(None).cast(pl.String) + "e0"  # so that no convention can make 1215 of 1.215
            text = text.str.replace(r"(e.*)e0$", "$1")
        return pl.when(text.str.contains(r"^\s*-?[.,]?\d")).then(sign + text).otherwise(text)

    def spell(self, name: str) -> str:
        """The study's one spelling of a name, unless that is another column here, as `t` may be beside `T`."""
        spelling = self.names.spell(name)
        if spelling == name or spelling in self.names.study.rename or spelling in self.names.reads:
            return spelling
        return spelling if self.table.find(spelling) == self.table.find(name) else name

    def cells(self, name: str) -> pl.Expr:
        if (found := self.find(name)) is None:
            raise absent([self], name, "the study reads it")
        return found

    def has(self, name: str) -> bool:
        return all(self.find(column) is not None for column in self.names.inputs([self.names.spell(name)]))

    def holds_dates(self, name: str) -> bool:
        """Whether a column's first cells include a written date. Parsing then checks every cell."""
        if (column := self.find(name)) is None:
            return False
        cells = self.table.collect(self.table.scan_for([column]).select(column).drop_nulls().head(10_000)).to_series()
        return DateCells.of(NumberCells(as_text(cells), MISSING)).any()

    def column(self, key: str) -> pl.Expr:
        """The column that a key of this table's layout names."""
        name = getattr(self.source, key)
        if position := self.table.find(self.names.header(name)) or self.table.find(name):
            return pl.col(position)
        raise absent([self], name, f"the study's {key} column")

    @cached_property
    def listed_names(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        if self.source.name:
            column = self.column("name")
            found = self.table.collect(self.table.scan_for([column]).select(column.unique())).to_series()
            for text, name in zip(found.cast(pl.String), as_text(found), strict=True):
                spellings.setdefault(name_key(name or ""), []).append(text)
        return spellings

    def known_names(self) -> list[str]:
        listed = distinct(pl.Series([texts[0] for texts in self.listed_names.values()], dtype=pl.String))
        return [*self.table.headers, *sorted(listed)]


def lacks_header(table: Table, share: float = 0.1) -> bool:
    """Whether its first row looks like a patient's, by its share of numbers and dates. No message may then quote it."""
    cells = [header.strip() for header in table.headers if header.strip()]
    figures = sum(bool(re.fullmatch(r"[-+<>]?[\d.,]+", cell) or readings(cell)) for cell in cells)
    return table.first_row > 1 and figures >= max(1, share * len(cells))


def absent(parts: list[Part], name: str, purpose: str, remedy: str = "") -> DataError:
    header = parts[0].names.header(name)
    known = [name for part in parts for name in part.known_names() if name.strip()]
    if bare := next((part.table for part in parts if lacks_header(part.table)), None):
        return DataError(f"{bare.name}: there is no column '{header}' ({purpose}). {NO_HEADER}")
    files = " and ".join(dict.fromkeys(part.table.name for part in parts))
    message = f"{files}: there is no column '{header}' ({purpose}). {suggest(header, known)}{remedy}"
    if parts[0].stands_alone:
        return DataError(f"{message} If another table holds it, give the study file with --study.")
    return AbsentColumnError(message)


def lay_out(tables: dict[str, Table], names: Names, *, outcomes: bool) -> list[Part]:
    """Find each table's ID and time, and the one table that holds the outcome."""
    data, sources = names.study.data, sources_of(names.study)
    if alone := len(tables) == 1 < len(sources):
        sources[MAIN] = _standing_alone(Part(tables[MAIN], data, names), list(sources.values()))
    parts = [Part(table, sources[key], names, stands_alone=alone) for key, table in tables.items()]
    parts = [each for part in parts for each in _by_kind_of_row(part)]
    for part in parts:
        for key in ("patient", "time"):
            name = getattr(part.source, key)
            nameless = key == "patient" and not outcomes and (part.table.format == "records" or not part.source.time)
            if name and not (nameless and len(parts) == 1 and not part.has(name)):
                part.column(key)
                part.roles[key] = name
    roles = data.outcome_columns() if outcomes else {}
    if isinstance(data.zero, str) and (outcomes or any(part.timed for part in parts)):
        roles["zero"] = data.zero
    best_first = sorted(parts, key=lambda part: -sum(map(part.has, roles.values())))
    for key, name in roles.items():
        give_role(best_first, key, name)
    return parts


def _by_kind_of_row(part: Part) -> list[Part]:
    """REDCap and its like keep each patient's own row, without a time, among the visits. That is two tables."""
    table, source, names = part.table, part.source, part.names
    patient, time = (
        table.find(names.header(name or "")) or table.find(name or "") for name in (source.patient, source.time)
    )
    if not (source.time and patient and time) or source.name or table.format == "records":
        return [part]
    data = names.study.data
    roles = [name for name in (data.zero, *data.outcome_columns().values()) if isinstance(name, str)]
    read = names.inputs([*names.feature_sources, *names.treatment_columns, *map(names.spell, roles)])
    used = {found for name in read if (found := table.find(names.header(name)) or table.find(name))}
    if not (halves := split_undated(table, patient, time, used)):
        return [part]
    undated, dated = halves
    return [
        replace(part, table=undated, source=msgspec.structs.replace(source, time=None)),
        replace(part, table=dated, roles={}, values=[]),
    ]


def give_role(parts: list[Part], key: str, name: str) -> None:
    """To the first table that has the column."""
    names = parts[0].names
    holder = next((part for part in parts if part.has(name)), None)
    if holder is None:
        inputs = names.inputs([names.spell(name)])
        raise absent(parts, next((c for c in inputs if not parts[0].has(c)), name), f"data.{key}")
    if key in ("stop", "time_left") and not holder.timed and any(part.timed for part in parts):
        raise DataError(f"{holder.table.name}: data.{key} counts from a row's time, so name this table's time.")
    holder.roles[key] = name


def _standing_alone(main: Part, sources: list[Source]) -> Source:
    """New visits may come as one table in place of the study's several, under any of their ID and time headers."""
    patient, time = ([getattr(s, key) for s in sources if getattr(s, key)] for key in ("patient", "time"))
    listing = next((s for s in sources if s.name and all(main.table.find(c or "") for c in (s.name, s.value))), None)
    return Source(
        patient=next(filter(main.table.find, patient), patient[0]),
        time=next(filter(main.table.find, time), time[0] if time else None),
        name=listing.name if listing else None,
        value=listing.value if listing else None,
        value_unit=listing.value_unit if listing else None,
        value_sign=listing.value_sign if listing else None,
        **{key: getattr(main.source, key) for key in SHARED_KEYS if key != "patient"},
    )


def assign_values(parts: list[Part], inputs: Iterable[str]) -> list[str]:
    """Give each table the value columns that it holds, and return those that none does.

    A table's rows are visits if a feature reads it, so that keeping more columns changes no visit.
    """
    names = parts[0].names
    lacking = []
    for name in inputs:
        holders = [part for part in parts if part.has(name)]
        # Start-stop tables often repeat the visit table's baseline columns, and their rows are not visits for that.
        for part in [part for part in holders if "stop" not in part.roles] or holders:
            part.values.append(name)
            part.holds_visits |= name in names.feature_sources
        if not holders:
            lacking.append(name)
    for part in parts:
        _refuse_twins(part)
    timed = [part for part in parts if part.timed]
    if not any(part.holds_visits for part in (timed if timed and names.study.data.zero is None else parts)):
        (timed or parts)[0].holds_visits = True
    return lacking


def _refuse_twins(part: Part) -> None:
    """A model goes on without the table, and only the table tells its columns `t` and `T` apart."""
    for name, spelling in part.names.respelt.items():
        if spelling in part.values and part.spell(name) != spelling:
            raise DataError(
                f"{part.table.name}: '{spelling}' and '{name}' are two columns, but a model would take them for one. "
                f"Give '{spelling}' another name under [rename], and use that in the study."
            )


def warn_of_unused_renames(parts: list[Part], wanted: Collection[str]) -> None:
    for name, header in parts[0].names.study.rename.items():
        if name in wanted and not any(part.has(name) for part in parts):
            message = f"{parts[0].table.name}: there is no column '{header}' (rename.{name}), so it is not used."
            warnings.warn(message, SurvpathWarning, stacklevel=4)
