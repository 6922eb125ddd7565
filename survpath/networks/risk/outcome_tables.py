"""The parents and table of an outcome other than survival, for one period."""

import numpy as np
from msgspec.structs import replace

from survpath.networks.core import agrum, tables
from survpath.networks.core.batch import Codes
from survpath.networks.core.network import ALIVE, DEAD, UNKNOWN, Network, Variable, in_order
from survpath.networks.risk import structure
from survpath.networks.risk.tuning import Task

_FEWEST_TO_SEARCH = 20


def with_parents_and_table(
    task: Task, earlier: Network, node: Variable, codes: Codes, weights: np.ndarray, stands_for: dict[str, str]
) -> Variable:
    """`node` comes with its fixed parents: survival in its period and, after the first, survival and itself before."""
    constraints, settings = task.constraints, task.constraints.settings
    name, later = stands_for[node.name], len(node.parents) > 1
    lasting = bool(settings.outcomes[name].time)
    open_ = codes[node.name] != UNKNOWN
    if later:
        open_ &= (codes[node.parents[1]] == ALIVE) & (codes[node.parents[2]] == 0 if lasting else True)
    start = earlier[node.parents[1]].months if later else 0
    candidates = [
        other.name
        for other in earlier.nodes
        if other.name in stands_for
        and other.name not in node.parents
        and (other.months == 0 or other.months >= start)
        and constraints.allows(stands_for[other.name], name)
    ]
    required = [(other, node.name) for other in candidates if (stands_for[other], name) in constraints.required]
    given = [(parent, node.name) for parent in node.parents[: 1 if lasting else None : 2]]
    network = Network([*earlier.nodes, node])
    arcs = required
    if open_.sum() >= _FEWEST_TO_SEARCH:
        names = [*candidates, *(parent for parent, _ in given), node.name]
        arcs = agrum.search(
            structure.filled({other: codes[other][open_] for other in names}, task.seed),
            {other: len(network[other].states) for other in names},
            lambda _, child: child == node.name,
            required + given,
            settings.score or ("bic" if settings.causal else "aic"),
            settings.max_parents + len(given),
        )
    fixed, node = node, replace(node, parents=list(dict.fromkeys([*node.parents, *(parent for parent, _ in arcs)])))
    in_order([*earlier.nodes, node])

    # Each row is drawn towards what the fixed parents alone imply.
    prior = tables.count(network, fixed, codes, weights) + tables.SMOOTHING
    if later and not lasting:
        prior[..., -1] = 0  # the last state is for those who were not alive
    prior = np.expand_dims(prior / prior.sum(-1, keepdims=True), list(range(len(fixed.parents), len(node.parents))))
    table = tables.count(network, node, codes, weights) + 2 * len(node.states) * prior
    certain = np.eye(len(node.states))
    if later:
        table[:, DEAD] = certain[0 if lasting else -1]
    if later and lasting:
        table[:, :, 1] = certain[1]
    return replace(node, table=table / table.sum(-1, keepdims=True))
