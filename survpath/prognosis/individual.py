"""The individual estimator: a survival curve for one visit, from the patient's history up to it."""

from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from survpath.cohort import Cohort
from survpath.cohort.series import nulls
from survpath.learners.odds import odds_hazard
from survpath.learners.trees import Trees
from survpath.model.curves import read_off
from survpath.prognosis.design import Design, Inputs
from survpath.stats.normal import Z95
from survpath.stats.shift import Shift


class Member(msgspec.Struct, frozen=True, eq=False):
    """A score fitted on four fifths of the patients."""

    intercept: float
    coefficients: np.ndarray
    trees: Trees | None

    def score(self, inputs: Inputs) -> np.ndarray:
        linear = self.intercept + inputs.linear @ self.coefficients
        return linear + self.trees.predict(inputs.trees) if self.trees else linear


class Individual(msgspec.Struct, frozen=True, eq=False, dict=True):
    design: Design
    members: list[Member]
    typical_variance: float  # of a training visit's score, with what a missed interaction may add
    frailty: float
    months: np.ndarray
    baseline: np.ndarray  # H of the odds-rate model at `months`
    # The linear terms' best imitation of the whole score, which is what explains it.
    explanation: np.ndarray
    term_means: np.ndarray
    effect_variances: np.ndarray  # of each finding's part in the score: how much it matters if it is unknown
    latest_month: float  # since time zero, of any training visit
    events: np.ndarray | None = None  # how many patients' events the baseline rests on, up to each of `months`
    competing: "Individual | None" = None  # the same for the hazard of a competing event
    ranked_at: float = 0.0  # with one: the months at which the event's incidence ranks patients
    shifts: list[Shift] = []  # by recalibration, in order

    @property
    def follow_up(self) -> float:
        return float(self.months[-1])

    def hazard(self, scores: np.ndarray, months: np.ndarray) -> np.ndarray:
        """(scores, months): cumulative, and NaN beyond follow-up. `months` may have a row for each score."""
        if not self.shifts:
            return odds_hazard(scores, read_off(self.months, self.baseline, months), self.frailty)
        *earlier, shift = self.shifts
        before = replace(self, shifts=earlier)
        times = np.hstack([np.atleast_2d(months), np.tile(shift.times, (len(np.atleast_2d(months)), 1))])
        return shift.applied(*np.hsplit(before.hazard(scores, times), [-len(shift.times)]))

    def with_shift(self, shift: Shift) -> "Individual":
        return replace(self, shifts=[*self.shifts, shift])

    def survival(self, scores: np.ndarray, months: np.ndarray) -> np.ndarray:
        """By this cause alone."""
        return np.exp(-self.hazard(scores, months))

    def month_of(self, scores: np.ndarray, hazard: np.ndarray) -> np.ndarray:
        """When each score's cumulative hazard is reached; NaN if not within follow-up. It ignores any shift."""
        baseline = np.expm1(self.frailty * hazard) / self.frailty * np.exp(-scores)
        return np.interp(baseline, self.baseline, self.months, right=np.nan)

    @cached_property
    def _by_title(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """As `explained_by_title`, and the (series, titles) table of which is about which."""
        titles, by_title = explained_by_title(self.design, self.explanation)
        return titles, by_title, np.array([each.title for each in self.design.series])[:, None] == np.array(titles)

    def scores(self, cohort: Cohort, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
        """Each visit's score, its margin, each finding's part in it, and the findings' titles."""
        ascending, original = np.unique(rows, return_inverse=True)
        titles, by_title, owner = self._by_title
        scores, effects = np.empty((len(ascending), len(self.members))), np.empty((len(ascending), len(titles)))
        unknown, done = np.empty(effects.shape, dtype=bool), 0
        for inputs in self.design.inputs(cohort, ascending):
            block = slice(done, done := done + len(inputs.linear))
            scores[block] = np.column_stack([member.score(inputs) for member in self.members])
            effects[block] = inputs.linear @ by_title - self.term_means @ by_title
            unknown[block] = inputs.missing @ owner.astype(np.float32) > 0
        blank = np.all([nulls(cohort.visits[name]) for name in cohort.feature_inputs], axis=0)
        unanswered = blank[ascending] | (cohort.slice[ascending] < 1)
        scores[unanswered], effects[unknown | unanswered[:, None]] = np.nan, 0
        # Rounded, because a matrix product's last bits depend on how many other patients are in the file.
        scores, doubt = scores.round(8), (unknown @ self.effect_variances).round(8)
        # Five members give a noisy variance and none of the bias, so the typical visit's error is added to it.
        margin = Z95 * np.sqrt(jackknife_variance(scores) + self.typical_variance + doubt)
        return scores.mean(axis=1)[original], margin[original], effects[original], titles


def explained_by_title(design: Design, explanation: np.ndarray) -> tuple[list[str], np.ndarray]:
    """What the terms are about, and the (terms, titles) matrix that sums their effects by it."""
    about = [title for title, _ in design.terms()]
    titles = list(dict.fromkeys(about))
    return titles, explanation[:, None] * (np.array(about)[:, None] == np.array(titles))


def jackknife_variance(member_scores: np.ndarray) -> np.ndarray:
    return (member_scores.shape[1] - 1) * member_scores.var(axis=1)
