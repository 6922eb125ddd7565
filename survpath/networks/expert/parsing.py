"""Reading BIF, XMLBIF and NET.

pyAgrum's readers refuse much that bnlearn, JavaBayes, Weka and Hugin write: a state such as `<5`, a quoted name, the
standard XML header. They also make a table before anyone can check its size.
"""

import math
import re
from xml.etree import ElementTree

import numpy as np
from msgspec.structs import replace

from survpath.errors import StudyError
from survpath.networks.core.agrum import Format
from survpath.networks.core.network import Network, Variable, build, describe_row, in_order

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_BLOCK = rf'\s*\{{((?:{_QUOTED}|[^{{}}"])*+)\}}'
Table = tuple[list[str], str]  # its child and parents, and its text
Declared = tuple[list[Variable], list[Table]]


def parse(text: str, format_: Format) -> Network:
    nodes, tables = {"bif": _bif, "bifxml": _xmlbif, "net": _net}[format_](text)
    if not nodes:
        raise StudyError("It declares no variable. Check that the end of its name says what kind of file it is.")
    families = {names[0]: (names[1:], numbers) for names, numbers in tables if names}
    if odd := families.keys() ^ {node.name for node in nodes}:
        raise StudyError(f"'{min(odd)}' lacks its states or its table. Check that the file is whole.")
    if len(families) < len(tables):
        raise StudyError("A variable has two tables, or a table names no variable. Export the network again.")
    network = Network(in_order([replace(node, parents=families[node.name][0]) for node in nodes]))
    fill = _bif_table if format_ == "bif" else _in_row_order
    return build([replace(node, table=fill(network, node, families[node.name][1])) for node in network.nodes])


def _bif(text: str) -> Declared:
    text = _without(r"//[^\n]*|/\*.*?(?:\*/|\Z)", text)
    text = _without(rf'(?<=[{{;])\s*+property\b(?:{_QUOTED}|[^;"])*+;?', text)
    variables = re.findall(rf"\bvariable\s++([^{{}}]{{1,200}}+)\{{\s*type\s+discrete\s*\[\s*\d+\s*\]{_BLOCK}", text)
    tables = re.findall(rf"\bprobability\s*\(([^(){{}}]*+)\){_BLOCK}", text)
    return (
        [Variable(name.strip().strip('"'), _words(states)) for name, states in variables],
        [(_words(names.replace("|", ",")), numbers) for names, numbers in tables],
    )


def _net(text: str) -> Declared:
    def field(name: str, block: str) -> str:
        found = re.search(rf'(?:^|;)\s*{name}\s*=((?:{_QUOTED}|[^;"])*+)', block)
        return found[1] if found else ""

    def quoted(text: str) -> list[str]:
        return [re.sub(r"\\(.)", r"\1", word[1:-1]) for word in re.findall(_QUOTED, text)]

    text, nodes = _without(r"%[^\n]*", text), []
    for kind, name, block in re.findall(
        rf"\b((?:continuous\s+|function\s+)?node|decision|utility)\s+(\w+){_BLOCK}", text
    ):
        if kind != "node":
            raise StudyError(f"'{name}' is not a discrete chance node, the only kind that can be read. Make it one.")
        states = quoted(field("states", block)) or re.findall(r"[^\s()]+", field("states", block))  # as pyAgrum's
        if not any(states):  # Hugin leaves the labels of a numbered node empty
            states = re.findall(r"[^\s()]+", field("state_values", block))[: len(states)]
        label = "".join(quoted(field("label", block)))
        nodes.append(Variable(name, states, label="" if label == name else label))
    tables = re.findall(rf"\bpotential\s*\(([^(){{}}]*+)\){_BLOCK}", text)
    return nodes, [(re.findall(r"\w+", names), field("data", block)) for names, block in tables]


def _xmlbif(text: str) -> Declared:
    def texts(element: ElementTree.Element, *tags: str) -> list[str]:
        return [(child.text or "").strip() for tag in tags for child in element if child.tag.upper() == tag]

    if "<!ENTITY" in text:
        raise StudyError("It defines XML entities, which a network has no use for. Remove them.")
    try:
        elements = list(ElementTree.fromstring(text.lstrip()).iter())
    except ElementTree.ParseError as error:
        raise StudyError(f"It is not valid XML ({error}). Export the network again.") from None
    variables = [element for element in elements if element.tag.upper() == "VARIABLE"]
    if any(variable.get("TYPE", "nature").lower() in ("decision", "utility") for variable in variables):
        raise StudyError("It has a decision or utility node, and only chance nodes can be read. Make it one.")
    tables = [element for element in elements if element.tag.upper() in ("DEFINITION", "PROBABILITY")]
    return (
        [Variable("".join(texts(one, "NAME")), texts(one, "OUTCOME", "VALUE")) for one in variables],
        [(texts(one, "FOR", "GIVEN"), " ".join(texts(one, "TABLE"))) for one in tables],
    )


def _in_row_order(network: Network, node: Variable, text: str) -> np.ndarray:
    return _numbers(node, text, network.shape(node))


def _bif_table(network: Network, node: Variable, text: str) -> np.ndarray:
    shape, parents = network.shape(node), [network[name].states for name in node.parents]
    table = np.full(shape, np.nan)
    for entry in filter(None, map(str.strip, text.split(";"))):
        if entry.startswith("table"):  # unlike in the other formats, the node's own states change slowest
            table[...] = np.moveaxis(_numbers(node, entry.removeprefix("table"), (shape[-1], *shape[:-1])), 0, -1)
        elif entry.startswith("default"):
            table = np.where(np.isnan(table), _numbers(node, entry.removeprefix("default"), shape[-1:]), table)
        else:
            key, _, numbers = entry.removeprefix("(").rpartition(")")
            try:
                words = _words(key + ",")
                words = words if len(words) == len(parents) else _words(key)
                row = tuple(states.index(word) for states, word in zip(parents, words, strict=True))
            except ValueError:
                raise StudyError(
                    f"Node '{node.name}', row ({key[:100]}): name one state of each of {', '.join(node.parents)}."
                ) from None
            table[row] = _numbers(node, numbers, shape[-1:])
    if len(unwritten := np.argwhere(np.isnan(table[..., 0]))):
        raise StudyError(f"Node '{node.name}' has no row for {describe_row(network, node, unwritten[0])}. Add one.")
    return table


def _numbers(node: Variable, text: str, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.array(re.findall(r"[^\s,()]+", text), dtype=float).reshape(shape)
    except ValueError:
        raise StudyError(
            f"Node '{node.name}': {math.prod(shape):,} probabilities are needed in \"{' '.join(text[:60].split())}\". "
            "Check that the file is whole."
        ) from None


def _words(text: str) -> list[str]:
    """Names with commas between them, or else with spaces."""
    if '"' in text or "," not in text:
        return [word.strip('"') for word in re.findall(rf"{_QUOTED}|[^\s,]+", text)]
    return list(filter(None, map(str.strip, text.split(","))))


def _without(pattern: str, text: str) -> str:
    """The text without what matches outside quotes."""
    return re.sub(rf"({_QUOTED})|{pattern}", lambda found: found[1] or "", text, flags=re.DOTALL)
