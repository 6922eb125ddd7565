"""The ridge penalties of the individual estimator's members, chosen by their likelihood on held-out patients."""

from concurrent.futures import Executor
from functools import partial
from itertools import product

import numpy as np

from survpath.learners.odds import OddsLikelihood
from survpath.prognosis.design import TODAY
from survpath.stats.resampling import Folds

_RIDGES = (2.0, 6.0, 18.0, 54.0, 160.0)  # per visit that a patient has on average
_RELATIVE_RIDGES = ((1, 3, 3, 1), (1, 15, 3, 1), (1, 3, 15, 1), (1, 15, 15, 5))  # by kind of term
_SLIGHT_RIDGE = 0.5
_EASING_STEPS = 4


def middling_ridge(kinds: np.ndarray, visits_each: float) -> np.ndarray:
    return _ridge(kinds, visits_each, _RIDGES[2], _RELATIVE_RIDGES[0])


def _ridge(kinds: np.ndarray, visits_each: float, strength: float, relative: tuple[int, ...]) -> np.ndarray:
    return strength * visits_each * np.array(relative, dtype=float)[kinds]


class PenaltySearch:
    """Each member is tried as one Newton step from `beta`, a fit on everyone. Ridges are (members, terms)."""

    def __init__(self, likelihood: OddsLikelihood, x: np.ndarray, folds: Folds, beta: np.ndarray, threads: Executor):
        self.likelihood, self.x, self.folds, self.beta, self.threads = likelihood, x, folds, beta, threads
        parts = threads.map(lambda rows: likelihood.quadratic(x[rows], beta, rows), folds.held_out)
        scores, informations = zip(*parts, strict=True)
        self._information = sum(informations) - np.array(informations)
        self._target = sum(scores) - np.array(scores) + self._information @ beta

    def best(self, about: np.ndarray, kinds: np.ndarray, visits_each: float) -> np.ndarray:
        """`about` and `kinds` give each term's finding, and its kind."""
        ridges = (_ridge(kinds, visits_each, *choice) for choice in product(_RIDGES, _RELATIVE_RIDGES))
        even = self._average([np.tile(ridge, (self.folds.count, 1)) for ridge in ridges], visits_each)
        # Where a few findings carry the signal, each member eases the penalty on those and raises it on the rest.
        relative = self._importance(about, even) + 0.05
        uneven = [even * factor / relative**power for power in (0, 0.5, 1) for factor in (1, 3, 10)]
        eased = self.threads.map(partial(self._eased, kinds == TODAY, visits_each), uneven)
        return self._average(list(eased), visits_each)

    def members(self, ridges: np.ndarray) -> np.ndarray:
        penalties = np.array([np.diag(self.likelihood.penalty(ridge)) for ridge in ridges])
        fitted = np.linalg.solve(self._information + penalties, self._target[..., None])[..., 0]
        slopes = self.likelihood.slopes
        fitted[:, :slopes] = np.maximum(fitted, self.beta / 2)[:, :slopes]  # the baseline's must stay positive
        return fitted

    def _effects(self, ridges: np.ndarray) -> np.ndarray:
        return self.members(ridges)[:, self.likelihood.size :]

    def _average(self, options: list[np.ndarray], visits_each: float) -> np.ndarray:
        """Weighing the penalties by their evidence is steadier than taking the best."""
        evidence = np.array(list(self.threads.map(self._held_out_fit, options))) / visits_each
        return np.exp(np.average(np.log(options), axis=0, weights=np.exp(evidence - evidence.max())))

    def _held_out_fit(self, ridges: np.ndarray) -> float:
        fitted = self.members(ridges)
        linear, slopes = self.folds.own(self.x @ fitted.T), fitted[:, : self.likelihood.slopes]
        pairs = zip(self.folds.held_out, slopes, strict=True)
        return sum(self.likelihood.value(linear[rows], own, rows) for rows, own in pairs)

    def _importance(self, about: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """For each term, what its finding adds to the likelihood, against the average finding."""
        size, same_finding, effects = self.likelihood.size, about[:, None] == about, self._effects(ridges)
        information = self._information[:, size:, size:] * same_finding
        sizes = effects * (information @ effects[..., None])[..., 0] @ same_finding
        return sizes / (sizes @ (1 / same_finding.sum(axis=0)) / len(set(about)) + 1e-300)[:, None]

    def _eased(self, among: np.ndarray, visits_each: float, ridges: np.ndarray) -> np.ndarray:
        """A rare finding hardly moves the held-out likelihood, however strong it is, and so would stay shrunk.

        These terms get the penalty of a Cauchy prior where that is less, which lets a proven effect stand.
        """
        eased = np.where(among, np.minimum(ridges, _SLIGHT_RIDGE * visits_each), ridges)
        for _ in range(_EASING_STEPS):
            cauchy = 2 / (1 / ridges + self._effects(eased) ** 2 / visits_each)
            eased = np.where(among, np.minimum(ridges, cauchy), ridges)
        return eased
