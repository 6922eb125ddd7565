"""DuckDB, shut off from files, extensions and the network."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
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

    @contextmanager
    def holding(self, rows: pl.DataFrame) -> Iterator[None]:
        try:
            self.frame = rows
            yield
        finally:
            self.frame = rows.clear()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=SEALED)


def _cursor() -> duckdb.DuckDBPyConnection:
    with _lock:
        return _database().cursor()


def query(sql: str, parameters: Mapping[str, object]) -> pl.DataFrame:
    """Run one of survpath's own queries. Each call has its own cursor, so threads do not meet."""
    with _cursor() as cursor:
        return pl.DataFrame(cursor.sql(sql, params=dict(parameters)))


def run_script(name: str, rows: pl.DataFrame, **numbers: float) -> pl.DataFrame:
    """Run a file of `sql/` on the table `rows`."""
    arguments = ", ".join(f"{key} := '{float(number)!r}'::DOUBLE" for key, number in numbers.items())
    try:
        cursor, table = _prepared(name, tuple(rows.schema.items()), threading.get_ident())
        with table.holding(rows):
            return pl.DataFrame(cursor.sql(f"EXECUTE script({arguments})"))
    except BaseException as error:
        _prepared.cache_clear()  # an interrupted cursor may stay busy
        if "KeyboardInterrupt" in str(error):  # DuckDB wraps one that arrives while it reads a frame
            raise KeyboardInterrupt from None
        raise


@lru_cache(maxsize=32)
def _prepared(
    name: str, columns: tuple[tuple[str, pl.DataType], ...], _thread: int
) -> tuple[duckdb.DuckDBPyConnection, _Stream]:
    """For one patient, preparing takes longer than running. The table is empty between runs."""
    cursor, table = _cursor(), _Stream(pl.DataFrame(schema=dict(columns)))
    cursor.register("rows", table)
    cursor.execute(f"PREPARE script AS {_script(name)}")
    return cursor, table


@cache
def _script(name: str) -> str:
    """A file of `sql/`, which stands inside the package once installed and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "sql" if (package / "sql").is_dir() else package.parent / "sql"
    return (folder / f"{name}.sql").read_text(encoding="utf-8")
