"""Rows in batches of whole patients. A large file is scanned once a batch, so nothing is spilled to disk."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from survpath.cohort.cells.words import MISSING, as_text
from survpath.cohort.reading.layout import Part
from survpath.errors import DataError

BATCH_CELLS = 10_000_000
MAX_SCANS = 50
_NOT_PATIENTS = [*MISSING, "total", "totals", "grand total", "sum", "mean", "average", "median", "合计", "总计"]


def batches(parts: list[Part]) -> Iterator[tuple[pl.Series, list[pl.DataFrame]]]:
    """A batch's IDs, and for each part its raw cells with `_table`, `_row` and `_patient`, a number into the IDs."""
    counts = [part.table.collect(_identified(part, []).group_by("_id").len()) for part in parts]
    cells = sum(int(c["len"].sum()) * (len(p.roles) + len(p.values)) for c, p in zip(counts, parts, strict=True))
    spelt = [count["_id"].drop_nulls() for count in counts]
    patients, numbers = _number([_id_texts(ids, part.table.name) for ids, part in zip(spelt, parts, strict=True)])
    count = max(min(-(-cells // BATCH_CELLS), MAX_SCANS, len(patients)), 1)
    for first, end in pairwise(np.linspace(0, len(patients), count + 1).astype(int).tolist()):
        frames = []
        for position, (part, ids, number) in enumerate(zip(parts, spelt, numbers, strict=True)):
            rows, given = _cells(part, position), pl.col("_id")
            if count > 1:  # rows without an ID go with the first batch
                inside = number.is_between(first, end - 1).fill_null(first == 0)
                ids, number = ids.filter(inside), number.filter(inside) - first
                among = given.is_between(pl.lit(ids.min()), pl.lit(ids.max())) & given.is_in(ids.implode())
                rows = rows.filter(among | given.is_null() if first == 0 else among)
            patient = given.replace_strict(ids, number, default=None, return_dtype=pl.Int32)
            frames.append(part.table.collect(rows.with_columns(_patient=patient).drop("_id")).rechunk())
        yield patients[first:end], frames


def _number(texts: list[pl.Series]) -> tuple[pl.Series, list[pl.Series]]:
    """All IDs, shortest first so that whole numbers come in their own order, and each text's place among them."""
    every = pl.concat(texts).rechunk().alias("id")
    order = every.to_frame().select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id", nulls_last=True)).to_series()
    ordered = every.gather(order)
    new = ordered.ne_missing(ordered.shift()) & ordered.is_not_null()
    numbers = np.empty(len(every), np.int32)
    numbers[order.to_numpy()] = np.cumsum(new.to_numpy()) - 1
    placed, starts = pl.Series(numbers).set(every.is_null(), None), np.cumsum([0, *map(len, texts)])
    return ordered.filter(new), [placed[start:end] for start, end in pairwise(starts.tolist())]


def _identified(part: Part, columns: list[pl.Expr]) -> pl.LazyFrame:
    """The table's rows with `_row` and `_id`, and at least what these columns read."""
    table, ids = part.table, [part.column("patient")] if "patient" in part.roles else []
    read = sorted({position for column in (*ids, *columns) for position in column.meta.root_names()})
    rows = (table.scan_only(read or ["0"]) if table.scan_only else table.scan()).with_row_index("_row", table.first_row)
    if ids:
        patient = ids[0]
        dtype = rows.collect_schema()[patient.meta.output_name()]
        return rows.with_columns(_id=patient if dtype.is_numeric() else patient.cast(pl.String))
    if part.timed:
        return rows.with_columns(_id=1)
    if part.table.first_row > 1:  # in a text file or a sheet, an empty row is no patient
        rows = rows.filter(pl.any_horizontal(pl.exclude("_row").str.strip_chars() != ""))
    return rows.with_row_index("_id", 1)


def _cells(part: Part, position: int) -> pl.LazyFrame:
    roles = [part.names.spell(name) for key, name in part.roles.items() if key != "patient"]
    columns = [part.cells(name).alias(name) for name in part.names.inputs([*roles, *part.values])]
    return _identified(part, columns).select("_row", "_id", *columns).with_columns(_table=pl.lit(position, pl.UInt8))


def _id_texts(ids: pl.Series, file: str) -> pl.Series:
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    texts = as_text(ids).str.strip_chars(" \t\r\n\0\u00a0\u3000\u200b\ufeff")
    if len(rounded := texts.filter(texts.str.contains(r"^\d([.,]\d+)?[eE]\+\d\d$"))):
        raise DataError(
            f"{file}: the ID '{rounded.sort()[0]}' was rounded as a number, which can merge patients. "
            "Export the IDs again as text."
        )
    return texts.set(texts.str.to_lowercase().is_in(_NOT_PATIENTS).fill_null(False), None)
