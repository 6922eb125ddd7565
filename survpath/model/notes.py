"""What a reader must know about a result, as a code and its values. Only `sentences` says it in words."""

import string
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from survpath import durations
from survpath.cohort.series import blank, chosen, holds
from survpath.errors import SurvpathWarning
from survpath.model.sentences import ANY_OUTCOME, HEADINGS, SENTENCES

_EMPTY = pl.Series([""])


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    code: str
    values: dict[str, Any] = {}

    @classmethod
    def of(cls, code: str, **values: Any) -> Self:
        return cls(code, values)

    def __str__(self) -> str:
        return self.worded()

    def worded(self, **instead: Any) -> str:
        """With other words for some of its values, or for the outcome."""
        values = ANY_OUTCOME | self.values | instead
        pieces = _pieces(SENTENCES[self.code])
        return "".join([text + _formatted(values[name], spec) if name else text for text, name, spec in pieces])


@lru_cache(maxsize=1024)
def _pieces(sentence: str) -> Sequence[tuple[str, str | None, str]]:
    """Each stretch of fixed text, with the name and the format of the value that follows it."""
    return [(text, name, spec or "") for text, name, spec, _ in string.Formatter().parse(sentence)]


def _formatted(value: Any, spec: str) -> str:
    if spec in ("span", "duration"):
        return getattr(durations, spec)(value)
    return format(", ".join(value) if isinstance(value, list) else value, spec)


def worded(notes: Iterable[Note]) -> list[str]:
    return list(map(str, notes))


def notes_in(saved: msgspec.Struct) -> Iterator[Note]:
    """Those that it holds, at any depth."""
    parts: list[Any] = [saved]
    for part in parts:
        if isinstance(part, Note):
            yield part
        elif isinstance(part, msgspec.Struct):
            parts += msgspec.structs.astuple(part)
        elif isinstance(part, (dict, list, tuple)):
            parts += part.values() if isinstance(part, dict) else part


def warn_of(notes: Iterable[Note | str]) -> None:
    for sentence in map(str, notes):
        warnings.warn(sentence, SurvpathWarning, stacklevel=3)


class RowNotes:
    """The notes on each row of a table of answers, in the order in which they were added."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._entries: list[tuple[Sequence[Note | None], np.ndarray]] = []

    def choose(self, notes: Sequence[Note | None], which: np.ndarray) -> None:
        """Give each row the note at its position in `which`; -1 gives none."""
        if any(notes) and which.max(initial=-1) >= 0:
            self._entries.append((notes, which))

    def add(self, where: np.ndarray | pl.Series | bool, code: str, **values: Any) -> None:
        """Give a note to some rows. One of its values may be a Series, with an entry for every row."""
        where = holds(where) if isinstance(where, pl.Series) else np.asarray(where)
        if not where.any():
            return
        where = np.broadcast_to(where, self.rows)
        which = where.astype(np.int32) - 1
        cases = [values]
        for name, column in values.items():
            if isinstance(column, pl.Series):
                own = column.filter(where)
                which[where] = own.rank("dense").to_numpy() - 1
                cases = [values | {name: value} for value in own.unique().sort()]
        self.choose([Note(code, case) for case in cases], which)

    def has(self, codes: Collection[str]) -> np.ndarray:
        """For each row, whether it has a note of one of these kinds."""
        found = np.zeros(self.rows, dtype=bool)
        for notes, which in self._entries:
            found |= np.array([*(bool(note and note.code in codes) for note in notes), False])[which]
        return found

    def column(self, say: Callable[[Note], str] = str, *, without: Collection[str] = ()) -> pl.Series:
        """All of each row's notes as one text; null if it has none."""
        texts = [each for (code, _), each in self._texts(say).items() if code not in without]
        return joined(texts, "; ") if texts else blank(self.rows, pl.String)

    def of_row(self, row: int, say: Callable[[Note], str] = str, *, without: Collection[str] = ()) -> list[str]:
        return [texts[row] for (code, _), texts in self._texts(say).items() if texts[row] and code not in without]

    def _texts(self, say: Callable[[Note], str]) -> dict[tuple[str, int], pl.Series]:
        parts: dict[tuple[str, int], list[pl.Series]] = {}
        for place, (notes, which) in enumerate(self._entries):
            code = next(filter(None, notes)).code
            texts = chosen([say(note) if note else None for note in notes], which)
            parts.setdefault((code, 0 if code in HEADINGS else place), []).append(texts)
        return {
            key: HEADINGS[key[0]] + joined(texts, ", ") if key[0] in HEADINGS else texts[0]
            for key, texts in parts.items()
        }


def joined(parts: Sequence[pl.Series], separator: str) -> pl.Series:
    """Row by row, the parts that are not null; null if none is."""
    parts = [part for part in parts if part.count()] or parts[:1]
    text = parts[0]
    if len(parts) > 1:
        text = pl.select(pl.concat_str(map(pl.lit, parts), separator=separator, ignore_nulls=True)).to_series()
    return text.set(empty, None) if (empty := text == _EMPTY).any() else text
