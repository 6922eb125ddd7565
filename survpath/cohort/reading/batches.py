"""Rows in batches of whole patients. A large file is scanned once a batch, so nothing is spilled to disk."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from survpath.cohort.cells.words import MISSING, TYPED, as_text
from survpath.cohort.reading.layout import UNIT, Part
from survpath.cohort.series import holds, nulls, opens_run, taken
from survpath.errors import DataError

BATCH_CELLS = 5_000_000  # a batch takes about 40 bytes a cell while it is read
MAX_SCANS = 50
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$|^\d{16,}" + TYPED
_SUMMARIES = ["total", "totals", "grand total", "sum", "mean", "average", "median", "合计", "总计"]
_TRIMMED = pl.col("id").str.strip_chars(" \t\r\n\0\u00a0\u3000\u200b\ufeff")
_BARE = _TRIMMED.str.strip_suffix(TYPED)
_IS_PATIENT = ~_BARE.str.to_lowercase().is_in([*MISSING, *_SUMMARIES])
_AS_ID = [pl.when(_IS_PATIENT).then(_BARE), _TRIMMED.str.contains(_ROUNDED).alias("lossy")]


class Batches:
    def __init__(self, parts: list[Part]) -> None:
        counts = [_rows_by_id(part) for part in parts]
        self._heights = [int(count["len"].sum()) for count in counts]
        self.rows = sum(self._heights)
        self._ids = [count["_id"].filter(~nulls(count["_id"])) for count in counts]  # as each table spells them
        texts = [_id_texts(ids, part.table.name) for ids, part in zip(self._ids, parts, strict=True)]
        self._patients, self._numbers = _number(texts)

    def of(self, parts: list[Part]) -> Iterator[tuple[pl.Series, list[pl.DataFrame]]]:
        """A batch's IDs, and each part's raw cells with `_table`, `_row` and `_patient`, a number into the IDs.

        The parts are those of the same tables, though they may ask for other columns.
        """
        cells = np.dot(self._heights, [len(part.roles) + len(part.values) for part in parts])
        count = max(min(-(-cells // BATCH_CELLS), MAX_SCANS, len(self._patients)), 1)
        for first, end in pairwise(np.linspace(0, len(self._patients), count + 1).astype(int).tolist()):
            yield self._patients[first:end], [self._frame(part, place, first, end) for place, part in enumerate(parts)]

    def _frame(self, part: Part, position: int, first: int, end: int) -> pl.DataFrame:
        ids, numbers = self._ids[position], self._numbers[position]
        rows, given = _cells(part, position), pl.col("_id")
        if end - first < len(self._patients):  # rows without an ID go with the first batch
            inside = numbers.is_between(first, end - 1).fill_null(first == 0)
            ids, numbers = ids.filter(inside), numbers.filter(inside) - first
            among = given.is_between(pl.lit(ids.min()), pl.lit(ids.max())) & given.is_in(ids.implode())
            rows = rows.filter(among | given.is_null() if first == 0 else among)
        frame = part.table.collect(rows).rechunk()
        cells = frame.drop_in_place("_id")
        opens = opens_run(cells)  # a patient's rows mostly stand together, so only the first of each run is looked up
        if not (firsts := cells.filter(opens)).equals(ids):
            numbers = firsts.replace_strict(ids, numbers, default=None, return_dtype=pl.Int32)
        return frame.hstack([taken(numbers, opens.cumsum() - 1).alias("_patient")])


def _rows_by_id(part: Part) -> pl.DataFrame:
    """In the file's order, which is often the IDs' own and then makes sorting them quick."""
    return part.table.collect(_identified(part, []).group_by("_id", maintain_order=True).len())


def _number(texts: list[pl.Series]) -> tuple[pl.Series, list[pl.Series]]:
    """All IDs, shortest first so that whole numbers come in their own order, and each text's place among them."""
    every = pl.concat(texts).rechunk().alias("id")
    order = every.to_frame().select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id", nulls_last=True)).to_series()
    ordered = every[order]
    new = opens_run(ordered) & ~nulls(ordered)
    numbers = np.empty(len(every), np.int32)
    numbers[order.to_numpy()] = np.cumsum(new) - 1
    placed, starts = pl.Series(numbers).set(pl.Series(nulls(every)), None), np.cumsum([0, *map(len, texts)])
    return ordered.filter(new), [placed[start:end] for start, end in pairwise(starts.tolist())]


def _identified(part: Part, columns: list[pl.Expr]) -> pl.LazyFrame:
    """The table's rows with `_row` and `_id`, and at least what these columns read."""
    ids = [part.column("patient")] if "patient" in part.roles else []
    rows = part.table.scan_for([*ids, *columns])
    if ids:
        patient = ids[0]
        dtype = rows.collect_schema()[patient.meta.output_name()]
        return rows.with_columns(_id=patient if dtype.is_numeric() or dtype == pl.String else patient.cast(pl.String))
    if part.timed:
        return rows.with_columns(_id=1)
    if part.table.first_row > 1:  # in a text file or a sheet, an empty row is no patient
        rows = rows.filter(pl.any_horizontal(pl.exclude("_row").str.strip_chars() != ""))
    return rows.with_row_index("_id", 1)


def _cells(part: Part, position: int) -> pl.LazyFrame:
    roles = [part.spell(name) for key, name in part.roles.items() if key != "patient"]
    columns = [part.cells(name).alias(name) for name in part.names.inputs([*roles, *part.values])]
    if (units := part.qualifier("value_unit")) is not None:
        columns.append(units.alias(UNIT))
    return _identified(part, columns).select("_row", "_id", *columns).with_columns(_table=pl.lit(position, pl.UInt8))


def _id_texts(ids: pl.Series, file: str) -> pl.Series:
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    texts = as_text(ids).to_frame("id").select(_AS_ID)
    lossy = ids.abs() > 2**53 if ids.dtype.is_float() else texts["lossy"]
    if (lossy := holds(lossy) & ~nulls(texts["id"])).any():
        raise DataError(
            f"{file}: the ID '{texts['id'].filter(lossy).sort()[0]}' was rounded as a number, which can merge "
            "patients. Export the IDs again as text."
        )
    return texts["id"].alias(ids.name)
