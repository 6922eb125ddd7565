"""A fitted thing's card: whom it was learned from and how far to trust it, a paragraph an entry."""

from survpath import words
from survpath.charts.map_words import METHODS
from survpath.model.notes import worded
from survpath.networks.model import NetworkModel
from survpath.prognosis.model import Model
from survpath.treatment.model import EffectsModel


def card(model: Model | EffectsModel | NetworkModel) -> list[str]:
    if isinstance(model, Model):
        return _of_map(model)
    return _of_effects(model) if isinstance(model, EffectsModel) else _of_network(model)


def _of_map(model: Model) -> list[str]:
    nodes, slices = model.map.nodes, model.study.slices
    if model.map.card:
        shape = f"Fused map from a card of {words.counted(len(model.map.card.lines), 'finding')}"
    else:
        splits = sum(len(node.children) == 2 for node in nodes)
        shape = f"Cascade with {words.counted(splits, 'split')} ({model.study.map.ties.title()} ties)"
    competing = f"{model.competing:,} with a competing event, " if model.study.data.competing_values else ""
    scores = [
        f"{METHODS[each.system]} {words.interval(each.c_index, each.lower, each.upper, 3)}" for each in model.held_out
    ]
    return [
        f"{words.counted(model.patients, 'patient')}: {model.deaths:,} with the event, {competing}"
        f"{model.patients - model.deaths - model.competing:,} censored.",
        f"{shape}: {words.counted(len(nodes) - 1, 'node')} in {words.counted(slices.count, 'slice')} up to month "
        f"{(slices.count - 1) * slices.months:g}, {'with' if model.individual else 'without'} an individual estimator.",
        f"C-index on held-out patients (0.5 is chance, 1 is perfect): {'; '.join(scores)}."
        if scores
        else "Its accuracy on held-out patients has not been measured (fit --validate does that).",
    ]


def _of_effects(model: EffectsModel) -> list[str]:
    labels = model.study.labels
    treatment = words.labelled(model.treatment, labels)
    findings = ", ".join(words.labelled(finding.name, labels) for finding in model.findings)
    return [
        f"The gain from {treatment} over {model.horizon:g} months, learned from {model.patients:,} patients, of whom "
        f"{model.treated_patients:,} had it. Learners: {', '.join(model.ensemble.weights)}.",
        f"Adjusted for: {findings or 'nothing'}.",
        "The gain is an effect of treatment only if those findings hold everything that influenced both the choice of "
        "treatment and survival.",
    ]


def _of_network(model: NetworkModel) -> list[str]:
    size = f"A Bayesian network of {len(model.network.nodes)} nodes"
    if not (training := model.training):
        return [f"{size}, written or imported. Its answers are as good as its author’s tables."]
    used = [name for name in model.survival_nodes[-1].parents if name in training.sources]
    return [
        f"{size}, for survival to {', '.join(f'{months:g}' for months in model.horizons)} months, learned from "
        f"{training.patients:,} patients with {training.events:,} events.",
        f"The survival tables use: {', '.join(used) or 'no finding'}.",
        *worded(training.notes),
    ]
