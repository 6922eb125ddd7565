"""The `[data]` table: where patients, times and outcomes are found."""

from typing import Literal

from survpath.cohort.study.section import Section


class Data(Section, frozen=True):
    patient: str | None = None
    time: str | None = None
    unit: Literal["days", "weeks", "months", "years"] = "days"
    zero: str | None = None
    event: str | None = None
    event_values: list[bool | int | float | str] | None = None
    competing_values: list[bool | int | float | str] = []
    end: str | None = None
    time_left: str | None = None
    follow_up: str | None = None
    stop: str | None = None
    include: str | None = None
    negative_time: Literal["refuse", "zero", "drop"] = "refuse"
