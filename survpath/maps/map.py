"""The survival map. The cascade and the fused map are the same kind of thing, and differ in how they route."""

from typing import Literal

import msgspec
import numpy as np

from survpath.cohort.history import Lookback
from survpath.errors import StudyError, suggest
from survpath.maps.rules import Rule
from survpath.model.notes import Note, worded
from survpath.model.schema import Schema
from survpath.stats.hazard_ratio import HazardRatio

Method = Literal["cascade", "fused"]
Fate = Literal["chosen", "kept", "eliminated", "set aside"]  # set aside: it follows from rules listed before it
ROOT = 0
OFF_MAP = -1


class Median(msgspec.Struct, frozen=True):
    """Median survival with its 95% interval. None is "not reached": at least `follow_up` months."""

    months: float | None
    lower: float | None
    upper: float | None
    at_risk: int  # patients still under observation at the median
    follow_up: float

    @property
    def at_least(self) -> float:
        return self.follow_up if self.months is None else self.months

    def in_words(self) -> str:
        return f"not reached in {int(self.follow_up)} months" if self.months is None else f"{self.months:.1f} months"


class Prognosis(msgspec.Struct, frozen=True, eq=False):
    """Survival counted from the visit. The curve is kept on a regular grid, so it holds no patient's own time."""

    months: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    survival_12m: float | None  # None beyond follow-up
    median: Median
    restricted_means: list[float]  # to the horizon of slice 1, 2, ...
    # Cumulative incidence of the event and of competing events on the same grid, if the study declares any.
    incidence: np.ndarray | None = None
    competing_incidence: np.ndarray | None = None

    def at(self, months: float, values: np.ndarray | None = None) -> float:
        """Survival (or other `values` on the grid), interpolated; NaN beyond follow-up, unless all have died."""
        if values is None and months == 12 and self.survival_12m is not None:
            return self.survival_12m
        beyond = None if self.survival[-1] == 0 else np.nan
        return float(np.interp(months, self.months, self.survival if values is None else values, right=beyond))


class Candidate(msgspec.Struct, frozen=True):
    """A rule that passed the screen, and what became of it."""

    rule: str
    logrank_p: float
    adjusted_p: float
    importance: float | None  # rise in -2 log likelihood without it, in the last Cox model that held it
    outcome: Fate


class Split(msgspec.Struct, frozen=True):
    rule: Rule
    patients_yes: int
    hazard_ratio: HazardRatio  # on the training patients, so inflated by selection


class Decision(msgspec.Struct, frozen=True):
    """What the cascade did with a node's patients at the next slice, and why."""

    patients: int
    deaths: int
    reason: Note
    rules_tested: int = 0
    candidates: list[Candidate] = []
    split: Split | None = None


class Node(msgspec.Struct, frozen=True):
    """A group of patients at one slice. Nodes refer to each other by their position in `SurvivalMap.nodes`."""

    name: str  # "root", or slice and rank of prognosis: "S3A" is the best node of slice 3
    slice: int  # 0 for the root
    condition: str  # what brings a patient here: "afp > 400", "no split", "5 to 8 points"
    patients: int  # with a visit in this node; one who moved within the slice is in another of its nodes too
    deaths: int
    visits: int  # that the prognosis is counted from
    prognosis: Prognosis
    borrowed_from: int | None = None  # too few patients: the prognosis is that of this node up the path
    # Cascade only.
    path: str = ""  # a character a slice: y (rule true), n (false) or . (no split)
    parent: int | None = None
    children: list[int] = []  # none at the last slice, one if unsplit, or [no, yes]
    decision: Decision | None = None
    # Fused map only.
    lowest_points: int | None = None  # None for the slice's best node


class Edge(msgspec.Struct, frozen=True):
    source: int
    target: int
    patients: int  # training patients who came from `source` and were seen in `target`


class CardLine(msgspec.Struct, frozen=True):
    """One finding on the points card. Exactly one of its bands, or "unknown", applies at a visit."""

    title: str
    bands: list[str]  # such as "up to 20", "over 20 to 400", "over 400"
    points: list[int]  # one per band; more is worse
    unknown_points: int
    source: str | Rule  # a column, or a rule read as 0 or 1
    lookback: Lookback
    can_fall: bool  # whether training patients ever shed points on it; nobody does on age
    cuts: list[float]  # a value over the k-th cut is past the k-th band


class Card(msgspec.Struct, frozen=True):
    lines: list[CardLine]  # none if no finding was related to survival beyond chance


class Transfer(msgspec.Struct, frozen=True):
    """Where the treated, or the untreated, patients of a node were at the next slice."""

    up: int
    down: int
    died: int
    not_seen: int


class KeyNode(msgspec.Struct, frozen=True):
    """A node assessed as one kind of key node. It qualifies when it lacks nothing."""

    node: int
    kind: Literal["chance", "incurable", "long-term"]
    evidence: list[Note]
    lacks: list[Note]
    treated: Transfer | None = None
    untreated: Transfer | None = None

    def in_words(self) -> str:
        return " ".join(worded(self.evidence))


class Routes(msgspec.Struct, frozen=True, eq=False):
    """Positions in `SurvivalMap.nodes`. A patient whose splitting rule is unknown waits at a node of an earlier
    slice; one whose path has ended, or a visit outside the slices, is OFF_MAP."""

    by_slice: np.ndarray  # (slices, patients): after the slice's newest visit, or on carried values
    by_visit: np.ndarray  # (visits,): from the visits up to that one alone


class SurvivalMap(msgspec.Struct, frozen=True):
    schema: Schema
    method: Method
    nodes: list[Node]  # the root, then slice by slice
    edges: list[Edge]
    horizons: list[float]  # months to which each slice's restricted means run
    card: Card | None = None
    # Every node that qualifies and, for a kind of which none does, the nearest one.
    key_nodes: list[KeyNode] = []
    looks_ahead: bool = False  # a cascade of format 1, whose curves count from each slice's newest visit

    def position_of(self, name: str) -> int:
        names = [node.name.casefold() for node in self.nodes]
        if (wanted := str(name).strip().casefold()) not in names:
            raise StudyError(f"The map has no node '{name}'. {suggest(str(name), (node.name for node in self.nodes))}")
        return names.index(wanted)

    def path_to(self, node: Node) -> list[Node]:
        """From the root, in a cascade. A fused node has no one path, and stands alone."""
        return [node] if node.parent is None else [*self.path_to(self.nodes[node.parent]), node]

    def keys_of(self, node: int) -> list[KeyNode]:
        """Each kind of key node that it qualifies as."""
        return [key for key in self.key_nodes if key.node == node and not key.lacks]

    def flags(self) -> list[str | None]:
        return [", ".join(key.kind for key in self.keys_of(node)) or None for node in range(len(self.nodes))]
