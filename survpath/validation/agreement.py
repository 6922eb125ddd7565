"""Calibration and usefulness at a horizon, as rows of tables. Intervals take the predictions as fixed."""

import math
from typing import Any

import numpy as np

from survpath.errors import StudyError
from survpath.stats.agreement import AtHorizon
from survpath.stats.concordance import Estimate
from survpath.stats.outcome import Outcome

FEWEST_EVENTS = 10  # with fewer, simulated intervals fall well short of their 95%
CALIBRATED = ("observed_expected", "calibration_slope", "scaled_brier")
Row = dict[str, Any]


class Agreement:
    """Of the risks of some rows, whose follow-up reaches the horizon in each of the `strata`."""

    def __init__(
        self,
        outcome: Outcome,
        risk: np.ndarray,
        horizon: float,
        strata: np.ndarray | None = None,
        *,
        ranks: bool = True,
    ) -> None:
        """Unless it `ranks`, a risk differs only from fold to fold or slice to slice, and has no slope."""
        self.ranks = ranks
        self.risk, self.events = risk, outcome.until(horizon).deaths
        self.found = AtHorizon(outcome, horizon, strata)

    def figures(self) -> Row:
        """Each with `_lower` and `_upper`, if the events are enough for that."""
        row: Row = {"events_by_horizon": self.events}
        if not len(self.risk):
            return row
        found, risk = self.found, self.risk
        row |= {"predicted_risk": float(risk.mean()), "observed_risk": found.observed().value}
        ratio = self._limited("observed_expected", found.log_observed_expected(risk))
        row |= {name: math.exp(value) for name, value in ratio.items()}
        if self.ranks and self.events >= FEWEST_EVENTS:
            row |= self._limited("calibration_slope", found.slope(risk))
        row |= self._limited("scaled_brier", found.scaled_brier(risk))
        return row | {"null_brier": found.null_brier().value}

    def decision(self, threshold: float) -> Row:
        """Of acting on those whose risk is at least the threshold; and its lead over acting on all or on none."""
        if not len(self.risk):
            return {"threshold": threshold}
        own, everyone = (self.found.net_benefit(chosen, threshold) for chosen in (self.risk >= threshold, True))
        lead = own - everyone if everyone.value > 0 else own
        row = {"threshold": threshold, **self._limited("net_benefit", own), "net_benefit_of_all": everyone.value}
        return row | self._limited("net_benefit_lead", lead)

    def curve(self) -> list[Row]:
        if self.events < FEWEST_EVENTS or not self.ranks:
            return []
        names = "predicted_risk", "smoothed_risk", "lower", "upper"
        return [dict(zip(names, point, strict=True)) for point in self.found.smooth_curve(self.risk).T.tolist()]

    def _limited(self, name: str, estimate: Estimate) -> Row:
        lower, upper = estimate.by_patient(self.found.patient, 0).interval
        limits = {f"{name}_lower": lower, f"{name}_upper": upper} if self.events >= FEWEST_EVENTS else {}
        return {name: estimate.value, **limits}


def require_risk(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < 1:
        raise StudyError(f"A threshold is a risk between 0 and 1, such as 0.2, not {threshold:g}.")


def thresholds_for(observed: float) -> list[float]:
    """Round risks at which someone might act: up to 95%, or to some five times the risk of a rare event."""
    step = next((step for step in (0.002, 0.005, 0.01, 0.025) if 5 * observed <= 20 * step), 0.05)
    return [round(step * number, 3) for number in range(1, 20)]
