"""What a staging system says about a cohort."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl


@dataclass(frozen=True, eq=False)
class Staged:
    """One system on every row of `Cohort.visits`. A visit's stage uses nothing from after that visit."""

    name: str
    title: str
    citation: str
    levels: list[str]  # best first
    rank: pl.Series  # the position in `levels`, so higher is worse; null where the visit is not scored
    score: pl.Series | None = None  # the points behind the stage, if the system has any
    assumptions: list[str] = field(default_factory=list)  # sentences to print beside any result
    missing: list[str] = field(default_factory=list)  # inputs that the data lack; with any, no visit is scored
    # Where the system applies at all (None: everywhere), and a phrase for elsewhere.
    applies: np.ndarray | None = None
    only: str = ""
    unknown: dict[str, np.ndarray] = field(default_factory=dict)  # by input: visits without an exact value

    def __repr__(self) -> str:
        return f"Staged({self.title}: {self.problem or f'{self.rank.count():,} of {len(self.rank):,} visits'})"

    @property
    def label(self) -> pl.Series:
        return pl.Series(self.name, self.levels or [None], dtype=pl.String).gather(self.rank)

    @property
    def problem(self) -> str | None:
        """Why the system cannot be used on these data at all, as a sentence."""
        return f"{self.title} cannot be computed: the data lack {', '.join(self.missing)}." if self.missing else None

    def why_not(self, visit: int) -> str | None:
        """Why one visit has no stage, as a phrase."""
        if self.rank[visit] is not None:
            return None
        if not self.missing and self.applies is not None and not self.applies[visit]:
            return self.only
        needed = self.missing or [name for name, visits in self.unknown.items() if visits[visit]]
        return f"needs {', '.join(needed)}" if needed else "not recorded"
