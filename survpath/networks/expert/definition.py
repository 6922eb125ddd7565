"""The readable network file: nodes, parents and tables in TOML, as an expert would write them."""

import csv
import json
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from survpath.cohort.study.loading import convert
from survpath.cohort.study.section import Section
from survpath.errors import StudyError, located
from survpath.networks.core.network import Network, Variable, build, describe_row, in_order, show, states_between
from survpath.networks.core.tables import DEFAULT_CONFIDENCE

_CERTAIN = 1e12  # stands for `confidence = inf`, which JSON cannot hold
Confidence = Annotated[float, Meta(gt=0)]
Probabilities = list[float] | str  # one number for each state, or the state that is certain


class _Row(Section, frozen=True):
    probabilities: Probabilities
    confidence: Confidence | None = None


class _Variable(Section, frozen=True):
    states: list[str | int | float | bool] = []
    cuts: list[float] = []
    parents: list[str] = []
    probabilities: Probabilities | None = None
    table: dict[str, Probabilities | _Row] = {}
    confidence: Confidence | None = None
    label: str = ""
    settable: bool = True
    months: Annotated[float, Meta(ge=0)] = 0.0


class _File(Section, frozen=True):
    nodes: dict[str, _Variable]
    title: str = ""
    confidence: Confidence = DEFAULT_CONFIDENCE


def from_definition(definition: dict, source: str = "network") -> Network:
    file = convert(definition, _File, source)
    with located(source):
        bare = Network(in_order([_bare(name, written) for name, written in file.nodes.items()]))
        return build([_filled(bare, node, file.nodes[node.name], file.confidence) for node in bare.nodes], file.title)


def to_text(network: Network) -> str:
    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    lines = [f"title = {quoted(network.title)}"]
    for node in network.nodes:
        lines += ["", f"[nodes.{quoted(node.name)}]", f"states = {quoted(node.states)}"]
        plain = _Variable()
        for key in ("label", "cuts", "parents", "settable", "months"):
            if getattr(node, key) != getattr(plain, key):
                lines.append(f"{key} = {quoted(getattr(node, key))}")
        if node.table is None and not node.hazard:
            continue
        table, states = network.table(node), [network[parent].states for parent in node.parents]
        if node.parents:
            lines.append(f"[nodes.{quoted(node.name)}.table]")
        for row in network.rows(node):
            parts = [f"probabilities = [{', '.join(map(show, table[row]))}]"]
            if node.weight is not None and node.weight[row] != DEFAULT_CONFIDENCE:
                parts.append(f"confidence = {show(float(node.weight[row]))}")
            key = ", ".join(_protected(states[axis][state]) for axis, state in enumerate(row))
            value = f"{{ {', '.join(parts)} }}" if len(parts) > 1 else parts[0].removeprefix("probabilities = ")
            lines += [f"{quoted(key)} = {value}"] if row else parts
    return "\n".join(lines) + "\n"


def _protected(state: str) -> str:
    return '"' + state.replace('"', '""') + '"' if "," in state or '"' in state else state


def _bare(name: str, written: _Variable) -> Variable:
    states = [str(state).lower() if isinstance(state, bool) else str(state).strip() for state in written.states]
    if written.cuts:
        states = states or states_between(written.cuts)
        if len(states) != len(written.cuts) + 1 or not (np.diff(written.cuts) > 0).all():
            raise StudyError(f"Node '{name}': `cuts` must rise, and be one fewer than `states`.")
    shared = {key: getattr(written, key) for key in ("cuts", "label", "settable", "months")}
    return Variable(name, states, written.parents, **shared)


def _filled(network: Network, node: Variable, written: _Variable, confidence: float) -> Variable:
    if written.table and not node.parents:
        raise StudyError(f"Node '{node.name}' has no parents, so write `probabilities = [...]` in place of `table`.")
    if written.probabilities is not None and node.parents:
        raise StudyError(f"Node '{node.name}' has parents, so write a `table` with a row for each of their states.")
    rows = written.table if written.probabilities is None else {"": written.probabilities}
    if not rows:
        return node
    table, weight = np.zeros(network.shape(node)), np.zeros(network.shape(node)[:-1])
    for key, value in rows.items():
        where = f"Node '{node.name}', row \"{key}\"" if key else f"Node '{node.name}'"
        row = value if isinstance(value, _Row) else _Row(probabilities=value)
        fresh = np.zeros(weight.shape, dtype=bool)
        fresh[_cells(network, node, key, where)] = True
        fresh &= weight == 0  # the first row that fits wins
        if not fresh.any():
            raise StudyError(f"{where}: the rows above cover it already. Move it up, or remove it.")
        table[fresh] = _probabilities(node, row.probabilities, where)
        weight[fresh] = min(row.confidence or written.confidence or confidence, _CERTAIN)
    if not weight.all():
        missing = describe_row(network, node, np.argwhere(weight == 0)[0])
        raise StudyError(f"Node '{node.name}' has no row for {missing}. Add one; * stands for any state.")
    return replace(node, table=table, weight=weight)


def _cells(network: Network, node: Variable, key: str, where: str) -> tuple[int | slice, ...]:
    words = [word.strip() for word in next(csv.reader([" ".join(key.splitlines())], skipinitialspace=True), [])]
    if len(words) != len(node.parents):
        raise StudyError(f"{where}: name one state for each of {', '.join(node.parents)}, with commas between.")
    return tuple(
        slice(None) if word == "*" and word not in network[parent].states else _state(network[parent], word, where)
        for parent, word in zip(node.parents, words, strict=True)
    )


def _probabilities(node: Variable, written: Probabilities, where: str) -> np.ndarray:
    if isinstance(written, str):
        return np.eye(len(node.states))[_state(node, written, where)]
    if len(written) != len(node.states):
        raise StudyError(f"{where}: write one probability for each of {', '.join(node.states)}.")
    return np.array(written)


def _state(node: Variable, word: str, where: str) -> int:
    position = node.state_of(word)
    if position is None:
        raise StudyError(f"{where}: '{word}' is not a state of '{node.name}'. Choose from: {', '.join(node.states)}.")
    return position
