"""A file of any supported format."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from survpath.cohort.sources.delimited import read_delimited
from survpath.cohort.sources.table import Table
from survpath.cohort.study.data import Source


def file_table(path: Path, source: Source, expected: Collection[str]) -> Table:
    if path.suffix == ".parquet":
        return Table.of(str(path), pl.scan_parquet(path, glob=False), "Parquet")
    return read_delimited(path, source, expected)
