"""Excel and OpenDocument workbooks. Every cell is read as text, so that none is lost to a guessed type."""

import re
import warnings
import zipfile
from collections.abc import Collection

import polars as pl

from survpath.cohort.cells.numbers import mark_typed, open_to_doubt
from survpath.cohort.sources.table import HEADER_SEARCH, File, Table, choose, header_row, named_columns, open_file
from survpath.cohort.study.data import Source
from survpath.errors import DataError, SurvpathWarning

MAX_UNPACKED = 2_000_000_000  # bytes
_ERROR_CELL = re.compile(rb'<c r="([A-Z]+\d+)"[^>]* t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>(?!#N/A)')


def read_workbook(file: File, source: Source, expected: Collection[str]) -> Table:
    import fastexcel

    errors, from_1904 = _look_inside(file)
    with open_file(file) as stream:
        book = fastexcel.read_excel(stream.read())

    def cells(sheet: str, dtype: str, rows: int | None = None) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype).to_polars()  # type: ignore[call-overload]

    sheets = book.sheet_names
    if len(sheets) > 1 and not source.table:
        tops = {sheet: cells(sheet, "string", HEADER_SEARCH).rows() for sheet in sheets}
        scores = {sheet: max(named_columns(row, expected) for row in top) for sheet, top in tops.items() if top}
        sheets = [sheet for sheet, score in scores.items() if 2 * score >= max(scores.values())]
    sheet = choose(file, source.table, sheets, "sheet")
    texts = cells(sheet, "string")
    if texts.is_empty():
        raise DataError(f"{file}: the sheet '{sheet}' is empty. Export it again.")
    above = header_row(texts.head(HEADER_SEARCH).rows(), expected) + 1
    columns = [  # as text, a number keeps only nine decimals
        number.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
        for text, number in zip(texts, cells(sheet, "float"), strict=True)
    ]
    if any(open_to_doubt(column).any() for column in columns):
        truths = cells(sheet, "boolean")  # a number has one, and a text has none
        columns = [mark_typed(column, truth.is_not_null()) for column, truth in zip(columns, truths, strict=True)]
    rows = pl.DataFrame(column.alias(str(position)) for position, column in enumerate(columns)).slice(above)
    if errors:
        message = f"{file}: {len(errors):,} cells hold a formula's error (first: {errors[0]}), and count as missing."
        warnings.warn(message, SurvpathWarning, stacklevel=2)
    name = f"{file}, sheet '{sheet}'" if len(book.sheet_names) > 1 else str(file)
    headers = [header or "" for header in texts.row(above - 1)]
    return Table(name, headers, rows.lazy, above + 1, "a workbook", serial_shift=1462 if from_1904 else 0)


def _look_inside(file: File) -> tuple[list[str], bool]:
    """What the reader keeps to itself: the cells with errors, and whether days count from 1904."""
    with open_file(file) as stream:
        if not zipfile.is_zipfile(stream):
            return [], False
        with zipfile.ZipFile(stream) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise DataError(f"{file}: it unpacks to more than {MAX_UNPACKED // 10**9} GB. Save it as CSV.")
            names = archive.namelist()
            sheets = [name for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
            errors = [cell.decode() for name in sheets for cell in _ERROR_CELL.findall(archive.read(name))]
            settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in names else b""
    return errors, bool(re.search(rb'date1904="(1|true)"', settings))
