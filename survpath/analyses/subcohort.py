"""A sub-cohort whose clock starts when each patient first meets a condition."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import Cohort, StudyLike, decide
from survpath.cohort.cohort import FlowStep
from survpath.cohort.slicing import place, snap
from survpath.errors import NotEstimableError
from survpath.model.reading import read

ZERO = "time_zero"


def subcohort(cohort: Any, condition: str, *, study: StudyLike | None = None) -> Cohort:
    """The patients who meet an SQL condition, such as "metastasis = 1", from the first visit at which they do.

    That visit is their new time zero, and earlier visits and treatments are dropped. `condition` may also name one of
    the study's treatments. A model fitted on the result asks new visits for a column `time_zero`, so that it cannot
    count from the wrong visit unnoticed.
    """
    cohort = cohort if isinstance(cohort, Cohort) else read(cohort, study)
    if condition in cohort.study.treatments:
        meets = cohort.visits[f"_treated:{condition}"].fill_null(False).to_numpy()
    else:
        meets = decide(cohort.visits, condition) == 1
    rows = np.flatnonzero(meets & (cohort.counts if "_months_left" in cohort.visits else cohort.slice >= 1))
    if not len(rows):
        raise NotEstimableError(f"No patient meets the condition {condition} at any visit.")
    patients, first = np.unique(cohort.patient[rows], return_index=True)
    chosen, zero = cohort.take(patients), cohort.day[rows[first]]

    def from_zero(table: pl.DataFrame) -> pl.DataFrame:
        day = snap(table["_day"].to_numpy() - zero[table["_patient"].to_numpy()])
        return table.with_columns(_day=day).filter(day >= 0)

    restarted = msgspec.structs.replace(cohort.study, data=msgspec.structs.replace(cohort.study.data, zero=ZERO))
    visits = from_zero(chosen.visits)
    placed = place(visits["_patient"].to_numpy(), visits["_day"].to_numpy(), restarted)
    unmet_visits = cohort.visits.height - chosen.visits.height
    steps = [
        FlowStep(f"Left out: never met {condition}", len(cohort) - len(chosen), unmet_visits, "left out"),
        FlowStep(
            "Visits before the condition was met",
            int((rows[first] > cohort.first_visit[patients]).sum()),
            chosen.visits.height - visits.height,
        ),
        FlowStep("In the sub-cohort", len(chosen), visits.height),
    ]
    return replace(
        chosen,
        study=restarted,
        visits=visits.with_columns(_slice=placed["slice"], _newest=placed["newest"]),
        treatments=from_zero(chosen.treatments),
        flow=[*cohort.flow, *steps],
    )
