"""One patient's chances as they stand, beside what they would be if something were imposed."""

from dataclasses import dataclass

import numpy as np

from survpath.model.notes import Note
from survpath.networks.core import agrum
from survpath.networks.core.network import ALIVE, DEAD, Given, Network
from survpath.networks.core.query import counterfactual, outlook

Chances = dict[str, np.ndarray]  # by node, for each of its states
_TOO_RARE = 0.01  # of such patients given a treatment, for the data to say what it would do


@dataclass(frozen=True, eq=False)
class Scenario:
    now: Chances
    instead: Chances  # of the nodes that the change affects; empty if the data cannot say
    bounds: Chances  # (states, 2), if what followed is given and so the answer is a counterfactual
    alive_at: float  # the latest horizon at which the patient's state is given
    died: bool
    notes: list[Note]


def scenario(network: Network, given: Given, do: Given, *, learned: bool) -> Scenario:
    seen, imposed = network.states_of(given), network.states_of(do)
    settled = [node for node in network.survival_nodes if node.name in seen]
    affected = network.descendants(imposed) - imposed.keys()
    notes = precedents(network, given, do) if learned else []
    instead, bounds = {}, {}
    if affected and not refusal(notes):
        if seen.keys() & (affected | imposed.keys()):
            tables = {name: counterfactual(network, name, given, do).table for name in affected}
            instead = {name: table["probability"].to_numpy() for name, table in tables.items()}
            bounds = {name: table.select("lower_bound", "upper_bound").to_numpy() for name, table in tables.items()}
        else:
            instead = {name: chances for name, chances in outlook(network, given, do).items() if name in affected}
    alive_at = max((node.months for node in settled), default=0.0)
    died = any(seen[node.name] == DEAD for node in settled)
    return Scenario(outlook(network, given), instead, bounds, alive_at, died, notes)


def precedents(network: Network, given: Given | None, do: Given | None) -> list[Note]:
    """For each imposed state, how many patients with these earlier findings had it. What really happened has one."""
    seen, imposed = network.states_of(given or {}), network.states_of(do or {})
    later = network.descendants(imposed) | imposed.keys()
    earlier = {name: state for name, state in seen.items() if name not in later}
    notes = []
    for name, state in imposed.items():
        if network[name].settable and seen.get(name) != state:
            share = agrum.posterior(network, name, earlier)[0][state]
            code = "nobody had" if share < _TOO_RARE else "share had"
            notes.append(Note.of(code, name=name, state=network[name].states[state], share=share))
    return notes


def refusal(notes: list[Note]) -> Note | None:
    return next((note for note in notes if note.code == "nobody had"), None)


def survival_curve(network: Network, chances: Chances, since: float) -> tuple[np.ndarray, np.ndarray]:
    """Months and survival, from 1 at `since`, through the horizons that the chances cover."""
    alive = {node.months: chances[node.name][ALIVE] for node in network.survival_nodes if node.name in chances}
    return np.array([since, *alive]), np.array([1, *alive.values()])
