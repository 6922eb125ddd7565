"""New visits that are unlike the training ones: values that cannot be, columns on another scale, odd histories."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date

import numpy as np
import polars as pl

from survpath.cohort import Cohort, name_key
from survpath.cohort.cells.dates import EPOCH, as_days
from survpath.cohort.checking.suspects import lookalike_ids
from survpath.cohort.cohort import Column
from survpath.cohort.series import nulls
from survpath.errors import SurvpathWarning
from survpath.model.notes import RowNotes
from survpath.model.profile import Profile, measured
from survpath.model.ranges import Range
from survpath.staging.findings import INPUTS
from survpath.words import counted

# Training may have held only the two lowest grades of these.
_GRADED = re.compile(r"(^|_)(ecog|ps|grade|stage|score|count|number|num|n)(_|$)")
_LIMITS = {name: Range(*known.limits) for name, known in INPUTS.items()} | {"ecog": Range(0, 4), "age": Range(0, 125)}


def possible_values(ranges: Mapping[str, Range], units: Mapping[str, str]) -> dict[str, Range]:
    """Of each column that was never negative. A known finding has its own limits, if training bears its name out."""
    found = {}
    for name, seen in ((name, seen) for name, seen in ranges.items() if seen.low >= 0):
        limits = _LIMITS.get(name_key(name)) if name_key(name) != "age" or units.get(name, "years") == "years" else None
        found[name] = limits if limits and limits.low <= seen.low and seen.high <= limits.high else Range(0, np.inf)
    return found


def set_aside(rows: pl.DataFrame, flags: Collection[str], possible: Mapping[str, Range]) -> list[pl.Series]:
    """Columns without the values that cannot be, and beside each an `_unused:` column that marks their rows."""
    values = {name: rows[name].to_numpy() for name in possible if name in rows}
    codes = {name: own[~np.isnan(own)] for name, own in values.items() if name in flags and not _is_graded(name)}
    without_no = [name for name, own in codes.items() if len(own) > 1 and ((own == 1) | (own == 2)).all()]
    recoded = without_no if any(codes[name].max() == 2 for name in without_no) else []  # then 1 may well mean no
    if recoded:
        _warn(f"Coded 1 and 2 where training had 0 for no and 1 for yes: {', '.join(recoded)}. Recode them.")
    columns = []
    for name, own in values.items():
        outside = (own < possible[name].low) | (own > possible[name].high)
        if f"_far:{name}" in rows:  # a result such as <5 may lie either side
            outside &= rows[f"_far:{name}"].is_null().to_numpy() | (own < 0)
        wrong = own > 0 if name in recoded else abs(own * (own - 1)) > 0 if name in codes else outside
        if wrong.any():
            marks = pl.Series(f"_unused:{name}", np.where(wrong, 1, np.nan), nan_to_null=True)
            columns += [rows[name].set(pl.Series(wrong), None), marks]
    return columns


def warn_of_differences(cohort: Cohort, profiles: Mapping[str, Profile], columns: Mapping[str, Column]) -> None:
    """About the file as a whole. No warning names a patient."""
    visits = cohort.visits

    def header(name: str) -> str:
        return f"'{cohort.study.rename.get(name, name)}'"

    for name in columns:
        if f"_unused:{name}" in visits:
            patients = counted(visits.drop_nulls(f"_unused:{name}")["_patient"].n_unique(), "patient")
            _warn(f"{header(name)} has values that cannot be, for {patients}. They are not used.")
    for doubt in unlike_columns(cohort, profiles, columns, header):
        _warn(doubt)
    if future := int(_in_future(cohort).sum()):
        _warn(f"Dated in the future: {counted(future, 'visit')}. Check the dates.")
    if len(cohort) > 1 and (alike := len(lookalike_ids(cohort.patients["patient"]))):
        _warn(f"{alike:,} IDs differ only in letter case, spaces or zeros, and count as different patients.")


def unlike_columns(
    cohort: Cohort, profiles: Mapping[str, Profile], columns: Mapping[str, Column], title: Callable[[str], str]
) -> Iterator[str]:
    """A sentence on each column that seems not to mean what it did in training."""
    for name, column in ((name, column) for name, column in columns.items() if name in cohort.visits):
        level, cells = profiles.get(name, Profile()).level, cohort.visits[name]
        if level and (found := level.difference(measured(cohort, name), cohort.patient)):
            yield f"{title(name)} is {found} here than in training. Check its unit and coding."
        if column.has_unseen(cells) and (~cells.is_in(column.levels)).sum() > cells.count() / 2 > 1:
            yield f"{title(name)} mostly holds texts that training never saw. Check their spelling and the encoding."


def note_histories(notes: RowNotes, cohort: Cohort, rows: np.ndarray, profiles: Mapping[str, Profile]) -> None:
    """What is odd in each of these visits' histories, up to that visit."""
    for name in cohort.columns:
        if f"_unused:{name}" in cohort.visits:
            notes.add(~nulls(cohort.visits[f"_unused:{name}"])[rows], "cannot be", name=name)
    for name, profile in profiles.items():
        if profile.steadiness and name in cohort.visits:
            jumps = profile.steadiness.jumps(measured(cohort, name), cohort.patient, cohort.day)
            notes.add(bool(jumps.any()) and (jumps + cohort.earlier(jumps))[rows] > 0, "jumps", name=name)
    notes.add(_in_future(cohort)[rows], "future visit")
    ids = cohort.patients["patient"]
    if len(ids) > 1 and len(alike := lookalike_ids(ids)):
        notes.add(ids.is_in(alike.implode()).gather(cohort.patient[rows]), "lookalike")


def _is_graded(name: str) -> bool:
    return bool(_GRADED.search(key := name_key(name))) or (key in INPUTS and INPUTS[key].highest > 1)


def _in_future(cohort: Cohort) -> np.ndarray:
    times = cohort.visits["_when"]
    if times.dtype != pl.Date:
        return np.zeros(len(times), dtype=bool)
    return as_days(times) > (date.today() - EPOCH).days + 1


def _warn(message: str) -> None:
    warnings.warn(message, SurvpathWarning, stacklevel=5)
