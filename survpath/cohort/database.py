"""DuckDB, shut off from files, extensions and the network."""

import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import duckdb
import polars as pl

# No temporary folder: patient rows never reach the disk. Large cohorts are handed over in batches instead.
SEALED: dict = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "lock_configuration": True,
}
_lock = threading.Lock()


class _Stream:
    """A Polars frame as a bare Arrow stream, which DuckDB reads without pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=SEALED)


def query(sql: str, parameters: Mapping[str, object], **tables: pl.DataFrame) -> pl.DataFrame:
    """Run one of survpath's own queries. Each call has its own cursor, so threads do not meet."""
    with _lock:
        cursor = _database().cursor()
    with cursor:
        for name, frame in tables.items():
            cursor.register(name, _Stream(frame))
        return pl.DataFrame(cursor.sql(sql, params=dict(parameters)))


@cache
def script(name: str) -> str:
    """A file of `sql/`, which stands inside the package once installed and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "sql" if (package / "sql").is_dir() else package.parent / "sql"
    return (folder / f"{name}.sql").read_text(encoding="utf-8")
