"""Learn a risk network: findings, then treatments, then survival and other outcomes period by period."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from survpath.cohort.cohort import Cohort
from survpath.cohort.expressions import columns_of
from survpath.cohort.study.names import Names
from survpath.cohort.study.network import Network as Settings
from survpath.errors import NotEstimableError, StudyError, SurvpathWarning
from survpath.networks.core.batch import largest_joint, refuse_if_dense
from survpath.networks.core.network import ALIVE, DEAD, MAX_NODES, Network, Node, Term, in_order, show
from survpath.networks.model import Choice, NetworkModel, Training
from survpath.networks.risk import hazard, selection, structure
from survpath.networks.risk.findings import Finding, learn_finding, study_sources
from survpath.networks.risk.hazard import Effect, Periods
from survpath.networks.risk.outcome_tables import with_parents_and_table
from survpath.networks.risk.outcomes import (
    FollowUp,
    checked_horizons,
    node_name,
    outcome_nodes,
    read_outcome,
    starts,
)
from survpath.networks.risk.structure import SURVIVAL, Constraints
from survpath.networks.risk.tuning import main_effects, sample, tune, with_beliefs

MIN_PATIENTS = 20
# Patients used to choose parents and to estimate; more would change nothing but the time taken.
_SELECTED_ON, _ESTIMATED_ON = 30_000, 200_000
_FEW_AT_RISK = 10


@dataclass(frozen=True, eq=False)
class Learned:
    network: Network
    findings: list[Finding]
    choice: Choice
    effects: list[Effect]
    beliefs: hazard.Beliefs


def fit_network(cohort: Cohort, horizons: Sequence[float] | None = None, *, seed: int = 0) -> NetworkModel:
    """Learn a network that predicts survival, and the study's other outcomes, at these horizons in months.

    Findings come from each patient's start in `network.slice`, and time runs from there. `horizons` defaults to the
    study's. Settings that `[network]` leaves open are chosen by cross-validation within this cohort.
    """
    settings, sources = cohort.study.network, study_sources(cohort)
    if not cohort.study.features:
        raise StudyError('The study lists no features. Add a [features] table, with lines such as age = "auto".')
    constraints = Constraints(settings, list(cohort.study.features), list(cohort.study.treatments))
    _check_settings(cohort)
    everyone = starts(cohort)
    followed = everyone[sample(len(everyone.rows), _ESTIMATED_ON, seed)]
    if len(followed.rows) < MIN_PATIENTS:
        raise NotEstimableError(
            f"{len(followed.rows)} patients have a visit in slice {settings.slice}; a network needs {MIN_PATIENTS}."
        )
    horizons = checked_horizons(settings.horizons if horizons is None else horizons, followed)
    if len(sources) + len(horizons) * (len(settings.outcomes) + 1) > MAX_NODES:
        raise StudyError(f"The network would have more than {MAX_NODES} nodes. Use fewer horizons or outcomes.")

    def findings(bins: int) -> list[Finding]:
        found = (learn_finding(cohort, followed.rows, name, source, bins) for name, source in sources.items())
        return [finding for finding in found if finding]

    outcomes = {
        name: [
            (node, *read_outcome(cohort, followed, outcome, node, horizons))
            for node in outcome_nodes(cohort, followed, name, horizons)
        ]
        for name, outcome in settings.outcomes.items()
    }
    learned = learn(findings, followed, horizons, constraints, settings, seed, outcomes)
    notes = []
    if constant := [name for name in sources if name not in learned.network.names]:
        notes.append(f"Left out, as they do not vary at the start: {', '.join(constant)}.")
    if absent := len(cohort) - len(everyone.rows):
        notes.append(
            f"Left out, as they have no visit in slice {settings.slice} with follow-up after it: {absent:,} patients."
        )
    if (followed.start > cohort.day[followed.rows]).any():
        notes.append("The work-up takes several visits, so months count from its end, half a month after time zero.")
    if (remaining := int((followed.state_at(horizons[-1]) == ALIVE).sum())) < _FEW_AT_RISK:
        notes.append(f"Survival at month {show(horizons[-1])} is uncertain: {remaining} followed that far.")
    if cohort.study.data.competing_values:
        notes.append("Competing events count as censored, so survival is that of a world without them.")
    for note in notes:
        warnings.warn(note, SurvpathWarning, stacklevel=2)
    return NetworkModel(learned.network, describe_training(cohort, learned, followed, notes))


def describe_training(cohort: Cohort, learned: Learned, followed: FollowUp, notes: list[str]) -> Training:
    sources = {finding.node.name: finding.source for finding in learned.findings if finding.source}
    events = int((followed.state_at(learned.network.nodes[-1].months) == DEAD).sum())
    numbers = (cohort.visits[name] for name in cohort.feature_inputs if cohort.columns[name].kind == "number")
    known = {values.name: values.gather(followed.rows).drop_nulls().to_numpy() for values in numbers}
    ranges = {name: (float(values.min()), float(values.max())) for name, values in known.items() if len(values)}
    study = cohort.study.for_saving()
    return Training(study, cohort.columns, sources, len(followed.rows), events, learned.choice, ranges, notes=notes)


def learn(
    findings_with: Callable[[int], list[Finding]],
    followed: FollowUp,
    horizons: list[float],
    constraints: Constraints,
    settings: Settings,
    seed: int,
    outcomes: dict[str, list[tuple[Node, np.ndarray, np.ndarray]]],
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
        Node(node_name(SURVIVAL, months), ["alive", "dead"], role="survival", months=months) for months in horizons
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

    some = Periods(followed.time, followed.event, horizons, sample(len(everyone), _SELECTED_ON, seed))
    effects = selection.select(some, effects, beliefs, choice.penalty, choice.entry)
    terms_by_period = hazard.fit_terms_drawing_blanks(baselines, effects, beliefs, choice.penalty, seed)
    network = Network(nodes).replacing(_survival_node(survival, *pair) for pair in enumerate(terms_by_period))
    in_order(network.nodes)
    refuse_if_dense(largest_joint(network))
    return Learned(_with_causes_marked(network, constraints, settings), findings, choice, effects, beliefs)


def _survival_node(bare: list[Node], period: int, terms: list[Term]) -> Node:
    parents = [name for term in terms for name in term.parents] + ([bare[period - 1].name] if period else [])
    label = f"survival to month {show(bare[period].months)}"
    return replace(bare[period], parents=list(dict.fromkeys(parents)), hazard=terms, label=label, settable=False)


def _with_causes_marked(network: Network, constraints: Constraints, settings: Settings) -> Network:
    """Treatments can be set, and in a causal study so can the findings whose arcs could run in no other direction."""
    doubtful = {
        name
        for parent, child in network.arcs
        if not network[child].months and not constraints.fixes_direction(parent, child)
        for name in (parent, child)
    }
    first = next(node for node in network.nodes if node.role == "survival")

    def adjusted_for(node: Node) -> bool:
        family = (node.name, *node.parents)
        return all(name in first.parents or not constraints.allows(name, SURVIVAL) for name in family)

    return network.replacing(
        replace(node, settable=True)
        for node in network.nodes
        if (node.role == "treatment" and adjusted_for(node))
        or (node.role == "finding" and settings.causal and node.name not in doubtful)
    )


def _check_settings(cohort: Cohort) -> None:
    study, names = cohort.study, Names(cohort.study)
    for name in study.network.cuts:
        if study.features.get(name) != "auto":
            raise StudyError(f"network.cuts: '{name}' is not a feature that is \"auto\". Check the name.")
    for name, outcome in study.network.outcomes.items():
        if (name in (SURVIVAL, *study.features, *study.treatments) and not outcome.visits) or name == SURVIVAL:
            raise StudyError(f"network.outcomes.{name}: that name is taken. Choose another.")
        read = [] if outcome.visits else outcome.expressions()
        later = names.header_keys(c for text in read for c in ([text] if text in cohort.columns else columns_of(text)))
        for feature, columns in (names.features | names.treatments).items():
            if shared := later & names.header_keys(columns):
                raise StudyError(
                    f"'{feature}' reads '{min(shared)}', which belongs to the period being predicted "
                    f"(network.outcomes.{name}). Remove it from the features and treatments."
                )
