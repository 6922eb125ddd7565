"""Delimited text. Every cell is read as text."""

import csv
import io
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import polars as pl

from survpath.cohort.sources.encoding import decode
from survpath.cohort.sources.table import HEADER_SEARCH, Table, header_row
from survpath.cohort.study.data import Source
from survpath.errors import DataError


def read_delimited(path: Path, source: Source, expected: Collection[str]) -> Table:
    text, encoding = decode(path.read_bytes(), str(path), source.encoding)
    try:
        delimiter = source.delimiter or csv.Sniffer().sniff(text[:5000].rpartition("\n")[0], ",;\t|").delimiter
    except csv.Error:
        raise DataError(f"{path}: cannot tell what separates the columns. Name it in data.delimiter.") from None
    top = list(islice(csv.reader(io.StringIO(text[:1_000_000]), delimiter=delimiter), HEADER_SEARCH))
    header = header_row(top, expected)
    rows = pl.scan_csv(
        text.encode(),
        has_header=False,
        separator=delimiter,
        skip_rows=header + 1,
        infer_schema=False,
        new_columns=[str(i) for i in range(len(top[header]))],
    ).collect()
    return Table(str(path), top[header], rows.lazy, header + 2, f"{encoding} text", delimiter == ";")
