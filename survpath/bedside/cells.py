"""Whether one cell of the flow sheet can be read on its own and, if not, what may have been meant."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

from survpath.bedside.panel import Field
from survpath.cohort.cells.dates import EPOCH, readings
from survpath.cohort.cells.numbers import Unreadable, parse_number
from survpath.cohort.cells.words import YES_NO, fold
from survpath.words import listed

UNSURE = "?"  # closes a file's cell that its neighbours put in doubt, and that would read well enough alone
Fault = tuple[str, list[tuple[str, str]]]  # why, and the values on offer with their words
_GROUPED = re.compile(r"([<>=≤≥ +-]*[1-9]\d{0,2})([.,])(\d{3})")


@dataclass(frozen=True)
class CellReader:
    decimal: str | None  # if the study states it
    missing: Collection[str]

    def fault(self, field: Field, text: str | None) -> Fault | None:
        if text is None or fold(text) in self.missing or field.kind == "text":
            return None
        plain = text.removesuffix(UNSURE)
        return _in_date(plain, plain != text) if field.kind == "date" else self._in_number(field, plain, plain != text)

    def _in_number(self, field: Field, text: str, unsure: bool) -> Fault | None:
        number, mark = fold(text).removesuffix(fold(field.unit)).strip(), self.decimal or "."
        if fold(text) in YES_NO and _is_quantity(field):
            return f"'{text}' is not a number. Correct it.", []
        if (parts := _GROUPED.fullmatch(number)) and (unsure or (parts[2] == "," and not self.decimal)):
            values = parts[1] + parts[3], f"{parts[1]}{mark}{parts[3]}".rstrip("0").rstrip(mark)
            return f"'{text}' could be {listed(values, 'or')}.", [(value, value) for value in values]
        try:
            parse_number(text if fold(text) in YES_NO else number, mark)
        except Unreadable:
            return f"'{text}' is not a number. Correct it.", []
        return (f"The file leaves '{text}' in doubt. Type it again.", []) if unsure else None


def _is_quantity(field: Field) -> bool:
    """Whether training saw more in it than no and yes."""
    return field.kind == "number" and not field.choices and bool(field.hint)


def last_possible_day() -> date:
    return date.today() + timedelta(1)  # the user's day may have begun before the server's


def in_words(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _in_date(text: str, unsure: bool) -> Fault | None:
    days = [EPOCH + timedelta(day) for day in sorted(set(readings(text).values()))]
    if not days:
        return f"'{text}' is not a date. Write year-month-day.", []
    choices = [(day.isoformat(), in_words(day)) for day in days if day <= last_possible_day()]
    if not choices:
        return f"{in_words(days[0])} is in the future. Correct it.", []
    if len(days) > 1 or unsure:
        return f"'{text}' could be {listed((words for _, words in choices), 'or')}.", choices
    return None
