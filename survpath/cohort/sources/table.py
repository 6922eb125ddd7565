"""A table of cells, whatever it came from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from survpath.cohort.cells.words import fold, name_key, tidy
from survpath.errors import DataError

HEADER_SEARCH = 60  # lines in which to look for the header


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # as messages call it
    headers: list[str]
    scan: Callable[[], pl.LazyFrame]  # columns are named by position ("0", "1", ...), since headers may repeat
    first_row: int = 1  # the number that a user sees beside the first row of data
    format: str = "data frame"
    maybe_decimal_comma: bool = False

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame | pl.LazyFrame, format: str = "data frame") -> "Table":
        headers = frame.collect_schema().names()
        numbered = frame.rename({header: str(position) for position, header in enumerate(headers)})
        return cls(name, headers, numbered.lazy, format=format)

    def find(self, header: str) -> str | None:
        """The column under this header. Letter case, spaces, dots and underscores count only to tell two apart."""
        for spell, positions in self._positions.items():
            if len(found := positions.get(spell(header), [])) > 1:
                raise DataError(
                    f"{self.name}: columns {found[0] + 1} and {found[1] + 1} are both called '{header}'. Rename one."
                )
            if found:
                return str(found[0])
        return None

    def collect(self, rows: pl.LazyFrame) -> pl.DataFrame:
        try:
            return rows.collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"{self.name}: cannot be read as {self.format} ({reason}). Export it again.") from None

    @cached_property
    def _positions(self) -> dict[Callable[[str], str], dict[str, list[int]]]:
        positions: dict[Callable[[str], str], dict[str, list[int]]] = {tidy: {}, fold: {}, name_key: {}}
        for spell, found in positions.items():
            for position, header in enumerate(self.headers):
                found.setdefault(spell(header), []).append(position)
        return positions


def header_row(rows: Sequence[Sequence[str | None]], expected: Collection[str]) -> int:
    """The first row that names the most of the study's columns; without any, the first that is about full."""
    keys = {name_key(name) for name in expected}
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    named = [len(keys.intersection(map(name_key, row))) for row in filled]
    if max(named, default=0):
        return named.index(max(named))
    widest = max(map(len, filled), default=0)
    return next((position for position, row in enumerate(filled) if len(row) >= 0.8 * widest), 0)
