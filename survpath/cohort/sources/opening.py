"""Finding the tables that a study names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from survpath.cohort.sources.formats import file_table
from survpath.cohort.sources.frames import frame_table
from survpath.cohort.sources.table import Table, Upload
from survpath.cohort.study import Study
from survpath.cohort.study.data import Source
from survpath.errors import DataError, StudyError, suggest

MAIN = "data"


def sources_of(study: Study) -> dict[str, Source]:
    """Each table's layout. The other tables take the main one's ID column and conventions unless they state theirs."""
    shared = ("patient", "encoding", "decimal", "date_order")
    others = {
        key: msgspec.structs.replace(table, **{k: getattr(table, k) or getattr(study.data, k) for k in shared})
        for key, table in study.tables.items()
    }
    return {MAIN: study.data, **others}


def open_tables(data: Any, study: Study, headers: list[str], *, trusted: bool) -> dict[str, Table]:
    """`data` is the main table, or a dict of tables by name with the main one under "data".

    Only a study that the user named is `trusted`. One from a model file opens no other file and runs no query.
    """
    sources = sources_of(study)
    given = dict(data) if isinstance(data, Mapping) else {MAIN: data}
    if unknown := [key for key in given if key not in sources]:
        raise DataError(f"The study has no table '{unknown[0]}'. {suggest(str(unknown[0]), sources)}")
    if MAIN not in given:
        raise DataError(f'Give the main table too, under "{MAIN}".')
    for key, table in study.tables.items():
        if key in given or not trusted:
            continue
        if not isinstance(given[MAIN], str | os.PathLike):
            raise DataError(f'The study also reads the table \'{key}\'. Give {{"{MAIN}": ..., "{key}": ...}} as data.')
        main = Path(given[MAIN])
        if not (table.file or table.table or table.query):
            raise StudyError(f"tables.{key} needs a file, or a table or query in {main.name}.")
        given[key] = main.parent / table.file.replace("{data}", main.stem) if table.file else main
    tables = {}
    for key, source in sources.items():
        if key in given:
            expected = [*headers, *filter(None, (source.patient, source.time, source.name, source.value))]
            allowed = source if trusted else msgspec.structs.replace(source, query=None)
            tables[key] = open_table(given[key], allowed, expected, "The data" if key == MAIN else f"Table '{key}'")
    return tables


def open_table(data: Any, source: Source, expected: list[str], name: str = "The data") -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike | Upload):
        return file_table(data if isinstance(data, Upload) else Path(data), source, expected)
    return frame_table(data, name)
