"""Tables as they are shown, declared column by column from the rows of a result."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from survpath import words

Row = dict[str, Any]
Cell = Callable[[Row], Any]
Columns = Mapping[str, str | Cell]  # by header: a column of the result, or what makes a cell from its row


def tabulate(data: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    rows = data.to_dicts()
    return pl.DataFrame(
        {header: data[cell] if isinstance(cell, str) else list(map(cell, rows)) for header, cell in columns.items()}
    )


def interval(name: str, digits: int, *, limits: str = "", signed: bool = False) -> Cell:
    """A figure with its interval. `limits` is what stands before `lower` and `upper` in their columns' names."""
    return lambda row: words.interval(
        row.get(name), row.get(f"{limits}lower"), row.get(f"{limits}upper"), digits, signed=signed
    )
