"""A table, view or query in a DuckDB file, which is opened read-only and cannot reach other files."""

from collections.abc import Iterable

import duckdb
import polars as pl

from survpath.cohort.database import SEALED
from survpath.cohort.sources.table import File, Table, Upload, choose, unreadable
from survpath.cohort.study.data import Source
from survpath.errors import DataError, StudyError

DUCKDB = "a DuckDB file"


def read_duckdb(file: File, source: Source) -> Table:
    if isinstance(file, Upload):
        raise DataError(f"{file}: a DuckDB file is read only from disk. Export the visits as CSV or Parquet.")
    connection = duckdb.connect(file.resolve(), read_only=True, config=SEALED)
    if source.query:
        name, sql = f"{file}, query", source.query
        try:
            if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise StudyError(f"{file}: the study's query must be one SELECT.")
            connection.sql(sql)
        except duckdb.Error as error:
            raise StudyError(f"{file}: the study's query fails ({str(error).splitlines()[0]}). Correct it.") from None
    else:
        found = connection.sql("SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL").fetchall()
        tables = {table if schema == "main" else f"{schema}.{table}": (schema, table) for schema, table in found}
        table = choose(file, source.table, list(tables), "table")
        name = f"{file}, table '{table}'"
        sql = "FROM " + ".".join('"' + part.replace('"', '""') + '"' for part in tables[table])

    relation = connection.sql(sql)
    headers = relation.columns
    casts = ["::VARCHAR" if "INTERVAL" in str(kind) else "" for kind in relation.types]  # Polars cannot import one

    def scan(positions: Iterable[int | str]) -> pl.LazyFrame:
        columns = ", ".join(f'#{n + 1}{casts[n]} AS "{n}"' for n in map(int, positions))
        try:
            return pl.scan_arrow_c_stream(connection.cursor().sql(sql).project(columns))
        except duckdb.Error as error:
            raise unreadable(name, DUCKDB, error) from None

    def numbered(positions: list[str]) -> pl.LazyFrame:
        return scan(positions).with_row_index("_row", 1)

    return Table(name, headers, lambda: scan(range(len(headers))), format=DUCKDB, scan_only=numbered)
