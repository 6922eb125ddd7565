"""The adjusted effect of a treatment at each node of a map."""

from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError
from survpath.maps.map import OFF_MAP, SurvivalMap
from survpath.maps.routing import route
from survpath.treatment import adjustment
from survpath.treatment.robust import Adjusted
from survpath.treatment.trial import emulate, too_few

_LONGEST_HORIZON = 36


class NodeEffect(msgspec.Struct, frozen=True):
    """Treated at a visit in this node against not treated at it, among patients for whom the choice was open."""

    node: int
    name: str
    treated: int  # patients; one who was seen twice in the node can count in both arms
    untreated: int
    horizon_months: float | None = None
    gain_months: float | None = None  # in restricted mean survival; None if the data cannot tell
    lower: float | None = None
    upper: float | None = None
    reason: str = ""  # why they cannot

    @property
    def summary(self) -> str:
        if self.gain_months is None or self.lower is None or self.upper is None:
            return f"The data cannot tell: {self.reason}."
        verdict = "Treatment helped" if self.lower > 0 else "Treatment did harm" if self.upper < 0 else None
        figures = f"{self.gain_months:+.1f} months of the next {self.horizon_months:g} "
        figures += f"(95% interval {self.lower:+.1f} to {self.upper:+.1f})"
        lead = f"{verdict}, as far as the recorded findings show" if verdict else "The data cannot tell gain from loss"
        return f"{lead}: {figures.replace('-', '−')}, after adjustment."


def node_effects(
    cohort: Cohort,
    survival_map: SurvivalMap,
    treatment: str,
    nodes: Sequence[int] | None = None,
    *,
    horizon: float | None = None,
    seed: int = 0,
) -> list[NodeEffect]:
    """For the given positions in `survival_map.nodes`; by default all but the root.

    The models of treatment, outcome and censoring are fitted once, to all visits on the map.
    """
    from scipy.special import stdtrit

    treatment = adjustment.treatment_named(cohort.study, treatment)
    nodes = range(1, len(survival_map.nodes)) if nodes is None else nodes
    node_of, given = route(survival_map, cohort).by_visit, adjustment.given(cohort, treatment)

    def patients(arm: pl.Series, node: int) -> int:
        among = arm.fill_null(False).to_numpy() & (cohort.months_left > 0) & (node_of == node)
        return len(np.unique(cohort.patient[among]))

    effects = [NodeEffect(n, survival_map.nodes[n].name, patients(given, n), patients(~given, n)) for n in nodes]
    if not effects:
        return []
    try:
        trial = emulate(cohort, treatment, horizon, longest=_LONGEST_HORIZON, among=node_of != OFF_MAP)
    except NotEstimableError as error:
        reason = str(error).partition(": ")[2].rstrip(".")
        return [msgspec.structs.replace(effect, reason=reason) for effect in effects]
    adjusted = Adjusted.of(trial, seed)

    def estimated(effect: NodeEffect) -> NodeEffect:
        among = node_of[trial.visit] == effect.node
        effect = msgspec.structs.replace(effect, horizon_months=trial.horizon)
        if reason := too_few(trial.rows.take(among), trial.horizon):
            return msgspec.structs.replace(effect, reason=reason)
        if too_few(trial.rows.take(among & adjusted.comparable)):
            return msgspec.structs.replace(effect, reason="the treated and the untreated are too unlike to compare")
        gain = adjusted.open_choice_gain(among)
        margin = gain.error * float(stdtrit(min(effect.treated, effect.untreated) - 1, 0.975))
        return msgspec.structs.replace(
            effect, gain_months=gain.value, lower=gain.value - margin, upper=gain.value + margin
        )

    return [estimated(effect) for effect in effects]
