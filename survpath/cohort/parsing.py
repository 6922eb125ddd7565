"""One table's raw cells as typed columns. No filled cell becomes missing without a finding."""

import difflib
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import DateCells, date_orders, serial_days
from survpath.cohort.cells.numbers import NumberCells, decimal_mark
from survpath.cohort.cells.words import MISSING, YES_NO, as_text, distinct, fold, tidy, translate
from survpath.cohort.findings import DOUBTFUL, NOTED, PLACE, REFUSED, Findings
from survpath.cohort.layout import Part
from survpath.cohort.study.data import DAYS_PER_UNIT
from survpath.errors import DataError

CENSORED, EVENT, COMPETING = 0.0, 1.0, 2.0
CLOCK_ROLES = ("time", "zero", "end", "death", "stop")
_ORDER_WORDS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


def code(value: object) -> str:
    """A status code in the form in which codes are compared: 1, 1.0, 'Yes' and true are all one."""
    text = fold(str(value))
    try:
        return f"{YES_NO[text] if text in YES_NO else float(text.replace(',', '.')):.15g}"
    except ValueError:
        return text


class Parser:
    def __init__(self, part: Part, raw: pl.DataFrame, kinds: Mapping[str, str], findings: Findings) -> None:
        """`kinds` has "number", "text" or "date" for the columns whose kind is declared."""
        self.part, self.findings, self.data = part, findings, part.names.study.data
        self.missing = MISSING | {fold(str(marker)) for marker in self.data.missing}
        self.missing_numbers = [marker for marker in self.data.missing if isinstance(marker, int | float)]
        self.raw = self._identified(raw)
        self.cells = {cells.name: self._plainly(cells) for cells in self.raw.drop(PLACE)}
        clock = [part.names.spell(part.roles[key]) for key in CLOCK_ROLES if key in part.roles]
        dated = {*clock, *(name for name, kind in kinds.items() if kind == "date")}
        texts = {name: cells for name, cells in self.cells.items() if cells.dtype == pl.String}
        self.as_numbers = {name: NumberCells(cells, self.missing) for name, cells in texts.items()}
        self.as_dates = {
            name: DateCells.of(cells, self.as_numbers[name].plain, self.missing)
            for name, cells in texts.items()
            if name in dated and self.as_numbers[name].plain.null_count() > cells.null_count()
        }
        self._wordy = {name for name, kind in kinds.items() if kind == "text"}
        self._wordy |= {name for name, dates in self.as_dates.items() if dates.any()}

    @cached_property
    def places(self) -> pl.DataFrame:
        return self.raw.select(PLACE)

    def refuse(self, check: str, name: str, reasons: Mapping[str, str] | str, where: np.ndarray | None = None) -> None:
        """Refuse the cells that have a reason, or those `where` with one reason for all."""
        if not reasons or (where is not None and not where.any()):
            return
        cells = as_text(self.cells[name])
        why = pl.Series([reasons]) if isinstance(reasons, str) else translate(cells, dict(reasons), pl.String)
        rows = why.is_not_null() if where is None else pl.Series(where)
        detail = ("'" + cells.fill_null("").str.slice(0, 60) + "' " + why).filter(rows)
        self.findings.add(REFUSED, check, self.places.filter(rows), detail, self.part.names.header(name))

    def numbers(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        """The column as numbers, and the far ends of any results such as `<5`."""
        cells, far = self.cells[name], None
        if name in self.as_numbers:
            column, mark = self.as_numbers[name], self._mark(name)
            cells, far, unreadable = column.parse(mark)
            self.refuse("Cells that cannot be read as numbers", name, unreadable)
            self._note_markers(name, cells, unreadable)
        elif cells.dtype.is_temporal():
            self.refuse(
                "Cells that cannot be read as numbers", name, "is a date, not a number", cells.is_not_null().to_numpy()
            )
            cells = cells.clear(len(cells)).cast(pl.Float64)
        elif cells.dtype.is_float() and (infinite := cells.is_infinite().fill_null(False)).any():
            self.refuse("Cells that cannot be read as numbers", name, "is not finite. Correct it", infinite.to_numpy())
            cells = cells.set(infinite, None)
        cells = cells.cast(pl.Float64).alias(name)
        if self.missing_numbers:
            cells = cells.set(cells.is_in(list(map(float, self.missing_numbers))).fill_null(False), None)
        return cells, far

    def texts(self, name: str, levels: list[str]) -> pl.Series:
        """The column as tidy text, in the spelling of the `levels` that are already known."""
        cells = as_text(self.cells[name])
        spellings, found = {fold(level): level for level in levels}, distinct(cells)
        signs = {"-"} if any(fold(text).startswith("+") for text in (*found, *levels)) else set()
        missing = self.missing - signs - spellings.keys()
        meanings = {text: spellings.get(fold(text), tidy(text)) for text in found if fold(text) not in missing}
        texts = translate(cells, meanings, pl.String)
        self._note_markers(name, texts, {})
        return texts

    def looks_like_text(self, name: str) -> bool:
        """Whether a column of no declared kind holds words. One of numbers with a few words among them does not."""
        if name not in self.as_numbers:
            return self.cells[name].dtype.is_temporal()
        column = self.as_numbers[name]
        if not column.words:
            spelt = {fold(text) for text in column.odd}
            grades = all(text[0] in "<>≤≥" for text in spelt) or spelt in ({"f"}, {"t"})
            return bool(spelt) and grades and column.plain.count() == 0
        words = column.cells.is_in(column.words).sum()
        others = column.plain.count() + column.cells.is_in([t for t in set(column.odd) - set(column.words) if t.strip()[0] not in "<>≤≥"]).sum()  # fmt: skip
        many_numbers = column.plain.drop_nulls().n_unique() + len(column.odd) - len(column.words) > 10
        return words >= others or (not many_numbers and words > max(1, 0.05 * others))

    def times(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The cells that are dates, as days since 1970, and those that are numbers; NaN elsewhere."""
        cells = self.cells[name]
        days = numbers = np.full(len(cells), np.nan)
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.date().to_physical().cast(pl.Float64).to_numpy(), numbers
        if name not in self.as_dates or not self.as_dates[name].any():
            return days, self.exact(name, "is neither a date nor a number. Write dates as year-month-day")
        column = self.as_dates[name]
        stated = self.part.source.date_order
        orders = {stated} if stated else date_orders(column, self.as_dates.values())
        days, unreadable = column.parse(orders)
        unreadable |= {text: "is not a date. Correct it" for text, found in column.others.items() if not found}
        self.refuse("Cells that cannot be read as dates", name, unreadable)
        if len(orders) == 1 and column.others:
            self.findings.conventions[f"{self.part.table.name}: dates run {_ORDER_WORDS[min(orders)]}"] = None
        return days, self.as_numbers[name].plain.to_numpy()

    def dates(self, name: str, days: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """The result of `times` for a column that holds dates: its numbers must be serial days."""
        if np.isnan(numbers).all():
            return days
        serials = serial_days(numbers, self.part.table.serial_shift)
        reason = "is not a date, as the study's other times are. Use dates throughout, or numbers throughout"
        self.refuse("Cells that cannot be read as dates", name, reason, np.isnan(serials) & ~np.isnan(numbers))
        self.findings.conventions[f"{self.part.table.name}: numbers among dates are Excel days or yyyymmdd"] = None
        return np.where(np.isnan(days), serials, days)

    def exact(self, name: str, reason: str = "is not a number. Correct it") -> np.ndarray:
        """A time in the study's unit, which must not be a range or a word."""
        cells = self.cells[name]
        if cells.dtype == pl.Duration:
            return cells.dt.total_seconds().to_numpy() / 86400 / DAYS_PER_UNIT[self.data.unit]
        if name in self.as_numbers:
            odd = [text for text in self.as_numbers[name].odd if fold(text) in YES_NO or text.strip()[0] in "<>≤≥"]
            self.refuse(
                "Cells that cannot be read as times", name, dict.fromkeys([*odd, *self.as_numbers[name].words], reason)
            )
        return self.numbers(name)[0].to_numpy()

    def status(self, name: str) -> np.ndarray:
        """CENSORED, EVENT or COMPETING; NaN if blank."""
        data, cells = self.data, self.cells[name]
        found = cells.drop_nulls().unique()
        censored = data.censored_values if data.event_values else [0]
        meanings = {
            code(value): meaning
            for values, meaning in ((censored, CENSORED), (data.competing_values, COMPETING), (data.event_values or [1], EVENT))
            for value in values or []
        }  # fmt: skip
        codes = {
            text: code(text) for text in as_text(found) if code(text) in meanings or fold(text) not in self.missing
        }
        others = {text: value for text, value in codes.items() if value not in meanings}
        listed = ", ".join(sorted(set(codes.values()))[:8])
        if censored is not None:
            remedy = (
                "Correct it, or list it in the study"
                if data.event_values
                else "Name the event's codes in data.event_values"
            )
            self.refuse(
                "Unknown status codes",
                name,
                dict.fromkeys(others, f"is not a known status (found: {listed}). {remedy}"),
            )
        elif others:
            self._doubt_codes(name, others, list(meanings))
        known = [meanings.get(codes[text], CENSORED) if text in codes else None for text in as_text(found)]
        return cells.replace_strict(
            found, pl.Series(known, dtype=pl.Float64), default=None, return_dtype=pl.Float64
        ).to_numpy()

    def _doubt_codes(self, name: str, others: dict[str, str], events: list[str]) -> None:
        """Codes that the study does not list count as censored, which a slip of the keyboard must not exploit."""
        words = {text: value for text, value in others.items() if any(map(str.isalpha, value))}
        remedy = "Correct it, or list it in data.event_values or data.censored_values"
        slips = {
            text: f"looks like the event code '{near[0]}'. {remedy}"
            for text, value in words.items()
            for near in [difflib.get_close_matches(value, events, 1, 0.74)]
            if near and abs(len(near[0]) - len(value)) <= 1 and len(set(others.values())) > 1
        }
        self.refuse("Unknown status codes", name, slips)
        if len(set(others.values())) > 1:
            cells = as_text(self.cells[name])
            meant = translate(cells, others, pl.String)
            rarer = (meant != meant.drop_nulls().mode().min()).fill_null(False)
            check = "Several status codes count as censored; data.censored_values confirms them"
            self.findings.add(DOUBTFUL if words else NOTED, check, self.places.filter(rarer), cells.filter(rarer), name)

    def _mark(self, name: str) -> str | None:
        table = (column for other, column in self.as_numbers.items() if other not in self._wordy)
        mark = self.part.source.decimal or decimal_mark(
            self.as_numbers[name], table, self.part.table.maybe_decimal_comma
        )
        if mark == ",":
            self.findings.conventions[f"{self.part.table.name}: decimal commas, so 1.210,5 is 1210.5"] = None
        return mark

    def _note_markers(self, name: str, parsed: pl.Series, unreadable: Mapping[str, str]) -> None:
        if not self.findings.stop_at_refusal and parsed.null_count() > self.cells[name].null_count():
            for marker in sorted({tidy(text) for text in distinct(as_text(self.cells[name]).filter(parsed.is_null())) if text not in unreadable} - {""}):  # fmt: skip
                self.findings.conventions[f"{self.part.table.name}: '{marker}' means missing"] = None

    def _plainly(self, cells: pl.Series) -> pl.Series:
        """Typed columns stay typed."""
        if cells.dtype == pl.Float32:  # by its shortest spelling, so that 0.1 does not exceed 0.1
            return cells.cast(pl.String).cast(pl.Float64).fill_nan(None)
        if cells.dtype.is_float():
            return cells.fill_nan(None) if cells.is_nan().any() else cells
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            header = self.part.names.header(cells.name)
            raise DataError(
                f"{self.part.table.name}: column '{header}' holds {cells.dtype}, not numbers, dates or text."
            )
        return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time) else cells

    def _identified(self, raw: pl.DataFrame) -> pl.DataFrame:
        """Without the empty rows. A row that has values but no ID is refused."""
        if not raw["_patient"].has_nulls():
            return raw
        filled = pl.exclude(PLACE).cast(pl.String).str.strip_chars().str.to_lowercase().is_in(list(self.missing)).not_()
        nameless = raw.filter(pl.col("_patient").is_null()).filter(pl.any_horizontal(filled))
        header = self.part.roles.get("patient", "")
        self.findings.add(
            REFUSED,
            "Rows without a patient",
            nameless,
            "no patient's ID is given. Fill it in, or delete the row if it holds totals, units or a note",
            header,
        )
        return raw.drop_nulls("_patient")
