"""The survival map. The cascade and the fused map are the same kind of thing, and differ in how they route."""

from collections import defaultdict
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from survpath.cohort import Cohort
from survpath.cohort.history import Lookback
from survpath.errors import StudyError, suggest
from survpath.maps.prognosis import Prognosis
from survpath.maps.rules import Rule
from survpath.model.notes import Note
from survpath.model.schema import Schema
from survpath.model.vocabulary import Vocabulary
from survpath.stats.hazard_ratio import HazardRatio

Method = Literal["cascade", "fused"]
Fate = Literal["chosen", "kept", "eliminated", "set aside"]  # set aside: it follows from rules listed before it
ROOT = 0
OFF_MAP = -1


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


class Onward(msgspec.Struct, frozen=True, array_like=True):
    """The shares of a node's patients in each state at the end of a later slice. They add up to 1."""

    slice: int
    patients: int  # whose state then is known
    better: float
    same: float
    worse: float
    event: float
    competing: float
    unseen: float  # free of both, without a visit that placed them in the slice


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
    onward: list[Onward] = []
    # Cascade only.
    path: str = ""  # a character a slice: y (rule true), n (false) or . (no split)
    parent: int | None = None
    children: list[int] = []  # none at the last slice, one if unsplit, or [no, yes]
    decision: Decision | None = None
    # Fused map only.
    lowest_points: int | None = None  # None for the first band
    lowest_competing_points: int | None = None  # None for the first tier

    @property
    def order(self) -> tuple[int, int, str]:
        """Sorts nodes by slice, then best first: S3Z comes before S3AA."""
        return self.slice, len(self.name), self.name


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
    competing: list[CardLine] = []  # points for a competing event, where they divide the nodes too


class Transfer(msgspec.Struct, frozen=True):
    """Where the treated, or the untreated, patients of a node were at the next slice. `died` counts either event."""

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

    def in_words(self, vocabulary: Vocabulary) -> str:
        return " ".join(vocabulary.say(_without_empty_arm(note)) for note in self.evidence)


def _without_empty_arm(note: Note) -> Note:
    """In the place of "0 of 0 patients (0%)". A count that is suppressed is false, but does not read as 0."""
    if note.code != "went up" or (note.values["treated"] and note.values["others"]):
        return note
    codes = [
        code for code, arm in (("none treated", "treated"), ("all treated", "others")) if f"{note.values[arm]}" == "0"
    ]
    return Note(codes[0] if codes else "few to compare", note.values)


class Routes(msgspec.Struct, frozen=True, eq=False):
    """Positions in `SurvivalMap.nodes`. A patient whose splitting rule is unknown waits at a node of an earlier
    slice; one whose path has ended, or a visit outside the slices, is OFF_MAP."""

    by_slice: np.ndarray  # (slices, patients): after the slice's newest visit, or on carried values
    by_visit: np.ndarray  # (visits,): from the visits up to that one alone


class SurvivalMap(msgspec.Struct, frozen=True, dict=True):
    schema: Schema
    method: Method
    nodes: list[Node]  # the root, then slice by slice
    edges: list[Edge]
    horizons: list[float]  # months to which each slice's restricted means run
    card: Card | None = None
    # Every node that qualifies and, for a kind of which none does, the nearest one.
    key_nodes: list[KeyNode] = []
    looks_ahead: bool = False  # a cascade of format 1, whose curves count from each slice's newest visit

    @property
    def vocabulary(self) -> Vocabulary:
        return self.schema.vocabulary

    @property
    def open_slice(self) -> int | None:
        """The column for every visit after the study's last slice, if the map has one."""
        return len(self.horizons) if len(self.horizons) > self.schema.study.slices.count else None

    def sliced(self, cohort: Cohort) -> Cohort:
        """The cohort with a slice for each of the map's columns."""
        return cohort.open_ended() if cohort.study.slices.count < len(self.horizons) else cohort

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

    @cached_property
    def flags(self) -> list[str | None]:
        word = self.vocabulary.key_node
        kinds: dict[int, list[str]] = defaultdict(list)
        for key in self.key_nodes:
            kinds[key.node] += [] if key.lacks else [word(key.kind)]
        return [", ".join(kinds[node]) or None for node in range(len(self.nodes))]
