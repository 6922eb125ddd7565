"""Rows in batches of whole patients. A large file is scanned once a batch, so nothing is spilled to disk."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from survpath.cohort.cells.words import MISSING, as_text
from survpath.cohort.layout import Part

BATCH_CELLS = 20_000_000
MAX_SCANS = 50


class Batches:
    """Each batch has a frame for each part: `_patient` (null without an ID), `_table`, `_row`, and the raw cells."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.scans = [_scan(part, number) for number, part in enumerate(parts)]
        sizes = [part.table.collect(scan.select(pl.len())).item() for part, scan in zip(parts, self.scans, strict=True)]
        cells = sum(size * (len(p.roles) + len(p.values)) for size, p in zip(sizes, parts, strict=True))
        self.count = min(max(-(-cells // BATCH_CELLS), 1), MAX_SCANS)
        if self.count == 1:
            self.scans = [part.table.collect(scan).lazy() for part, scan in zip(parts, self.scans, strict=True)]
        spelt = [p.table.collect(scan.select(pl.col("_id").unique().drop_nulls()))["_id"] for p, scan in zip(parts, self.scans, strict=True)]  # fmt: skip
        texts = [_id_texts(ids) for ids in spelt]
        every = pl.concat(texts).drop_nulls().unique().to_frame("patient")
        # By length first, so that whole numbers come in their own order.
        self.patients = every.sort(pl.col("patient").str.len_bytes(), "patient")
        numbers = pl.int_range(self.patients.height, dtype=pl.Int32, eager=True)
        self.rosters = [
            pl.DataFrame({"_id": ids, "_patient": text.replace_strict(self.patients["patient"], numbers, return_dtype=pl.Int32)})
            for ids, text in zip(spelt, texts, strict=True)
        ]  # fmt: skip

    def __iter__(self) -> Iterator[tuple[pl.Series, list[pl.DataFrame]]]:
        """The batch's IDs, and its frames, whose `_patient` counts from the first of them."""
        edges = np.linspace(0, self.patients.height, max(min(self.count, self.patients.height), 1) + 1).astype(int)
        for first, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            frames = []
            for part, scan, roster in zip(self.parts, self.scans, self.rosters, strict=True):
                if self.count > 1:
                    number = pl.col("_patient")
                    roster = roster.filter(number.is_between(first, end - 1) | (number.is_null() & (first == 0)))
                    ids = pl.col("_id")
                    among = ids.is_between(pl.lit(roster["_id"].min()), pl.lit(roster["_id"].max())) & ids.is_in(roster["_id"].implode())  # fmt: skip
                    scan = scan.filter(among | ids.is_null() if first == 0 else among)
                number = pl.col("_id").replace_strict(roster["_id"], roster["_patient"] - first, default=None, return_dtype=pl.Int32)  # fmt: skip
                frames.append(part.table.collect(scan.with_columns(_patient=number).drop("_id")))
            yield self.patients["patient"][first:end], frames


def _scan(part: Part, number: int) -> pl.LazyFrame:
    names = part.names
    rows = part.table.scan().with_row_index("_row", part.table.first_row)
    if "patient" in part.roles:
        patient = part.column("patient")
        if rows.select(patient).collect_schema().dtypes()[0] in (pl.Categorical, pl.Enum, pl.Null):
            patient = patient.cast(pl.String)
    elif part.timed:
        patient = pl.lit(1)
    else:
        if part.table.format not in ("records", "data frame"):
            rows = rows.filter(pl.any_horizontal(pl.exclude("_row").cast(pl.String).str.strip_chars() != ""))
        patient = pl.int_range(1, pl.len() + 1)
    roles = [names.spell(name) for key, name in part.roles.items() if key != "patient"]
    cells = {name: part.cells(name) for name in names.inputs([*roles, *part.values])}
    return rows.select("_row", _table=pl.lit(number, pl.UInt8), _id=patient, **cells)


def _id_texts(ids: pl.Series) -> pl.Series:
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    texts = as_text(ids).str.strip_chars(" \t\r\n\u00a0\u3000\u200b\ufeff")
    return texts.set(texts.str.to_lowercase().is_in(list(MISSING)).fill_null(False), None)
