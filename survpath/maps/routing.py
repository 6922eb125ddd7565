"""Placing patients on a map."""

from functools import partial

import numpy as np

from survpath.cohort import Cohort
from survpath.maps.cascade import descend
from survpath.maps.fused import band_step, bands_of, totals_of
from survpath.maps.map import OFF_MAP, Routes, SurvivalMap
from survpath.maps.rules import Visits
from survpath.maps.walk import walk_visits


def route(survival_map: SurvivalMap, cohort: Cohort) -> Routes:
    """Each patient's node at each slice and at each visit, from their own visits up to then."""
    cohort = survival_map.schema.prepare(cohort)
    if survival_map.card:
        step = band_step(bands_of(survival_map), totals_of(survival_map.card.lines, cohort))
    else:
        step = partial(descend, survival_map.nodes, Visits(cohort))
    return walk_visits(cohort, step)


def node_risks(survival_map: SurvivalMap, nodes: np.ndarray, slices: np.ndarray | int) -> np.ndarray:
    """Minus the restricted mean survival of each node, to the horizon of the slice; NaN off the map."""
    means = np.array([node.prognosis.restricted_means for node in survival_map.nodes])
    return np.where(nodes == OFF_MAP, np.nan, -means[nodes, np.clip(slices, 1, means.shape[1]) - 1])


def node_survival(survival_map: SurvivalMap, nodes: np.ndarray, months: float) -> np.ndarray:
    """Each node's survival at a time from the visit; NaN off the map or beyond the node's follow-up."""
    return np.array([*(node.prognosis.at(months) for node in survival_map.nodes), np.nan])[nodes]
