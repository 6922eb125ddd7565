"""Repeat treatments, for a score such as ART that compares the state before each with that before the last."""

from dataclasses import replace

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.cohort.expressions.values import Number
from survpath.cohort.study import Study
from survpath.staging.bounds import Bounds

_NAMES_OF_TACE = ("tace", "chemoembolization", "chemoembolisation", "embolization", "embolisation")


def repeated_treatment(study: Study) -> str | None:
    declared = {name.casefold(): name for name in study.treatments}
    return study.staging.art_treatment or next((declared[name] for name in _NAMES_OF_TACE if name in declared), None)


def previous_treatment(cohort: Cohort, treatment: str) -> np.ndarray:
    """For each visit at which the treatment is given again, the visit at which it was last given; otherwise -1."""
    visits = cohort.visits.select("_patient", "_day").with_row_index("visit")
    given = cohort.treatments.filter(pl.col("treatment") == treatment)
    treated = visits.join(given, on=["_patient", "_day"], how="semi", maintain_order="left")["visit"].to_numpy()
    earlier, later = treated[:-1], treated[1:]
    repeats = cohort.patient[earlier] == cohort.patient[later]
    if longest := cohort.study.staging.art_max_days:
        repeats &= cohort.day[later] - cohort.day[earlier] <= longest
    previous = np.full(visits.height, -1)
    previous[later[repeats]] = earlier[repeats]
    return previous


def measured_since(cohort: Cohort, name: str, bounds: Bounds, previous: np.ndarray) -> Bounds:
    """A value carried over from the last treatment would pass for "no change", so it counts as unknown."""
    if f"_carried:{name}" not in cohort.visits.columns:
        return bounds
    age = cohort.visits[f"_carried:{name}"].cast(pl.Float64).to_numpy()
    return bounds.forgotten(name, age >= cohort.day - cohort.day[previous] - 1e-6)


def as_it_was(bounds: Bounds, previous: np.ndarray) -> Bounds:
    return replace(bounds, range=Number(bounds.range.low[previous], bounds.range.high[previous]))
