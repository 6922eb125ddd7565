"""Delimited text. Every cell is read as text, and a row with too many or too few is refused."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from survpath.cohort.sources.table import HEADER_SEARCH, File, Table, header_row, open_file
from survpath.cohort.study.data import Source
from survpath.errors import DataError
from survpath.files.text import decode

IN_MEMORY = 100_000_000  # bytes; a larger UTF-8 file is streamed
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def read_delimited(file: File, source: Source, expected: Collection[str]) -> Table:
    with open_file(file) as stream:
        content = stream.read(IN_MEMORY)
        streamed = isinstance(file, Path) and len(content) == IN_MEMORY and b"\n" in content and b"\0" not in content
        streamed = streamed and "utf-8" in decode(content[: content.rfind(b"\n")], str(file), source.encoding)[1]
        content = content[: content.rfind(b"\n", 0, 1_000_000)] if streamed else content + stream.read()
    text, encoding = decode(content, str(file), source.encoding)
    text = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).rstrip("\n\x1a")
    if not text.strip():
        raise DataError(f"{file}: the file is empty. Export it again.")
    delimiter = "\t" if source.delimiter in ("tab", r"\t") else source.delimiter or _delimiter(text)
    top = list(islice(_records(io.StringIO(text[:2_000_000]), delimiter, file, strict=False), HEADER_SEARCH))
    above = header_row(top, expected) + 1
    headers = top[above - 1]
    schema = dict.fromkeys(map(str, range(len(headers))), pl.String)
    body = file if streamed and isinstance(file, Path) else text.encode()
    rows = pl.scan_csv(
        body, has_header=False, separator=delimiter, skip_rows=above, schema=schema, raise_if_empty=False, glob=False
    )
    if isinstance(body, Path):
        _verify(rows, body, encoding, delimiter, top[:above])
    else:
        rows = _in_memory(rows, body, delimiter, top[:above], file)
    described = f"{encoding} text with {_DELIMITERS.get(delimiter, repr(delimiter))}"
    return Table(str(file), headers, rows.lazy, above + 1, described, maybe_decimal_comma=delimiter != ",")


def _delimiter(text: str) -> str:
    sample = "\n".join(line[:300] for line in text[:200_000].split("\n", 40)[:40])
    present = [delimiter for delimiter in ",;\t|" if delimiter in sample] or [","]
    if len(present) == 1:
        return present[0]
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=present)
    return (dialect and dialect.delimiter) or present[0]


def _in_memory(rows: pl.LazyFrame, body: bytes, delimiter: str, top: list[list[str]], file: File) -> pl.LazyFrame:
    """Polars is quick, but pads short rows and trips on a quote inside a cell. Such files go row by row."""
    with suppress(pl.exceptions.PolarsError):
        frame = rows.collect()
        full = not frame[:, -1].has_nulls() or body.count(delimiter.encode()) == _delimiters(frame.height, top)
        if full and frame.height + len(top) == body.count(b"\n") + 1 and f'{delimiter} "'.encode() not in body:
            return frame.lazy()
    records = _checked(_records(io.StringIO(body.decode()), delimiter, file), len(top), top[-1], file)
    return pl.LazyFrame(list(records), rows.collect_schema(), orient="row")


def _verify(rows: pl.LazyFrame, file: Path, encoding: str, delimiter: str, top: list[list[str]]) -> None:
    """Count a streamed file's separators, and go through it row by row only if they do not add up."""
    height = rows.select(pl.len()).collect().item()
    with file.open("rb") as stream:
        found = sum(chunk.count(delimiter.encode()) for chunk in iter(lambda: stream.read(1 << 24), b""))
    if found != _delimiters(height, top):
        with file.open(encoding=encoding, newline="") as lines:
            if height != sum(1 for _ in _checked(_records(lines, delimiter, file), len(top), top[-1], file)):
                raise DataError(f"{file}: a quote inside a cell runs rows together. Export it with such cells quoted.")


def _delimiters(height: int, top: list[list[str]]) -> int:
    """How many a file has if every row is as wide as the header."""
    return height * (len(top[-1]) - 1) + sum(max(len(row) - 1, 0) for row in top)


def _records(lines: Iterable[str], delimiter: str, file: File, strict: bool = True) -> Iterator[list[str]]:
    start = 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for record in reader:
            yield record
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{file}, line {start}: {error}. Look for a quote that is never closed.") from None


def _checked(records: Iterator[list[str]], above: int, headers: list[str], file: File) -> Iterator[list[str | None]]:
    width = len(headers)
    named = max((position for position, header in enumerate(headers, 1) if header.strip()), default=0)
    for number, record in enumerate(islice(records, above, None), above + 1):
        if len(record) != width and "".join(record if len(record) < named else record[width:]).strip():
            raise DataError(
                f"{file}, row {number}: the header has {named} cells, but this row has {len(record)}. Add the missing "
                "separators or quotes, or delete the row if it is a note."
            )
        yield [cell or None for cell in record[:width]] + [None] * (width - len(record))
