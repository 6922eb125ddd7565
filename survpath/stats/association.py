"""One test of whether any of many findings is related to survival, when patients contribute many rows."""

import numpy as np

from survpath.stats.cox import CoxLikelihood
from survpath.stats.outcome import Outcome

_DRAWS = 4000


def any_association(outcome: Outcome, x: np.ndarray, strata: np.ndarray, patient: np.ndarray) -> float:
    """The p-value for `x`, which is (findings, rows), from robust Cox score tests within strata.

    The largest z finds one strong finding, and the sum of squares many weak ones; the better of the two is judged
    against seeded draws with the findings' own correlation, which pays for looking at both.
    """
    residuals, x = np.zeros(len(outcome)), x.astype(float)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        residuals[rows] = CoxLikelihood(outcome[rows]).of_log_hazards(np.zeros(len(rows)))[1]
        x[:, rows] -= x[:, rows].mean(axis=1, keepdims=True)
    by_patient = np.array([np.bincount(patient, finding * residuals) for finding in x])
    # A finding whose few patients all fared alike shows too little variance. The floor is what to expect of it
    # when a patient's residuals are correlated as they are overall.
    visits, square = np.bincount(patient), (residuals**2).mean()
    shared = ((np.bincount(patient, residuals) ** 2).sum() - square * len(outcome)) / max(visits @ (visits - 1), 1)
    totals = np.array([np.bincount(patient, finding) for finding in x])
    floor = (square - shared) * (x * x).sum(axis=1) + shared * (totals * totals).sum(axis=1)
    covariance = by_patient @ by_patient.T
    scale = np.sqrt(np.maximum(covariance.diagonal(), floor) + 1e-300)
    observed = np.sqrt(covariance.diagonal() + 1e-300)
    correlation = covariance / np.outer(observed, observed)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(len(x)), correlation, _DRAWS, check_valid="ignore")
    squares = np.vstack([by_patient.sum(axis=1) / scale, draws]) ** 2
    statistics = squares.max(axis=1), squares.sum(axis=1)
    extremeness = np.maximum(*(np.sort(statistic).searchsorted(statistic) for statistic in statistics))
    return float((extremeness >= extremeness[0]).mean())


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Mid-ranks with mean zero and length one; an unknown value counts as zero."""
    known = np.sort(values[~np.isnan(values)])
    ranks = np.where(np.isnan(values), 0, known.searchsorted(values) + known.searchsorted(values, "right") - len(known))
    return ranks / max(np.linalg.norm(ranks), 1)
