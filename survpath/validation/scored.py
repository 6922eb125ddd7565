"""The one scorer: predictions beside what happened, and every measure of them. Any family of models can fill it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survpath.stats import accuracy
from survpath.stats.concordance import Concordance, Estimate, concordance
from survpath.stats.outcome import Outcome
from survpath.validation.figures import Figure

_PATIENTS_PER_GROUP = 50  # of a calibration, so that its Kaplan-Meier estimate is steady


class Prediction(NamedTuple):
    """For chosen visits, from each patient's history up to that visit. NaN is "no answer"."""

    risk: np.ndarray  # (visits,): higher is earlier death; compared only within a slice
    survival: np.ndarray  # (visits, months), counted from the visit

    def of(self, rows: np.ndarray) -> "Prediction":
        return Prediction(self.risk[rows], self.survival[rows])

    @classmethod
    def ranks(cls, risk: np.ndarray, months: int = 1) -> "Prediction":
        """Without any curve."""
        return cls(risk, np.full((len(risk), months), np.nan))


@dataclass(frozen=True, eq=False)
class Scored:
    """Index it as an array, to score some rows. The horizon of a measure is the last month that was predicted."""

    outcome: Outcome
    own: Prediction
    fold: np.ndarray  # only rows of one fold are ranked against each other, as two fits' risks are not on one scale
    whole_fit: Prediction | None = None  # in a cross-validation: by the fit on everyone

    def __getitem__(self, rows: np.ndarray) -> "Scored":
        return Scored(
            self.outcome[rows], self.own.of(rows), self.fold[rows], self.whole_fit and self.whole_fit.of(rows)
        )

    @property
    def answered(self) -> np.ndarray:
        return ~np.isnan(self.own.risk)

    def concordance(self) -> tuple[Concordance, Figure]:
        """Harrell's C, with its pairs and as a figure."""

        def measure(prediction: Prediction) -> Concordance:
            return concordance(self.outcome, prediction.risk, strata=self.fold, death_weights=self.outcome.weight)

        own = measure(self.own)
        return own, self._figure(measure, own)

    def uno(self, horizon: float) -> Figure:
        return self._figure(lambda found: accuracy.uno(self.outcome, found.risk, horizon, strata=self.fold))

    def auc(self, horizon: float) -> Figure:
        return self._figure(lambda found: accuracy.auc(self.outcome, found.risk, horizon, strata=self.fold))

    def brier(self, horizon: float) -> Figure:
        return self._figure(lambda found: accuracy.brier(self.outcome, found.survival[:, -1], horizon))

    def integrated_brier(self, months: np.ndarray) -> Figure:
        return self._figure(lambda found: accuracy.integrated_brier(self.outcome, found.survival, months))

    def calibration(self, horizon: float, most_groups: int = 10) -> accuracy.Calibration:
        groups = min(max(self.outcome.patients // _PATIENTS_PER_GROUP, 1), most_groups)
        return accuracy.calibration(self.outcome, self.own.survival[:, -1], horizon, groups=groups)

    def _figure(self, measure: Callable[[Prediction], Estimate], own: Estimate | None = None) -> Figure:
        own = own or measure(self.own)
        patient = np.arange(len(self.outcome)) if self.outcome.patient is None else self.outcome.patient
        patients, position = np.unique(patient, return_inverse=True)
        whole_fit = measure(self.whole_fit) if self.whole_fit else own
        return Figure(own.by_patient(position, len(patients)), whole_fit.by_patient(position, len(patients)), patients)
