"""Treatments are dated events: each is read from its own row, and never carried or overwritten."""

import numpy as np
import polars as pl

from survpath.cohort.expressions import decide
from survpath.cohort.reading.layout import Part
from survpath.cohort.reading.rows import Rows
from survpath.cohort.slicing import derive


def daily_answers(rows: Rows, starts: np.ndarray, parts: list[Part]) -> dict[str, np.ndarray]:
    """For each treatment and patient-day, given as its first row: 1 if given, 0 if not, -1 if unknown."""
    names = parts[0].names
    frame = derive(rows.frame, names, [name for read in names.treatments.values() for name in read])
    daily = {}
    for name, sql in names.study.treatments.items():
        answers, inputs = decide(frame, sql), set(names.inputs(names.treatments[name]))
        holders = [number for number, part in enumerate(parts) if part.timed and inputs.intersection(part.values)]
        if holders and len(parts) > 1:
            # A table of treatments lists all that were given, so a day without a row in it had none.
            listed = not any(parts[number].holds_visits for number in holders)
            answers = np.where(np.isin(rows["_table"], holders), answers, np.int8(0 if listed else -1))
        daily[name] = np.maximum.reduceat(answers, starts) if len(starts) < len(answers) else answers
    return daily


def given_treatments(rows: Rows, starts: np.ndarray, daily: dict[str, np.ndarray]) -> pl.DataFrame:
    days, which = np.nonzero(np.array(list(daily.values()), np.int8).reshape(len(daily), len(starts)).T == 1)
    return pl.DataFrame(
        {
            "_patient": rows["_patient"][starts[days]],
            "_day": rows["_day"][starts[days]],
            "treatment": pl.Series(list(daily), dtype=pl.String).gather(which),
        }
    )
