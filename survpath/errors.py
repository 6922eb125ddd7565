"""Errors and warnings that are meant for the user: they say where, what was found and what to do."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import UnionType

_FOR_AUTHOR = "\x1f"


class SurvpathError(Exception):
    """The base of every error that survpath raises on purpose."""


class StudyError(SurvpathError):
    """A study, network or guideline definition, or an option, cannot be used as written."""


class DataError(SurvpathError):
    """A table cannot be read without guessing."""


class AbsentColumnError(DataError):
    """A table lacks a column, which a study of its own layout might find."""


class NotEstimableError(SurvpathError):
    """The data are readable, but too few to answer the question."""


class FileError(SurvpathError):
    """A saved file cannot be opened, or an output cannot be written."""


class SurvpathWarning(UserWarning):
    """Something was set aside or looks doubtful; the work went on."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Begin each `StudyError` of a block with the file or key that it is about."""
    try:
        yield
    except StudyError as error:
        raise StudyError(f"{place}: {error}") from None


def expect(value: object, kind: type | UnionType, source: str) -> None:
    """Refuse a library argument of the wrong kind, such as a file's name for what it holds."""
    if not isinstance(value, kind):
        raise StudyError(f"This needs {source}, and was given: {type(value).__name__}.")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or else lists them."""
    spellings = {option.casefold(): option for option in known}
    if nearest := difflib.get_close_matches(name.casefold(), spellings, n=1):
        return f"Did you mean '{spellings[nearest[0]]}'?"
    listed = list(spellings.values())
    return f"Choose from: {', '.join(listed[:30]) or 'none'}{', ...' if len(listed) > 30 else ''}."


def for_author(advice: str) -> str:
    """The end of a message, which only whoever writes the study can follow."""
    return _FOR_AUTHOR + advice


def advice_pattern(*, to_author: bool) -> str:
    """What to cut from such a message."""
    return _FOR_AUTHOR if to_author else f"(?s){_FOR_AUTHOR}.*"
