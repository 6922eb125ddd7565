"""BIF, XMLBIF and NET, for other Bayesian-network tools.

Those formats allow plain identifiers only. The real names, and what else they have no place for, travel in a comment.
"""

import base64
import math
import re
from collections.abc import Sequence

import msgspec

from survpath.errors import StudyError
from survpath.networks.core import agrum
from survpath.networks.core.network import MAX_CELLS, MAX_NODES, Network, Node, build

FORMATS: dict[str, agrum.Format] = {
    ".bif": "bif",
    ".xmlbif": "bifxml",
    ".bifxml": "bifxml",
    ".xml": "bifxml",
    ".net": "net",
}
_COMMENTS = {"bif": "// {}", "bifxml": "<!-- {} -->", "net": "% {}"}
_KEYWORDS = {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
_KEYWORDS |= {"net", "node", "potential", "data", "states", "label", "experience", "continuous", "decision", "utility"}
_DECLARATIONS = {  # a variable's name and states; one state; the names of a table's variables
    "bif": (r"\bvariable\s+([^\s{]+)[^\]]{0,2000}\]\s*\{([^}]*)", r"[^\s,]+", r"\bprobability\s*\(([^)]*)"),
    "net": (r"\bnode\s+(\w+)[^}]{0,2000}?\bstates\s*=\s*\(([^;]*)", r'"[^"]*"', r"\bpotential\s*\(([^)]*)"),
    "bifxml": (r"<VARIABLE[^>]*>\s*<NAME>([^<]*)(.*?)(?:</VARIABLE|\Z)", "<OUTCOME>", r"<FOR>(.*?)(?:<TABLE|\Z)"),
}
_SIGNS = {"<=": " up_to ", ">=": " from ", "<": " under ", ">": " over ", "+": " plus "}


class _Names(msgspec.Struct):
    title: str
    nodes: dict[str, Node]  # by identifier, without parents and tables
    states: dict[str, list[str]]  # the identifiers of each node's states


def to_text(network: Network, format_: agrum.Format) -> str:
    identifiers = dict(zip(network.names, _plain(network.names), strict=True))
    states = {node.name: _plain(node.states) for node in network.nodes}
    names = _Names(network.title, {}, {identifiers[name]: labels for name, labels in states.items()})
    for node in network.nodes:
        bare = msgspec.structs.replace(node, parents=[], table=None, hazard=[], weight=None, seen=None)
        names.nodes[identifiers[node.name]] = bare
    comment = _COMMENTS[format_].format("survpath names: " + base64.b64encode(msgspec.json.encode(names)).decode())
    return f"{agrum.write(network, format_, identifiers, states)}\n{comment}\n"


def from_text(text: str, format_: agrum.Format) -> Network:
    _refuse_if_vast(text, format_)
    network = agrum.read(text, format_)
    comment = re.search(r"survpath names: (\S+)", text)
    try:
        names = msgspec.json.decode(base64.b64decode(comment[1] if comment else ""), type=_Names)
    except (ValueError, msgspec.MsgspecError):
        return network
    known = {name: node.name for name, node in names.nodes.items()}
    nodes = []
    for node in network.nodes:
        untouched = names.states.get(node.name) == node.states  # another tool may have edited it since
        named = names.nodes[node.name] if untouched else Node(known.get(node.name, node.name), node.states)
        parents = [known.get(parent, parent) for parent in node.parents]
        nodes.append(msgspec.structs.replace(named, parents=parents, table=node.table))
    return build(nodes, names.title)


def _refuse_if_vast(text: str, format_: agrum.Format) -> None:
    """A few lines can declare a table that would fill the memory, and pyAgrum makes it before reading its numbers."""
    variable, state, family = _DECLARATIONS[format_]
    sizes = {name: len(re.findall(state, states)) for name, states in re.findall(variable, text, re.DOTALL)}
    families = (re.split(r"</?\w+>|[\s,|]", names) for names in re.findall(family, text, re.DOTALL))
    if len(sizes) > MAX_NODES or sum(math.prod(sizes.get(name, 1) for name in names) for names in families) > MAX_CELLS:
        raise StudyError(
            f"The network passes the limit of {MAX_NODES} nodes or {MAX_CELLS:,} cells. Use a smaller one."
        )


def _plain(names: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        for sign, word in _SIGNS.items():
            name = name.replace(sign, word)
        plain = "_".join(re.findall(r"[A-Za-z0-9]+", name))
        if not plain[:1].isalpha() or plain.lower() in _KEYWORDS:
            plain = f"x_{plain}"
        while plain in found:
            plain += f"_{len(found) + 1}"
        found.append(plain)
    return found
