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
    return _with_staging_inputs(data, study, extra, newest_only=False)


def read_for_cascade(data: Any, study: StudyLike) -> Cohort:
    """Only each slice's newest visit, which saves memory. Nothing but a cascade may be fitted to it."""
    return _with_staging_inputs(data, study, (), newest_only=True)


def _with_staging_inputs(data: Any, study: StudyLike, extra: Iterable[str], *, newest_only: bool) -> Cohort:
    study = load_study(study)
    return reading.read(data, study, extra=[*staging.inputs(study), *extra], newest_only=newest_only)
