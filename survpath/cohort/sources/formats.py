"""A file of any supported format."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from survpath.cohort.sources.delimited import read_delimited
from survpath.cohort.sources.duck import read_duckdb
from survpath.cohort.sources.statistical import R_DATA, READSTAT, read_r, read_statistical
from survpath.cohort.sources.table import File, Table, Upload, open_file, unreadable
from survpath.cohort.sources.workbook import read_workbook
from survpath.cohort.study.data import Source
from survpath.errors import DataError, FileError, SurvpathError

# Exports are often misnamed, so a format with a signature is known by it.
_SIGNATURES = {b"PAR1": ".parquet", b"PK\3\4": ".xlsx", b"\xd0\xcf\x11\xe0": ".xlsx", b"ARRO": ".arrow"}


def file_table(file: File, source: Source, expected: Collection[str]) -> Table:
    try:
        if isinstance(file, Path) and not file.is_file():  # a pipe can be read only once
            file = Upload(str(file), file.read_bytes())
        with open_file(file) as stream:
            start = stream.read(12)
    except OSError as error:
        raise FileError(f"{file}: cannot be opened ({error.strerror}). Check the name.") from None
    if start.startswith(b"\x1f\x8b") and Path(file.name).suffix.lower() not in R_DATA:
        raise DataError(f"{file}: it is compressed with gzip. Unpack it first.")
    suffix = Path(file.name).suffix.lower()
    kind = ".duckdb" if start[8:] == b"DUCK" else _SIGNATURES.get(start[:4], suffix if suffix != ".xlsx" else ".csv")
    try:
        return _read(file, kind, source, expected)
    except (SurvpathError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # each library fails in its own way on a damaged file
        raise unreadable(file, f"a {kind or 'text'} file", error) from error


def _read(file: File, kind: str, source: Source, expected: Collection[str]) -> Table:
    if kind in (".parquet", ".arrow"):
        scan, maker = (pl.scan_parquet, "Parquet") if kind == ".parquet" else (pl.scan_ipc, "Arrow")
        content = file.content if isinstance(file, Upload) else file.resolve()
        # A new scan each time, since Polars pushes no filter into one whose schema has been asked for.
        return Table.of(str(file), lambda: scan(content, glob=False, hive_partitioning=False), maker)
    if kind == ".xlsx":
        return read_workbook(file, source, expected)
    if kind == ".duckdb":
        return read_duckdb(file, source)
    if kind in READSTAT:
        return read_statistical(file, kind)
    return read_r(file, kind, source) if kind in R_DATA else read_delimited(file, source, expected)
