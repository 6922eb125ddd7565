"""What a file of new visits happens to record of the outcome. It is read apart, so that no model can see it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.cohort.reading.batches import Batches
from survpath.cohort.reading.findings import Findings
from survpath.cohort.reading.layout import Part, give_role
from survpath.cohort.reading.outcomes import stated_outcomes
from survpath.cohort.reading.parsing import Parser
from survpath.cohort.reading.rows import Rows, gather_rows
from survpath.cohort.reading.status import CENSORED, COMPETING, EVENT
from survpath.errors import DataError, SurvpathError

_COLUMNS = ("_status", "_end", "_death", "_stop", "_time_left", "_follow_up")


def with_recorded_outcomes(cohort: Cohort, parts: list[Part], batches: Batches) -> Cohort:
    """These visits need no outcomes, so whatever is absent or cannot be read is passed over."""
    parts = [replace(part, roles=dict(part.roles), values=[]) for part in parts]
    for key, name in cohort.study.data.outcome_columns().items():
        with suppress(DataError):
            if any(part.has(name) for part in parts):  # wording the error would take longer than the rest
                give_role(parts, key, name)
    if not len(cohort) or not any(part.roles.keys() & {"event", "death"} for part in parts):
        return cohort
    findings, found = Findings([part.table for part in parts], stop_at_refusal=False), []
    try:
        for findings.patients, frames in batches.of(parts):
            parsers = [Parser(part, raw, {}, findings) for part, raw in zip(parts, frames, strict=True)]
            found.append(_by_patient(gather_rows(parsers, {}, {}, findings, ()), parts, findings))
    except SurvpathError:
        return cohort
    return replace(cohort, patients=cohort.patients.hstack(pl.concat(found)))


def _by_patient(rows: Rows, parts: list[Part], findings: Findings) -> pl.DataFrame:
    data = parts[0].names.study.data
    rows = rows.with_columns(**{name: np.full(len(rows), np.nan) for name in _COLUMNS if name not in rows.frame})
    status, end = stated_outcomes(rows, data, findings)
    if not any("event" in part.roles for part in parts):
        status = np.where(np.isnan(rows["_death"]), CENSORED, EVENT)
    status = rows.last_known(status)
    ended = rows.last_known(end - rows["_zero"])
    return pl.DataFrame({"_event": status == EVENT, "_competing": status == COMPETING, "_ended": ended})
