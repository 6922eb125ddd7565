"""A discrete Bayesian network as plain values. This, not pyAgrum's object or its JSON, is what is saved."""

import bisect
import graphlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import fold
from survpath.cohort.cohort import UNKNOWN as UNKNOWN
from survpath.errors import StudyError, suggest

MAX_NODES = 500
MAX_STATES = 100
MAX_CELLS = 2**22  # in all the tables of a network together
MAX_JOINT = 2**25  # in the largest table that exact inference has to build
ALIVE, DEAD = 0, 1
_SUM_TOLERANCE = 0.002  # lets 0.333 stand for a third
_SYNONYMS = ({"yes", "y", "true", "1"}, {"no", "n", "false", "0"})

Given = Mapping[str, object]  # node -> state; a number for a node with cut points; None or "" for unknown


class Term(msgspec.Struct, frozen=True):
    """One summand of a log hazard, with an axis for each parent that it depends on."""

    parents: list[str]
    values: np.ndarray


class Variable(msgspec.Struct, frozen=True, omit_defaults=True):
    """A variable. Its table has an axis for each parent, in order, and then one for its own states.

    A survival node keeps `hazard` instead: the terms add up to the log of the cumulative hazard over its period.
    """

    name: str
    states: list[str]
    parents: list[str] = []
    table: np.ndarray | None = None
    hazard: list[Term] = []
    weight: np.ndarray | None = None  # how many patients, imagined or real, stand behind each row
    seen: np.ndarray | None = None  # how many of them were real
    cuts: list[float] = []  # turn a number into a state; a value on a cut goes up
    label: str = ""
    role: Literal["finding", "treatment", "outcome", "survival"] = "finding"
    months: float = 0.0  # when its value is known: at the start, or at the end of its period
    settable: bool = True  # whether its arcs are causal, so that it may be intervened on

    def state_of(self, value: object) -> int | None:
        """The position of a state as someone typed it, or None. A number is never taken as a position."""
        text = str(value).strip()
        if text in self.states:
            return self.states.index(text)
        number = as_number(text)
        if self.cuts and number is not None:
            return bisect.bisect_right(self.cuts, number)
        folded = fold(text if number is None else show(number))
        alike = next((words for words in _SYNONYMS if folded in words and len(self.states) == 2), {folded})
        for spellings in ({folded}, alike):
            found = [
                position
                for position, state in enumerate(self.states)
                if fold(state) in spellings or (number is not None and as_number(state) == number)
            ]
            if len(found) == 1:
                return found[0]
        return None

    def codes_of(self, values: pl.Series) -> np.ndarray:
        """Each value's state, or UNKNOWN if it is blank or fits none."""
        if self.cuts and values.dtype.is_numeric():
            numbers = values.cast(pl.Float64).to_numpy()
            bands = np.searchsorted(self.cuts, numbers, side="right")
            return np.where(np.isnan(numbers), UNKNOWN, bands).astype(np.int8)
        distinct = values.drop_nulls().unique()
        if distinct.is_empty():
            return np.full(len(values), UNKNOWN, dtype=np.int8)
        states = pl.Series([self.state_of(value) for value in distinct], dtype=pl.Int8)
        return values.replace_strict(distinct, states, default=None, return_dtype=pl.Int8).fill_null(UNKNOWN).to_numpy()


class Network(msgspec.Struct, frozen=True):
    """Nodes, each after its parents. Make one with `build`, which checks it."""

    nodes: list[Variable]
    title: str = ""

    @property
    def survival_nodes(self) -> list[Variable]:
        return [node for node in self.nodes if node.role == "survival"]

    @property
    def horizons(self) -> list[float]:
        return [node.months for node in self.survival_nodes]

    def __repr__(self) -> str:
        return f"Network({len(self.nodes)} nodes, {len(self.arcs)} arcs)"

    @property
    def names(self) -> list[str]:
        return [node.name for node in self.nodes]

    @property
    def arcs(self) -> list[tuple[str, str]]:
        return [(parent, node.name) for node in self.nodes for parent in node.parents]

    def __getitem__(self, name: str) -> Variable:
        found = [node for node in self.nodes if node.name == name]
        found = found or [node for node in self.nodes if fold(node.name) == fold(name)]
        if len(found) != 1:
            raise StudyError(f"The network has no node '{name}'. {suggest(name, self.names)}")
        return found[0]

    def shape(self, node: Variable) -> tuple[int, ...]:
        return (*(len(self[parent].states) for parent in node.parents), len(node.states))

    def rows(self, node: Variable) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.shape(node)[:-1])

    def table(self, node: Variable) -> np.ndarray:
        if node.table is not None:
            return node.table
        if not node.hazard:
            raise StudyError(
                f"Node '{node.name}' has no probabilities. Write them, or learn them with `survpath network update`."
            )
        log_hazard = np.zeros(self.shape(node)[:-1])
        for term in node.hazard:
            log_hazard += spread(term.values, term.parents, node.parents)
        alive = np.exp(-np.exp(np.clip(log_hazard, -30, 3)))
        for axis, parent in enumerate(node.parents):
            if self[parent].role == "survival":
                np.moveaxis(alive, axis, 0)[DEAD] = 0  # death is absorbing
        return np.stack([alive, 1 - alive], axis=-1)

    def states_of(self, given: Given) -> dict[str, int]:
        """Findings as typed, turned into each node's name and the position of its state. Blanks are left out."""
        found: dict[str, int] = {}
        for name, value in given.items():
            node = self[name]
            if value is None or str(value).strip() == "":
                continue
            position = node.state_of(value)
            if position is None:
                raise StudyError(
                    f"'{value}' is not a state of '{node.name}'. Choose from: {', '.join(node.states)}"
                    f"{', or give a number' if node.cuts else ''}."
                )
            if found.setdefault(node.name, position) != position:
                raise StudyError(f"'{node.name}' is given two states. Keep one.")
        return found

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These nodes and all that lead to them."""
        found = set(names)
        for node in reversed(self.nodes):
            if node.name in found:
                found.update(node.parents)
        return found

    def descendants(self, names: Iterable[str]) -> set[str]:
        """The nodes that these lead to."""
        sources, found = set(names), set[str]()
        for node in self.nodes:
            if any(parent in sources or parent in found for parent in node.parents):
                found.add(node.name)
        return found

    def only(self, names: Iterable[str]) -> "Network":
        """The part that a question about these nodes depends on."""
        kept = self.ancestors(names)
        return Network([node for node in self.nodes if node.name in kept], self.title)

    def replacing(self, nodes: Iterable[Variable]) -> "Network":
        new = {node.name: node for node in nodes}
        return Network([new.get(node.name, node) for node in self.nodes], self.title)


def build(nodes: Sequence[Variable], title: str = "") -> Network:
    """Check the structure and the tables, put parents first and make each row sum to exactly one."""
    network = Network(in_order(nodes), title)
    checked = []
    for node in network.nodes:
        if node.table is not None:
            sums = node.table.sum(axis=-1, keepdims=True)
            wrong = ~(np.abs(sums[..., 0] - 1) <= _SUM_TOLERANCE) | (node.table < 0).any(axis=-1)
            if wrong.any():
                row = tuple(np.argwhere(wrong)[0])
                raise StudyError(
                    f"Node '{node.name}'{', row ' + describe_row(network, node, row) if row else ''}: the "
                    f"probabilities are {', '.join(map(show, node.table[row]))}. They must add up to 1, none below 0."
                )
            checked.append(msgspec.structs.replace(node, table=node.table / sums))
    return network.replacing(checked)


def in_order(nodes: Sequence[Variable]) -> list[Variable]:
    """The nodes with parents first, after every check that needs no table: call it before making any."""
    if not 0 < len(nodes) <= MAX_NODES:
        raise StudyError(f"The network has {len(nodes):,} nodes. It needs from 1 to {MAX_NODES}.")
    named = {node.name: node for node in nodes}
    if len(named) < len(nodes):
        twice = next(node.name for node in nodes if named[node.name] is not node)
        raise StudyError(f"Two nodes are called '{twice}'. Rename one.")
    cells = 0
    for node in nodes:
        if not 1 <= len(set(node.states)) == len(node.states) <= MAX_STATES:
            raise StudyError(f"Node '{node.name}' needs from 1 to {MAX_STATES} states, each with a name of its own.")
        for parent in node.parents:
            if parent not in named:
                raise StudyError(f"Node '{node.name}': its parent '{parent}' is not a node. {suggest(parent, named)}")
        if len(set(node.parents)) < len(node.parents):
            raise StudyError(f"Node '{node.name}' lists a parent twice. Remove one.")
        cells += math.prod(len(named[name].states) for name in (*node.parents, node.name))
        if cells > MAX_CELLS or len(node.parents) > 24:
            raise StudyError(
                f"With node '{node.name}' the tables pass the limit of {MAX_CELLS:,} cells. Use fewer parents."
            )
    try:
        graphlib.TopologicalSorter({node.name: node.parents for node in nodes}).prepare()
    except graphlib.CycleError as error:
        raise StudyError(f"The arcs form a circle: {' -> '.join(error.args[1])}. Remove one of them.") from None
    ordered: dict[str, Variable] = {}
    while len(ordered) < len(nodes):  # unlike a plain topological sort, this keeps the author's order where it can
        for node in nodes:
            if all(parent in ordered for parent in node.parents):
                ordered.setdefault(node.name, node)
    return list(ordered.values())


def spread(values: np.ndarray, axes: Sequence[str], over: Sequence[str]) -> np.ndarray:
    """An array whose axes are named `axes`, arranged to broadcast against one whose axes are named `over`."""
    values = np.asarray(values).transpose([axes.index(name) for name in over if name in axes])
    return np.expand_dims(values, [position for position, name in enumerate(over) if name not in axes])


def describe_row(network: Network, node: Variable, row: Iterable[int]) -> str:
    return describe(network, dict(zip(node.parents, row, strict=True)))


def describe(network: Network, states: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {network[name].states[state]}" for name, state in states.items())


def states_between(cuts: Sequence[float]) -> list[str]:
    edges = [show(cut) for cut in cuts]
    middle = [f"{low} to <{high}" for low, high in pairwise(edges)]
    return [f"<{edges[0]}", *middle, f"{edges[-1]} or more"]


def show(number: float) -> str:
    return f"{number + 0.0:.12g}"


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
