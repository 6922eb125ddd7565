"""What a network rests on: the strength of its arcs, and each node's Markov blanket."""

import numpy as np
import polars as pl

from survpath.networks.core.batch import posterior
from survpath.networks.core.network import Network


def arc_strengths(network: Network) -> pl.DataFrame:
    """`parent`, `child` and the mutual information of the two in `bits`, strongest first."""
    rows = []
    for parent, child in network.arcs:
        joint = posterior(network, {}, [parent, child], 1)[0]
        independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        occurs = joint > 0
        rows.append((parent, child, max(float(joint[occurs] @ np.log2(joint[occurs] / independent[occurs])), 0)))
    schema = {"parent": pl.String, "child": pl.String, "bits": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row").sort("bits", descending=True, maintain_order=True)


def markov_blanket(network: Network, name: str) -> list[str]:
    """The nodes that, once known, leave no other with anything to say about this one."""
    node = network[name]
    families = [[other.name, *other.parents] for other in network.nodes if node.name in (other.name, *other.parents)]
    members = {member for family in families for member in family}
    return [other for other in network.names if other in members and other != node.name]
