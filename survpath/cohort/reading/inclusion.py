"""`data.include`: which patients the study is about."""

import numpy as np
import polars as pl

from survpath.cohort.expressions import decide
from survpath.cohort.reading.findings import NOTED, Findings
from survpath.cohort.reading.rows import Rows
from survpath.cohort.slicing import derive, slice_rows
from survpath.cohort.study.names import Names


def included(rows: Rows, condition: str, names: Names, findings: Findings) -> Rows:
    """The condition is asked of the baseline visit: the newest up to the end of slice 1, or else the first."""
    read = names.read_by(condition)
    if not rows.timed and not names.study.tables:  # with one row a patient, it may also choose among several
        answers = decide(derive(rows.frame, names, read), condition)
        passes, unknown = rows.any(answers == 1), rows.any(answers < 0)
        spare = (answers != 1) & passes[rows["_patient"]]
        findings.count("Rows that data.include sets aside", rows.any(spare).sum(), spare.sum())
        rows = rows.where(~spare)
    else:
        visits = slice_rows(rows.frame, names, names.inputs(read), ())
        early = visits.filter(pl.col("_slice") <= 1).unique("_patient", keep="last")
        baseline = pl.concat([early, visits]).unique("_patient", keep="first")
        answers = np.zeros(rows.patients, np.int8)
        answers[baseline["_patient"].to_numpy()] = decide(derive(baseline, names, read), condition)
        passes, unknown = answers == 1, answers < 0
    rows = rows.leave_out(~passes & ~unknown, "data.include is not met", findings, NOTED)
    return rows.leave_out(~passes, "data.include cannot be decided", findings)
