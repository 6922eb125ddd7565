"""The `[slices]`, `[map]` and `[key_nodes]` tables."""

from typing import Annotated, Literal

from msgspec import Meta

from survpath.cohort.study.section import Section

Probability = Annotated[float, Meta(gt=0, lt=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Months = Annotated[float, Meta(gt=0, le=1200)]
MAX_SLICES = 200


class Slices(Section, frozen=True):
    months: Months = 3.0
    count: Annotated[int, Meta(ge=1, le=MAX_SLICES)] = 9
    gaps: Literal["carry", "stop"] = "carry"
    origin: Literal["end", "visit"] = "end"  # from where the cascade's splits count survival


class MapSettings(Section, frozen=True):
    alpha: Probability = 0.05
    adjust: Literal["bh", "by", "none"] = "bh"
    min_node: Annotated[int, Meta(ge=1)] = 6
    detectable_hr: Annotated[float, Meta(gt=1)] = 7.0
    power: Probability = 0.8
    ties: Literal["efron", "breslow"] = "efron"


class KeyNodeSettings(Section, frozen=True):
    treatment: str | None = None
    chance_gap_months: Months = 10.0
    chance_share: Share = 0.8
    incurable_months: Months = 5.0
    incurable_share: Share = 0.1
    long_term_months: Months = 60.0
