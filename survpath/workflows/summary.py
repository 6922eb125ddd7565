"""A cohort in figures: its size, its follow-up, and who was seen in each slice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from survpath.cohort.cohort import DAYS_PER_MONTH, Cohort, FlowStep
from survpath.stats.curves import Curve, kaplan_meier, median_follow_up


@dataclass(frozen=True, eq=False)
class Summary:
    patients: int
    visits: int
    deaths: int
    competing: int
    survival: Curve  # in months from time zero
    median_follow_up: float | None  # by reverse Kaplan-Meier; None if too many died for it to be reached
    flow: list[FlowStep]
    attendance: pl.DataFrame  # per slice, every patient counted once: seen, missed, censored, competing, died


def summarise(cohort: Cohort) -> Summary:
    last = cohort.first_visit[1:] - 1
    months = np.maximum(cohort.day[last] / DAYS_PER_MONTH + cohort.months_left[last], 0)
    died, competing = cohort.event[last], cohort.competing[last]
    seen = cohort.slice_rows >= 0
    ended = ~seen & (months <= np.arange(len(seen))[:, None] * cohort.study.slices.months + 1e-9)
    states = {
        "seen": seen,
        "missed": ~seen & ~ended,
        "censored": ended & ~died & ~competing,
        "competing": ended & competing,
        "died": ended & died,
    }
    counts = {state: members.sum(axis=1) for state, members in states.items()}
    return Summary(
        patients=len(cohort),
        visits=cohort.visits.height,
        deaths=int(died.sum()),
        competing=int(competing.sum()),
        survival=kaplan_meier(months, died),
        median_follow_up=median_follow_up(months, died | competing),
        flow=cohort.flow,
        attendance=pl.DataFrame({"slice": np.arange(1, len(seen) + 1), **counts}),
    )
