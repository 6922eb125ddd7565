"""How far a score may lie from the truth because it lacks an interaction. Refitting never shows that."""

import numpy as np

from survpath.stats.normal import normal_quantile

_MOST_FINDINGS = 8  # every pair that is searched costs precision
_UPPER_QUARTILE = normal_quantile(0.75)


def misfit_variance(
    findings: np.ndarray, scores: np.ndarray, residuals: np.ndarray, weights: np.ndarray, patient: np.ndarray
) -> float:
    """The mean square of what pairs of the strongest findings would add to the scores, at its upper quartile.

    A small cohort can hide a large interaction, and then the estimate alone would claim too much.
    `findings` is (visits, findings), standardised, with a patient's visits together. `residuals` and `weights` are
    the slope and the curvature of each visit's held-out log likelihood in its score.
    """
    strongest = np.abs((scores - scores.mean()) @ findings).argsort(kind="stable")[-_MOST_FINDINGS:]
    pairs = _independent_products(findings[:, strongest], weights)
    by_patient = np.add.reduceat(pairs * residuals[:, None], np.flatnonzero(np.diff(patient, prepend=-1)))
    covariance = by_patient.T @ by_patient
    # Less each patient's own square, which is what noise alone would give.
    excess = np.square(by_patient.sum(axis=0)).sum() - covariance.trace()
    error = np.sqrt(2 * np.square(covariance).sum())
    return float((max(excess, 0) + _UPPER_QUARTILE * error) / weights.sum())


def _independent_products(findings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The products of pairs, made orthonormal to each other and to the findings themselves."""
    bounded = np.tanh(findings)  # a product of two extreme values would swamp the rest
    left, right = np.triu_indices(findings.shape[1], k=1)
    products = bounded[:, left] * bounded[:, right]
    singles = np.column_stack([np.ones(len(findings)), findings])
    weighted = singles.T * weights
    products = products - singles @ np.linalg.lstsq(weighted @ singles, weighted @ products)[0]
    spreads, directions = np.linalg.eigh(products.T @ (products * weights[:, None]))
    varies = spreads > 1e-6 * weights.sum()
    return products @ (directions[:, varies] / np.sqrt(spreads[varies]))
