"""Growing a map: a grower finds the nodes, then each gets its patients, prognosis, name and flags."""

import msgspec
import numpy as np

from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError, StudyError
from survpath.maps.cascade import grow_branches
from survpath.maps.key_nodes import find_key_nodes
from survpath.maps.map import OFF_MAP, ROOT, Edge, Method, Node, SurvivalMap
from survpath.maps.summaries import month_grid, shared_horizon, summarise
from survpath.maps.walk import grouped
from survpath.stats.curves import kaplan_meier


def grow(cohort: Cohort, method: Method = "cascade") -> SurvivalMap:
    if method not in ("cascade", "fused"):
        raise StudyError(f"Unknown method '{method}'. Choose cascade or fused.")
    starting, needed = len(cohort.rows_with_time_left(1)), cohort.study.map.min_node
    if starting < needed:
        raise NotEstimableError(
            f"Only {starting} patients have a visit in slice 1 and follow-up after it; a map needs {needed}. "
            "Run `survpath check` to see who was left out."
        )
    branches, by_slice = grow_branches(cohort)
    members, times = node_members(cohort, by_slice, [branch.slice for branch in branches])
    source: list[int] = []  # the node whose curve each node gives
    for index, branch in enumerate(branches):
        source.append(index if len(members[index]) >= needed else source[branch.parent or ROOT])
    curves = {i: kaplan_meier(cohort.months_left[members[i]], cohort.event[members[i]]) for i in set(source)}
    in_slice = grouped(np.array([branch.slice for branch in branches]), len(by_slice) + 1)
    horizons = np.array(
        [shared_horizon([curves[source[i]] for i in nodes], t) for nodes, t in zip(in_slice[1:], times, strict=True)]
    )
    grid = month_grid(cohort)
    prognoses = {i: summarise(curve, grid, horizons, cohort, members[i]) for i, curve in curves.items()}
    names = {ROOT: "root"}
    for slice_, nodes in enumerate(in_slice[1:], start=1):
        ranked = sorted(
            nodes.tolist(), key=lambda i: (source[i] != i, -prognoses[source[i]].restricted_means[slice_ - 1])
        )
        names |= {index: node_name(slice_, rank) for rank, index in enumerate(ranked)}
    nodes_ = [
        Node(
            name=names[index],
            patients=len(members[index]),
            deaths=int(np.count_nonzero(cohort.event[members[index]])),
            prognosis=prognoses[source[index]],
            borrowed_from=None if source[index] == index else source[index],
            **vars(branch),
        )
        for index, branch in enumerate(branches)
    ]
    edges = [Edge(node.parent, index, node.patients) for index, node in enumerate(nodes_) if node.parent is not None]
    grown = SurvivalMap(method, nodes_, edges, horizons.tolist())
    return msgspec.structs.replace(grown, key_nodes=find_key_nodes(grown, cohort, by_slice, members))


def node_members(cohort: Cohort, by_slice: np.ndarray, slices: list[int]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each node's visits (the newest of those seen in its slice, with time left), and each slice's ordered times."""
    members, times = [cohort.rows_with_time_left(1)], []
    for slice_, nodes in enumerate(by_slice, start=1):
        rows = cohort.rows_with_time_left(slice_)
        rows = rows[nodes[cohort.patient[rows]] != OFF_MAP]
        rows = rows[cohort.months_left[rows].argsort()]
        groups = grouped(nodes[cohort.patient[rows]], len(slices))
        members += [rows[group] for group, own in zip(groups, slices, strict=True) if own == slice_]
        times.append(cohort.months_left[rows])
    return members, times


def node_name(slice_: int, rank: int) -> str:
    """S3A is the best node of slice 3; after Z come AA, AB and so on."""
    letters = ""
    while rank >= 0:
        letters, rank = chr(ord("A") + rank % 26) + letters, rank // 26 - 1
    return f"S{slice_}{letters}"
