"""A figure of accuracy and its error, which in a cross-validation must also cover the model fitted on everyone."""

import math
from dataclasses import dataclass

import numpy as np

from survpath.stats.concordance import Estimate

_MOST_ERRORS = 2  # half a gap beyond so many of its standard errors is a flexible model's overfit, not sampling error


@dataclass(frozen=True, eq=False)
class Figure:
    """One figure as the scored predictions give it, and as the fit on everyone does for the same visits.

    The two are the same unless the predictions come from the folds of a cross-validation.
    """

    own: Estimate
    whole_fit: Estimate
    patient: np.ndarray  # to whom each influence belongs

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(self.own - other.own, self.whole_fit - other.whole_fit, self.patient)

    @property
    def estimate(self) -> Estimate:
        """The scored figure, with an error that also covers how far the fit on everyone may be from the folds' fits.

        That is at least the variance of the gap between the two figures. The folds share their training patients, so
        their errors do not average out; where the gap itself is large, half of it is taken as such an error.
        """
        gap = self.whole_fit - self.own
        if not gap.estimable:
            return self.own
        refitting = np.clip(abs(gap.value) / 2, gap.error, _MOST_ERRORS * gap.error)
        return Estimate(self.own.value, np.append(self.own.influence, refitting))


class MeanFigure:
    """A running mean over slices or repeats. Its influence is summed by patient, since the same patients recur."""

    def __init__(self, patients: int) -> None:
        self.count = 0
        self.values = np.zeros(2)
        self.influences = np.zeros((2, patients))
        self.seen = np.zeros(patients, dtype=bool)

    def add(self, figure: Figure) -> None:
        if figure.own.estimable:
            self.count += 1
            self.values += figure.own.value, figure.whole_fit.value
            self.influences[:, figure.patient] += figure.own.influence, figure.whole_fit.influence
            self.seen[figure.patient] = True

    @property
    def figure(self) -> Figure:
        share = 1 / self.count if self.count else math.nan
        own, whole_fit = map(Estimate, (self.values * share).tolist(), self.influences * share)
        return Figure(own, whole_fit, np.arange(len(self.seen)))

    @property
    def counts(self) -> dict[str, int]:
        return {"slices": self.count, "patients": int(self.seen.sum())}
