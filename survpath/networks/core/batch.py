"""Exact posteriors for a whole cohort at once: variable elimination in which patients are one more axis.

pyAgrum answers one patient at a time and copies every table as it does so, which takes seconds for a cohort.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from survpath.errors import StudyError
from survpath.networks.core.network import MAX_JOINT, UNKNOWN, Network

Codes = Mapping[str, np.ndarray]  # node -> each patient's state, or UNKNOWN
Factor = tuple[list[str], np.ndarray]
_PATIENT = "\0patient"
_CELLS_AT_ONCE = 2**21
_WIDE = 1024


def posterior(network: Network, codes: Codes, targets: Sequence[str], patients: int) -> np.ndarray:
    """(patients, states of each target): their joint probability given what is known; NaN where that is impossible."""
    codes = {name: values for name, values in codes.items() if (values != UNKNOWN).any()}
    network = network.only([*targets, *codes])
    sizes = {node.name: len(node.states) for node in network.nodes}
    tables = [([*node.parents, node.name], network.table(node)) for node in network.nodes]
    stacked = np.column_stack([*codes.values(), np.zeros(patients, dtype=np.int8)]).astype(np.int8)
    first, same_as = distinct_rows(stacked)
    codes = {name: stacked[first, column] for column, name in enumerate(codes)}
    known_in_all = {name for name, values in codes.items() if name not in targets and (values != UNKNOWN).all()}
    order, _ = _plan([set(axes) - known_in_all for axes, _ in tables], sizes, targets)

    # Patients who lack the same parents of the widest table go together, so that it is looked up, not summed over.
    axes, widest = max(tables, key=lambda factor: factor[1].size)
    blanks = [codes[name] == UNKNOWN for name in axes if name in codes and widest.size > _WIDE]
    _, group = distinct_rows(np.column_stack([*blanks, np.zeros(len(first), dtype=bool)]))
    answer = np.empty((len(first), *(sizes[name] for name in targets)))
    for members in np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1]):
        known = {name for name, values in codes.items() if name not in targets and (values[members] != UNKNOWN).all()}
        _, largest = _plan([set(axes) - known for axes, _ in tables], sizes, targets, order)
        refuse_if_dense(largest)
        step = max(_CELLS_AT_ONCE // largest, 1)
        for start in range(0, len(members), step):
            rows = members[start : start + step]
            evidence = {name: values[rows] for name, values in codes.items()}
            answer[rows] = _eliminate(_observe(tables, evidence, known, sizes), order, targets, len(rows))
    return answer[same_as]


def largest_joint(network: Network) -> int:
    """The cells of the largest table that inference builds when nothing is known."""
    sizes = {node.name: len(node.states) for node in network.nodes}
    return _plan([{*node.parents, node.name} for node in network.nodes], sizes, [])[1]


def refuse_if_dense(cells: int) -> None:
    if cells > MAX_JOINT:
        raise StudyError(
            f"The network is too densely connected: an exact answer needs a table of more than {MAX_JOINT:,} cells. "
            "Remove arcs, or merge states."
        )


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct row, and for every row which of those it equals."""
    rows = np.ascontiguousarray(table).view(f"V{table.shape[1] * table.itemsize}")[:, 0]
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


def _plan(
    scopes: list[set[str]], sizes: dict[str, int], kept: Sequence[str], order: list[str] | None = None
) -> tuple[list[str], int]:
    """An order of summing out (smallest table first, unless one is given), and the largest table on the way."""
    linked: dict[str, set[str]] = {}
    for scope in scopes:
        for name in scope:
            linked.setdefault(name, set()).update(scope)

    def cells(name: str) -> int:
        return math.prod(sizes[other] for other in linked[name])

    cost = {name: cells(name) for name in order or sizes if name in linked and name not in kept}
    chosen, largest = [], math.prod(sizes[name] for name in kept)
    while cost:
        name = next(iter(cost)) if order else min(cost, key=cost.__getitem__)
        chosen.append(name)
        largest = max(largest, cost.pop(name))
        neighbours = linked.pop(name) - {name}
        for other in neighbours:
            linked[other] = (linked[other] | neighbours) - {name}
            if other in cost:
                cost[other] = cells(other)
    return chosen, largest


def _observe(tables: list[Factor], codes: Codes, known: set[str], sizes: dict[str, int]) -> list[Factor]:
    """Look up what every patient has; mask what only some have."""
    factors = []
    for axes, table in tables:
        if picked := [name for name in axes if name in known]:
            table = np.moveaxis(table, [axes.index(name) for name in picked], range(len(picked)))
            table = table[tuple(codes[name] for name in picked)]
            axes = [_PATIENT, *(name for name in axes if name not in known)]
        factors.append((axes, table))
    for name, values in codes.items():
        if name not in known and (values != UNKNOWN).any():
            mask = (values[:, None] == np.arange(sizes[name])) | (values[:, None] == UNKNOWN)
            factors.append(([_PATIENT, name], mask.astype(float)))
    return factors


def _eliminate(factors: list[Factor], order: list[str], targets: Sequence[str], patients: int) -> np.ndarray:
    for name in order:
        if involved := [factor for factor in factors if name in factor[0]]:
            factors = [factor for factor in factors if name not in factor[0]]
            factors.append(_product(involved, name))
    # A factor over no node only says whether the findings are possible; multiplied in, hundreds would underflow.
    possible = np.ones(patients)
    for axes, values in factors:
        if set(axes) <= {_PATIENT}:
            possible *= values > 0
    axes, joint = _product([([_PATIENT], possible), *(factor for factor in factors if set(factor[0]) - {_PATIENT})])
    joint = joint.transpose([axes.index(name) for name in (_PATIENT, *targets)])
    with np.errstate(invalid="ignore"):
        return joint / joint.sum(axis=tuple(range(1, joint.ndim)), keepdims=True)


def _product(factors: list[Factor], summed: str | None = None) -> Factor:
    """Multiply factors, smallest first, and sum one axis out of the last product."""
    axes: list[str] = []
    values = np.ones(())
    for count, (other_axes, other) in enumerate(sorted(factors, key=lambda factor: factor[1].size), 1):
        union = sorted({*axes, *other_axes})  # which puts the patients first
        result = [name for name in union if name != summed or count < len(factors)]
        first, second, out = ([union.index(name) for name in names] for names in (axes, other_axes, result))
        operands: list[Any] = [values, first, other, second, out]
        axes, values = result, np.einsum(*operands, optimize=other.size > 200_000)
        if _PATIENT in axes and count % 8 == 0:
            values = _rescaled(values)
    return axes, _rescaled(values) if _PATIENT in axes else values


def _rescaled(values: np.ndarray) -> np.ndarray:
    """Each patient's values brought to a sum of one, so that many rare findings do not underflow."""
    sums = values.sum(axis=tuple(range(1, values.ndim)), keepdims=True)
    return values / np.where(sums > 0, sums, 1)
