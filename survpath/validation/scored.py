"""The one scorer: predictions beside what happened, and every measure of them. Any family of models can fill it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survpath.stats import accuracy
from survpath.stats.concordance import Concordance, Estimate, concordance
from survpath.stats.outcome import Outcome
from survpath.validation.agreement import Agreement
from survpath.validation.figures import Figure

_PATIENTS_PER_GROUP = 50  # of a calibration, so that its Kaplan-Meier estimate is steady


class Prediction(NamedTuple):
    """For chosen visits, from each patient's history up to that visit. NaN is "no answer"."""

    risk: np.ndarray  # (visits,): higher is an earlier event; compared only within a slice
    survival: np.ndarray  # (visits, months), counted from the visit
    incidence: np.ndarray | None = None  # of the event, where others compete with it

    def of(self, rows: np.ndarray) -> "Prediction":
        return Prediction(
            self.risk[rows], self.survival[rows], None if self.incidence is None else self.incidence[rows]
        )

    def at(self, columns: np.ndarray) -> "Prediction":
        incidence = None if self.incidence is None else self.incidence[:, columns]
        return Prediction(self.risk, self.survival[:, columns], incidence)

    def of_competing(self) -> "Prediction":
        """With the competing event as the event."""
        incidence = 1 - self.survival - (np.nan if self.incidence is None else self.incidence)
        return Prediction(incidence[:, -1], self.survival, incidence)

    def filled(self, rows: np.ndarray, found: "Prediction") -> "Prediction":
        """With these answers written in at some rows."""
        self.risk[rows], self.survival[rows] = found.risk, found.survival
        if found.incidence is None:
            return self
        incidence = np.full(self.survival.shape, np.nan) if self.incidence is None else self.incidence
        incidence[rows] = found.incidence
        return self._replace(incidence=incidence)

    def or_else(self, other: "Prediction") -> "Prediction":
        """With the other's answers wherever this has none."""
        pairs = ((own, its) for own, its in zip(self, other, strict=True) if own is not None and its is not None)
        return Prediction(*(np.where(np.isnan(own), its, own) for own, its in pairs))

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
        return self._figure(lambda found: accuracy.uno(self.outcome, _rank(found), horizon, strata=self.fold))

    def auc(self, horizon: float) -> Figure:
        return self._figure(lambda found: accuracy.auc(self.outcome, _rank(found), horizon, strata=self.fold))

    def brier(self, horizon: float) -> Figure:
        return self._figure(lambda found: accuracy.brier(self.outcome, self.spared(found)[:, -1], horizon))

    def integrated_brier(self, months: np.ndarray) -> Figure:
        return self._figure(lambda found: accuracy.integrated_brier(self.outcome, self.spared(found), months))

    def calibration(self, horizon: float, most_groups: int = 10, *, limits: bool = True) -> accuracy.Calibration:
        """Of survival or, with competing events, of the event's cumulative incidence."""
        groups = min(max(self.outcome.patients // _PATIENTS_PER_GROUP, 1), most_groups)
        found = accuracy.calibration(self.outcome, self.spared(self.own)[:, -1], horizon, groups=groups, limits=limits)
        return found if self.outcome.competing is None else found.as_incidence()

    def agreement(self, horizon: float, strata: np.ndarray | None = None) -> Agreement:
        """For rows that all have a risk at the horizon. Its `figures()` are what `judgement` words."""
        risk = 1 - self.spared(self.own)[:, -1]
        groups = self.fold if strata is None else self.fold * (strata.max(initial=0) + 1) + strata
        ranks = any(np.ptp(risk[groups == group]) > 1e-9 for group in np.unique(groups))
        return Agreement(self.outcome, risk, horizon, strata, ranks=ranks)

    def spared(self, found: Prediction) -> np.ndarray:
        """The chance of not having had the event, which a competing event leaves as it is."""
        if self.outcome.competing is None:
            return found.survival
        return np.full(found.survival.shape, np.nan) if found.incidence is None else 1 - found.incidence

    def _figure(self, measure: Callable[[Prediction], Estimate], own: Estimate | None = None) -> Figure:
        own = own or measure(self.own)
        patient = np.arange(len(self.outcome)) if self.outcome.patient is None else self.outcome.patient
        patients, position = np.unique(patient, return_inverse=True)
        whole_fit = measure(self.whole_fit) if self.whole_fit else own
        return Figure(own.by_patient(position, len(patients)), whole_fit.by_patient(position, len(patients)), patients)


def _rank(found: Prediction) -> np.ndarray:
    """With competing events the order of patients changes with the horizon, so it is that of their incidence then."""
    return found.risk if found.incidence is None or np.isnan(found.incidence[:, -1]).any() else found.incidence[:, -1]
