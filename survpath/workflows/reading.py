"""Reading a cohort for any analysis."""

from collections.abc import Iterable
from typing import Any

from survpath import staging
from survpath.cohort import reading
from survpath.cohort.cohort import Cohort
from survpath.cohort.study.loading import StudyLike, load_study


def read(data: Any, study: StudyLike, *, extra: Iterable[str] = ()) -> Cohort:
    """Read, check and slice a cohort, keeping the columns that the study's staging systems need.

    `data` is a file name or a Polars or pandas frame, and `study` a file name or a dict. `extra` names more columns
    to keep.
    """
    study = load_study(study)
    return reading.read(data, study, extra=[*staging.inputs(study), *extra])
