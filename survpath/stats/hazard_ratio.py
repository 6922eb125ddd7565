"""The hazard ratio of two groups, from the Cox kernel."""

import math

import msgspec
import numpy as np

from survpath.stats.concordance import Estimate
from survpath.stats.cox import CoxLikelihood, Solution, Ties
from survpath.stats.normal import Z95, chi_square_p
from survpath.stats.outcome import Outcome

_GROUPS = np.array([[0.0], [1.0]])
_FAR = 40.0  # a log ratio that stands for infinity


class HazardRatio(msgspec.Struct, frozen=True):
    """True against False, with a 95% interval. Under separation the ratio and one limit are None."""

    ratio: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float = 1.0  # likelihood ratio

    @property
    def estimable(self) -> bool:
        return self.lower is not None or self.upper is not None


def hazard_ratio(outcome: Outcome, group: np.ndarray, ties: Ties = "efron") -> HazardRatio:
    """Under separation the one limit comes from the profile likelihood."""
    if not (fitted := _fit(outcome, group, ties)):
        return HazardRatio()
    likelihood, found, null = fitted
    beta = found.coefficients.item()
    best = found.log_likelihood.item()
    p_value = chi_square_p(2 * (best - null))
    if not found.unbounded.any():
        margin = Z95 / math.sqrt(found.information.item())
        return HazardRatio(math.exp(beta), math.exp(beta - margin), math.exp(beta + margin), p_value)
    inside, outside = beta, -math.copysign(_FAR, beta)
    for _ in range(40):
        middle = (inside + outside) / 2
        deviance = 2 * (best - likelihood.of_log_hazards(_GROUPS[:, 0] * middle)[0])
        inside, outside = (middle, outside) if deviance < Z95**2 else (inside, middle)
    limit = math.exp(inside)
    return HazardRatio(lower=limit, p_value=p_value) if beta > 0 else HazardRatio(upper=limit, p_value=p_value)


def robust_log_ratio(outcome: Outcome, group: np.ndarray) -> Estimate:
    """With each row's influence, for rows that have weights or share patients. Ties are Breslow's; NaN if unbounded."""
    fitted = _fit(outcome, group, "breslow")
    if not fitted or (found := fitted[1]).unbounded.any():
        return Estimate.missing(len(outcome))
    residuals = CoxLikelihood(outcome, "breslow").score_residuals(_GROUPS[group.astype(np.intp)], found.coefficients[0])
    return Estimate(found.coefficients.item(), residuals[:, 0] / found.information.item())


def _fit(outcome: Outcome, group: np.ndarray, ties: Ties) -> tuple[CoxLikelihood, Solution, float] | None:
    """With the null log likelihood. None unless some death could have fallen in either group."""
    if group.all() or not group.any() or not outcome.event.any():
        return None
    likelihood = CoxLikelihood(outcome, ties, group.astype(np.intp))
    null, score, information = likelihood.derivatives(_GROUPS, np.zeros((1, 1)))
    if information.item() < 1e-10:
        return None
    first_step = (score / information.item()).clip(-2, 2)
    return likelihood, likelihood.maximise(_GROUPS, first_step), null.item()
