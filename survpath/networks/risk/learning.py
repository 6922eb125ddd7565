"""Learn a risk network: findings, then treatments, then survival and other outcomes period by period."""

from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from survpath.cohort.study.network import NetworkSettings
from survpath.networks.core.batch import largest_joint, refuse_if_dense
from survpath.networks.core.network import Network, Term, Variable, in_order, show
from survpath.networks.risk import hazard, selection, structure
from survpath.networks.risk.findings import Coded
from survpath.networks.risk.hazard import Effect, Periods
from survpath.networks.risk.outcome_tables import with_parents_and_table
from survpath.networks.risk.outcomes import (
    FollowUp,
    node_name,
)
from survpath.networks.risk.structure import SURVIVAL, Constraints
from survpath.networks.risk.tuning import Choice, main_effects, tune, with_beliefs
from survpath.stats.resampling import subsample

_SELECTED_ON = 30_000  # patients; more would change nothing but the time taken


@dataclass(frozen=True, eq=False)
class Learned:
    network: Network
    findings: list[Coded]
    choice: Choice
    effects: list[Effect]
    beliefs: hazard.Beliefs


def learn(
    findings_with: Callable[[int], list[Coded]],
    followed: FollowUp,
    horizons: list[float],
    constraints: Constraints,
    settings: NetworkSettings,
    seed: int,
    outcomes: dict[str, list[tuple[Variable, np.ndarray, np.ndarray]]],
) -> Learned:
    """`findings_with` cuts the findings into so many bins; `outcomes` has each period's node, states and weights."""
    findings, complete, choice = tune(findings_with, followed, horizons, constraints, settings, seed)
    codes = {finding.node.name: finding.codes for finding in findings}
    network = structure.connect([finding.node for finding in findings], complete, constraints, choice.score)
    network, beliefs = with_beliefs(network, findings, settings.em_steps)
    effects = main_effects(findings, network, beliefs, constraints, len(horizons))
    everyone = np.arange(len(followed.time))

    # A blank outcome is filled in from what is known of its own period, so survival stands in with its overall rates.
    survival = [
        Variable(node_name(SURVIVAL, months), ["alive", "dead"], role="survival", months=months) for months in horizons
    ]
    baselines = Periods(followed.time, followed.event, horizons, everyone)
    nodes, stands_for = list(network.nodes), {name: name for name in network.names}
    for period, terms in enumerate(hazard.fit_terms(baselines, [], {}, 1)):
        nodes.append(_survival_node(survival, period, terms))
        codes[survival[period].name] = followed.state_at(horizons[period])
        for name, by_period in outcomes.items():
            node, codes[node.name], weights = by_period[period]
            stands_for[node.name] = name
            previous = [survival[period - 1].name, by_period[period - 1][0].name] if period else []
            fixed = replace(node, parents=[survival[period].name, *previous])
            nodes.append(
                with_parents_and_table(Network(nodes), fixed, codes, weights, stands_for, constraints, settings, seed)
            )
            if period + 1 < len(horizons) and constraints.allows(name, SURVIVAL):
                beliefs[node.name] = structure.belief_in(Network(nodes), node.name, codes)
                effect = hazard.main_effect(node.name, beliefs[node.name], bool(node.cuts), [period + 1])
                effects.append(changed(effect, forced=(name, SURVIVAL) in constraints.required))

    some = Periods(followed.time, followed.event, horizons, subsample(len(everyone), _SELECTED_ON, seed))
    effects = selection.select(some, effects, beliefs, choice.penalty, choice.entry)
    terms_by_period = hazard.fit_terms_drawing_blanks(baselines, effects, beliefs, choice.penalty, seed)
    network = Network(nodes).replacing(_survival_node(survival, *pair) for pair in enumerate(terms_by_period))
    in_order(network.nodes)
    refuse_if_dense(largest_joint(network))
    return Learned(_with_causes_marked(network, constraints, settings), findings, choice, effects, beliefs)


def _survival_node(bare: list[Variable], period: int, terms: list[Term]) -> Variable:
    parents = [name for term in terms for name in term.parents] + ([bare[period - 1].name] if period else [])
    label = f"survival to month {show(bare[period].months)}"
    return replace(bare[period], parents=list(dict.fromkeys(parents)), hazard=terms, label=label, settable=False)


def _with_causes_marked(network: Network, constraints: Constraints, settings: NetworkSettings) -> Network:
    """Treatments can be set, and in a causal study so can the findings whose arcs could run in no other direction."""
    doubtful = {
        name
        for parent, child in network.arcs
        if not network[child].months and not constraints.fixes_direction(parent, child)
        for name in (parent, child)
    }
    first = next(node for node in network.nodes if node.role == "survival")

    def adjusted_for(node: Variable) -> bool:
        family = (node.name, *node.parents)
        return all(name in first.parents or not constraints.allows(name, SURVIVAL) for name in family)

    return network.replacing(
        replace(node, settable=True)
        for node in network.nodes
        if (node.role == "treatment" and adjusted_for(node))
        or (node.role == "finding" and settings.causal and node.name not in doubtful)
    )
