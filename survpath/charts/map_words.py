"""A map's nodes, medians and hazard ratios in words."""

import math

from survpath import words
from survpath.maps.map import Median, Prognosis, SurvivalMap
from survpath.stats.hazard_ratio import HazardRatio

KEY_NODES = {"chance": "Chance node", "incurable": "Incurable node", "long-term": "Long-term path"}
METHODS = {"cascade": "cascade", "fused": "fused map", "individual": "individual estimate"}
NO_CARD = "No finding was related to survival beyond chance, so each slice is one node."
USING_THE_CARD = (
    "At each visit, add the points of every line, using the newest recorded values. "
    "The total and the slice give the node. An unknown finding scores about as the average patient does."
)


def median(value: Median) -> str:
    """In months, with its 95% interval."""
    if value.months is None:
        return f"not reached (≥{math.floor(value.follow_up)})"
    upper = "NR" if value.upper is None else words.number(value.upper, 1)
    return f"{words.number(value.months, 1)} ({words.number(value.lower, 1)} to {upper})"


def survival_12m_title(prognosis: Prognosis) -> str:
    """With competing events, the curve is not the share who are alive."""
    return "Alive at 12 months" if prognosis.incidence is None else "Net survival at 12 months"


def survival_12m(prognosis: Prognosis) -> str:
    if prognosis.survival_12m is None:
        return "not estimable"
    lower, upper = (prognosis.at(12, limit) for limit in (prognosis.lower, prognosis.upper))
    limits = f" ({100 * lower:.0f} to {100 * upper:.0f})" if lower < upper else ""
    return words.percent(prognosis.survival_12m) + limits


def incidences_12m(prognosis: Prognosis) -> str:
    """Of the event, and of a competing one."""
    curves = prognosis.incidence, prognosis.competing_incidence
    return " / ".join(words.percent(prognosis.at(12, curve)) for curve in curves)


def hazard_ratio(value: HazardRatio | None) -> str:
    if value is None or not value.estimable:
        return "not estimable"
    if value.ratio is None:
        limit = f"≥{words.number(value.lower)}" if value.lower is not None else f"≤{words.number(value.upper)}"
        return f"{limit} (unbounded)"
    return words.interval(value.ratio, value.lower, value.upper)


def facts(survival_map: SurvivalMap, index: int) -> dict[str, str]:
    """What there is to say about one node, by heading."""
    nodes = survival_map.nodes
    node = nodes[index]
    prognosis = node.prognosis
    asked = [
        f"S{step.slice}: {step.condition}" for step in survival_map.path_to(node) if step.path.endswith(("y", "n"))
    ]
    at_risk = f"; {prognosis.median.at_risk:,} at risk then" if prognosis.median.months else ""
    found = {
        "Reached by": "; ".join(asked) or node.condition,
        "Patients": f"{node.patients:,}, of whom {node.deaths:,} died; {words.counted(node.visits, 'visit')}",
        "Median, months": median(prognosis.median) + at_risk,
        survival_12m_title(prognosis): survival_12m(prognosis),
    }
    if prognosis.incidence is not None:
        found["Event / competing event by 12 months"] = incidences_12m(prognosis)
    if node.borrowed_from is not None:
        found["Patients"] += f". Too few for a curve: these figures are those of {nodes[node.borrowed_from].name}"
    if decision := node.decision:
        found["Next slice"] = f"Judged on {decision.patients:,} patients and {decision.deaths:,} deaths. "
        if split := decision.split:
            found["Next slice"] += f"Split on {split.rule.text}: {decision.reason}. "
            found["Next slice"] += f"Hazard ratio {hazard_ratio(split.hazard_ratio)}, inflated by selection."
        else:
            found["Next slice"] += f"No split: {decision.reason}."
    if onward := [edge for edge in survival_map.edges if edge.source == index]:
        found["Leads to"] = words.listed(f"{nodes[edge.target].name} ({edge.patients:,})" for edge in onward)
    return found | {KEY_NODES[key.kind]: key.in_words() for key in survival_map.keys_of(index)}


def window(slice_: int, months: float) -> str:
    """The months since time zero that a slice covers."""
    return "0" if slice_ == 1 else f"{(slice_ - 2) * months:g}–{(slice_ - 1) * months:g}"
