"""Between Polars and NumPy. Most methods of a Series plan a query, which for one patient costs more than the work."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl


def blank(rows: int, dtype: type[pl.DataType], name: str = "") -> pl.Series:
    return pl.Series(name, [None], dtype).new_from_index(0, rows)


def nulls(cells: pl.Series) -> np.ndarray:
    return cells.is_null().to_numpy() if cells.has_nulls() else np.zeros(len(cells), dtype=bool)


def holds(answers: pl.Series) -> np.ndarray:
    """Where answers are true. A null is not."""
    return (answers.fill_null(False) if answers.has_nulls() else answers).to_numpy()


def opens_run(cells: pl.Series) -> np.ndarray:
    """Where a cell is not known to be the same as the one before it."""
    opens = np.ones(len(cells), dtype=bool)
    opens[1:] = ~holds(cells[1:] == cells[:-1])
    return opens


def with_series(frame: pl.DataFrame, columns: Iterable[pl.Series]) -> pl.DataFrame:
    """With these columns, each in the place of any that has its name."""
    frame = frame.clone()
    for cells in columns:
        if cells.name in frame:
            frame.replace_column(frame.get_column_index(cells.name), cells)
        else:
            frame.hstack([cells], in_place=True)
    return frame


def taken(cells: pl.Series, rows: np.ndarray) -> pl.Series:
    """The cells at these positions, none of which is negative."""
    return cells[pl.Series(rows.astype(np.uint32))]


def chosen(texts: Sequence[str | None], which: np.ndarray) -> pl.Series:
    """The text at each of these positions; null for -1."""
    texts = [None, *texts]
    if len(which) < len(texts):
        return pl.Series([texts[each + 1] for each in which.tolist()], dtype=pl.String)
    return taken(pl.Series(texts, dtype=pl.String), which + 1)
