"""One table's raw cells as typed columns. No filled cell becomes missing without a finding."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import DateCells, as_dates, as_days, date_orders, readings, time_of_day
from survpath.cohort.cells.day_numbers import COUNTED_BY, is_day_number, numbered_days, packed_months
from survpath.cohort.cells.lengths import days_in
from survpath.cohort.cells.numbers import NumberCells, are_finite, decimal_mark, without_nan
from survpath.cohort.cells.words import MISSING, YES_NO, as_text, distinct, fold, tidy, translate
from survpath.cohort.cohort import Column
from survpath.cohort.expressions.values import number
from survpath.cohort.reading.findings import NOTED, PLACE, REFUSED, Findings
from survpath.cohort.reading.layout import Part
from survpath.durations import DAYS_PER_UNIT
from survpath.errors import DataError, for_author

CLOCK_ROLES = ("time", "zero", "end", "death", "stop")
_NOT_NUMBERS, _NOT_TIMES = "Cells that cannot be read as numbers", "Cells that cannot be read as times"
_IS_DATE = "is a date or time, not a number. Correct it" + for_author(
    ", or in a rule quote dates and write the column as name::DATE"
)
_EARLIEST = -135_140  # the year 1600, in days since 1970
_ORDER_WORDS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


class Parser:
    def __init__(self, part: Part, raw: pl.DataFrame, kinds: Mapping[str, str], findings: Findings) -> None:
        """`kinds` has "number", "text" or "date" for the columns whose kind is declared."""
        self.part, self.findings, self.data = part, findings, part.names.study.data
        self.roles = {key: part.spell(name) for key, name in part.roles.items()}
        self.missing = MISSING | {fold(str(marker)) for marker in self.data.missing}
        raw = self._identified(raw)
        self.places = raw[PLACE]
        self.cells = {cells.name: self._plainly(cells) for cells in raw if cells.name not in PLACE}
        dated = {self.roles.get(key) for key in CLOCK_ROLES} | {name for name in kinds if kinds[name] == "date"}
        for name, cells in self.cells.items():
            if name in dated and cells.dtype.is_numeric() and packed_months(cells.cast(pl.Float64)).any():
                self.cells[name] = as_text(cells)
        texts = {name: cells for name, cells in self.cells.items() if cells.dtype == pl.String}
        self._numbers = {name: self._without_unit(cells) for name, cells in texts.items()}
        tried = {name: DateCells.of(self._numbers[name]) for name in texts if name in dated}
        self._dates = {name: dates for name, dates in tried.items() if dates.any()}
        self._times: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.date_columns = [name for name in self.cells if name in dated]
        self.origins: dict[str, int] = {}  # those from which its numbered dates could count
        self._numeric = [
            n for name, n in self._numbers.items() if name not in self._dates and kinds.get(name) != "text"
        ]

    def refuse(self, check: str, name: str, reasons: Mapping[str, str] | str, where: np.ndarray | None = None) -> None:
        """Refuse the cells that have a reason, or those `where`, with one reason for all."""
        if not reasons or (where is not None and not where.any()):
            return
        cells = as_text(self.cells[name])
        why = pl.Series([reasons]) if isinstance(reasons, str) else translate(cells, dict(reasons), pl.String)
        rows = why.is_not_null() if where is None else pl.Series(where)
        detail = ("'" + cells.fill_null("").str.slice(0, 60) + "' " + why).filter(rows)
        self.findings.add(REFUSED, check, self.places.filter(rows), detail, self.part.names.header(name))

    def take_computed(self, cells: pl.Series, kind: str | None) -> None:
        """Add a derived column that has a role. `kind` is as `time_kind` gives it."""
        if kind:
            days = number(cells).low if cells.dtype == pl.String else cells.to_numpy()
            lengths = pl.Series(days * 86400e3, nan_to_null=True).cast(pl.Int64).cast(pl.Duration("ms"))
            cells = (as_dates(days) if kind == "date" else lengths).alias(cells.name)
        self.cells[cells.name] = cells
        if cells.dtype == pl.String:
            self._numbers[cells.name] = NumberCells(cells, self.missing)

    def lacks_day(self, name: str) -> np.ndarray:
        partial = list(self._dates[name].without_day) if name in self._dates else []
        return (
            self.cells[name].is_in(partial).fill_null(False).to_numpy()
            if partial
            else np.zeros(self.places.height, bool)
        )

    def hours(self, name: str) -> pl.Series | None:
        """The time of day, as `time_of_day` gives it."""
        return None if name in self._dates and self._dates[name].days_only else time_of_day(self.cells[name])

    def is_blank(self, name: str) -> np.ndarray:
        cells = as_text(self.cells[name])
        filled = {text: True for text in distinct(cells) if fold(text) not in self.missing}
        return translate(cells, filled, pl.Boolean).is_null().to_numpy()

    def holds_text(self, name: str) -> bool:
        return self._numbers[name].is_text if name in self._numbers else self.cells[name].dtype.is_temporal()

    def numbers(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        """The column as numbers, and the far ends of any results such as `<5`."""
        cells, far = self.cells[name], None
        if name in self._numbers:
            cells, far, unreadable = self._numbers[name].parse(self._mark(name))
            self.refuse(_NOT_NUMBERS, name, unreadable | {text: _IS_DATE for text in unreadable if readings(text)})
            self._note_markers(name, cells)
        elif cells.dtype.is_temporal():
            self.refuse(_NOT_NUMBERS, name, _IS_DATE, cells.is_not_null().to_numpy())
            cells = cells.clear(len(cells))
        elif cells.dtype.is_float() and not are_finite(cells):
            infinite = cells.is_infinite().fill_null(False)
            self.refuse(_NOT_NUMBERS, name, "is not a finite number. Correct it", infinite.to_numpy())
            cells = cells.set(infinite, None)
        cells = (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).alias(name)
        return self._without_codes(cells), far

    def refuse_yes_or_no(self, numbers: pl.Series, known: Column | None) -> None:
        """In a count or a measurement, yes is not 1. A model knows which a column is; otherwise its numbers tell."""
        column = self._numbers.get(numbers.name)
        words = [text for text in column.odd if fold(text) in YES_NO] if column else []
        if not words or (known and not known.is_quantity):
            return
        reason = "is not a number. Correct it"
        if not known:
            if not len(others := numbers.filter((numbers != 0) & (numbers != 1))):
                return
            reason = f"means yes or no, but this column also holds {others[0]:g}. Correct one or the other"
            reason += for_author(", or if that number means 'not measured' list it in data.missing")
        self.refuse(_NOT_NUMBERS, numbers.name, dict.fromkeys(words, reason))

    def texts(self, name: str, levels: list[str]) -> pl.Series:
        """The column as tidy text, in the spelling of the `levels` that are already known."""
        cells = as_text(self.cells[name])
        spellings, found = {fold(level): level for level in levels}, distinct(cells)
        negative = {"-"} if any(fold(text).startswith("+") for text in levels or found) else set()
        missing = self.missing - negative - spellings.keys()
        meanings = {text: spellings.get(fold(text), tidy(text)) for text in found if fold(text) not in missing}
        texts = translate(cells, meanings, pl.String)
        self._note_markers(name, texts)
        return texts

    def times(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The cells that are dates, as days since 1970, and those that are numbers; NaN elsewhere."""
        if name not in self._times:
            days, numbers = self._read_times(name)
            self._times[name] = self._without_slips(name, self._without_dummies(days)), numbers
        return self._times[name]

    def dates(self, name: str, days: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """What `times` found, in a column of dates, whose numbers must then stand for dates."""
        if np.isnan(numbers).all():
            return days
        (maker, origin), *others = self.origins.items() or [("", None)]
        counted = numbered_days(numbers, None if others else origin, stated=bool(self.part.source.date_origin))
        unplaced = np.isnan(counted) & is_day_number(numbers)
        makers = " or ".join(COUNTED_BY.get(each, each) for each in self.origins or COUNTED_BY)
        remedy = "Write the dates as year-month-day" + for_author(", or set data.date_origin")
        self.refuse(
            _NOT_TIMES, name, f"could be {makers} number for a date, and those lie decades apart. {remedy}", unplaced
        )
        reason = "is not a date, as the study's other times are. Use dates throughout, or numbers throughout"
        self.refuse(_NOT_TIMES, name, reason, np.isnan(counted) & ~np.isnan(numbers) & ~unplaced)
        if origin is not None and not others:
            self._note(f"numbers in date columns are {COUNTED_BY.get(maker, maker)} day numbers, or yyyymmdd")
        return np.where(np.isnan(days), self._without_dummies(counted), days)

    def span(self, name: str, reason: str = "is not a number. Correct it") -> np.ndarray:
        """A time in the study's unit, unless it carries its own. It must not be a range or a word."""
        cells, unit = self.cells[name], DAYS_PER_UNIT[self.data.unit]
        if cells.dtype == pl.Duration:
            return cells.dt.total_seconds().to_numpy() / 86400 / unit
        if name not in self._numbers:
            return self.numbers(name)[0].to_numpy()
        column = self._numbers[name]
        lengths = {text: days / unit for text in column.words if (days := days_in(text)) is not None}
        self.refuse(_NOT_TIMES, name, {text: reason for text in column.inexact if text not in lengths})
        if not lengths:
            return self.numbers(name)[0].to_numpy()
        self._numbers[name] = NumberCells(cells, self.missing | set(map(fold, lengths)))
        return self.numbers(name)[0].fill_null(translate(cells, lengths, pl.Float64)).to_numpy()

    def _read_times(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        cells, source = self.cells[name], self.part.source
        nothing = np.full(len(cells), np.nan)
        if cells.dtype in (pl.Date, pl.Datetime):
            return as_days(cells if cells.dtype == pl.Date else cells.dt.date()), nothing
        if name not in self._dates:
            return nothing, self.span(name, "is neither a date nor a number. Write dates as year-month-day")
        column = self._dates[name]
        orders = {source.date_order} if source.date_order else date_orders(column, self._dates.values())
        days, unreadable = column.parse(orders, source.missing_day)
        self.refuse(_NOT_TIMES, name, unreadable)
        if len(orders) == 1 and column.others:
            self._note(f"dates run {_ORDER_WORDS[min(orders)]}")
        if source.missing_day and column.without_day:
            check = f"Dates without a day are put at the month's {source.missing_day} day"
            self.findings.add(
                NOTED, check, self.places.filter(self.lacks_day(name)), column=self.part.names.header(name)
            )
        return days, self._without_codes(column.numbers).to_numpy()

    def _without_codes(self, numbers: pl.Series) -> pl.Series:
        if not self.data.missing:
            return numbers
        codes = pl.Series(map(str, self.data.missing), dtype=pl.String).cast(pl.Float64, strict=False)
        return numbers.set(numbers.is_in(codes.implode()).fill_null(False), None)

    def _without_dummies(self, days: np.ndarray) -> np.ndarray:
        """A date in `data.missing` is missing however the file spells it."""
        order = self.part.source.date_order
        dummies = [
            day for marker in self.data.missing for o, day in readings(str(marker)).items() if order in (None, o)
        ]
        return np.where(np.isin(days, dummies), np.nan, days) if dummies else days

    def _without_slips(self, name: str, days: np.ndarray) -> np.ndarray:
        if not (early := days < _EARLIEST).any():
            return days
        self.refuse(_NOT_TIMES, name, "lies centuries ago. Correct its year", early & ~self.is_blank(name))
        return np.where(early, np.nan, days)

    def _without_unit(self, cells: pl.Series) -> NumberCells:
        """'42 mm' is 42 if the study says that the column is in mm."""
        column, unit = NumberCells(cells, self.missing), self.part.names.study.units.get(cells.name)
        if not unit or not column.words:
            return column
        self.cells[cells.name] = cells.str.replace(rf"(?i)(\d)\s*{pl.escape_regex(unit)}\s*$", "$1")
        return NumberCells(self.cells[cells.name], self.missing)

    def _mark(self, name: str) -> str | None:
        stated, doubt = self.part.source.decimal, self.part.table.maybe_decimal_comma
        mark = stated or decimal_mark(self._numbers[name], self._numeric, doubt)
        if mark == ",":
            self._note("decimal commas, so 1.210,5 is 1210.5")
        return mark

    def _note(self, convention: str) -> None:
        self.findings.conventions[f"{self.part.table.name}: {convention}"] = None

    def _note_markers(self, name: str, parsed: pl.Series) -> None:
        if not self.findings.stop_at_refusal and parsed.null_count() > self.cells[name].null_count():
            for marker in sorted(map(tidy, distinct(as_text(self.cells[name]).filter(parsed.is_null())))):
                if marker and fold(marker) in self.missing:
                    self._note(f"'{marker}' means missing")

    def _plainly(self, cells: pl.Series) -> pl.Series:
        """Typed columns stay typed."""
        dtype = cells.dtype
        if dtype == pl.Float32:  # by its shortest spelling, so that 0.1 does not exceed 0.1
            return cells.cast(pl.String).cast(pl.Float64).fill_nan(None)
        if dtype.is_float():
            return without_nan(cells)
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
            header = self.part.names.header(cells.name)
            held = "several values a row" if dtype.is_nested() else dtype
            raise DataError(f"{self.part.table.name}: column '{header}' holds {held}, not a number, date or text.")
        return cells.cast(pl.String) if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time) else cells

    def _identified(self, raw: pl.DataFrame) -> pl.DataFrame:
        """Without the empty rows. A row that has values but no ID is refused."""
        if not raw["_patient"].has_nulls():
            return raw
        blank = pl.exclude(PLACE).cast(pl.String).str.strip_chars().str.to_lowercase().is_in(list(self.missing))
        nameless = raw.filter(pl.col("_patient").is_null()).filter(pl.any_horizontal(~blank))
        remedy = "no patient's ID is given. Fill it in, or delete the row if it holds totals, units or a note"
        self.findings.add(REFUSED, "Rows without a patient", nameless, remedy, self.part.roles.get("patient", ""))
        return raw.drop_nulls("_patient")
