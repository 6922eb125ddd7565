"""Rules: yes/no questions about a visit."""

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cohort import UNKNOWN, Cohort


class Rule(msgspec.Struct, frozen=True, omit_defaults=True):
    """A rule listed in the study, or one learned for a column: a cut point (`above`) or a group of `levels`."""

    feature: str
    text: str  # reads as SQL, such as "afp > 400"
    opposite: str  # the same for the answer no
    columns: list[str]
    above: float | None = None
    levels: list[str] | None = None
