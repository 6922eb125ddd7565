"""Status codes: which mean the event, a competing event, or neither."""

import difflib

import numpy as np
import polars as pl

from survpath.cohort.cells.words import as_text, code, fold, translate
from survpath.cohort.reading.findings import DOUBTFUL, NOTED
from survpath.cohort.reading.parsing import Parser

CENSORED, EVENT, COMPETING = 0.0, 1.0, 2.0
_UNKNOWN = "Unknown status codes"


def parse_status(parser: Parser) -> np.ndarray:
    """CENSORED, EVENT or COMPETING for each row; NaN if blank."""
    data, name = parser.data, parser.roles["event"]
    cells = parser.cells[name]
    censored = data.censored_values if data.event_values else [0]
    listed = {CENSORED: censored or [], COMPETING: data.competing_values, EVENT: data.event_values or [1]}
    meanings = {code(value): meaning for meaning, values in listed.items() for value in values}
    found = cells.drop_nulls().unique()
    codes = {text: code(text) for text in as_text(found) if code(text) in meanings or fold(text) not in parser.missing}
    others = {text: value for text, value in codes.items() if value not in meanings}
    if censored is not None:
        remedy = "Correct it, or list it in" if data.event_values else "List the codes that mean the event in"
        reason = f"is not a known status (found: {', '.join(sorted(codes)[:8])}). {remedy} data.event_values"
        parser.refuse(_UNKNOWN, name, dict.fromkeys(others, reason))
    elif len(set(others.values())) > 1:
        _doubt(parser, name, others, list(meanings))
    known = [meanings.get(codes[text], CENSORED) if text in codes else None for text in as_text(found)]
    return cells.replace_strict(found, pl.Series(known, dtype=pl.Float64), default=None).cast(pl.Float64).to_numpy()


def _doubt(parser: Parser, name: str, others: dict[str, str], events: list[str]) -> None:
    """Codes that the study does not list count as censored, and so would a mistyped death."""
    words = {text: value for text, value in others.items() if any(map(str.isalpha, value))}
    slips = {
        text: f"looks like the code '{near}'. Correct it, or list it in data.event_values or data.censored_values"
        for text, value in words.items()
        for near in difflib.get_close_matches(value, events, 1, 0.74)
        if abs(len(near) - len(value)) <= 1
    }
    parser.refuse(_UNKNOWN, name, slips)
    cells = as_text(parser.cells[name])
    meant = translate(cells, others, pl.String)
    rarer = (meant != meant.drop_nulls().mode().min()).fill_null(False)
    check = "Several status codes count as censored; data.censored_values confirms them"
    parser.findings.add(DOUBTFUL if words else NOTED, check, parser.places.filter(rarer), cells.filter(rarer), name)
