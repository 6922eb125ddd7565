"""The individual estimator: a survival curve for one visit, from the patient's history up to it."""

from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from survpath.cohort import Cohort
from survpath.learners.odds import odds_survival
from survpath.learners.trees import Trees
from survpath.model.notes import joined
from survpath.prognosis.design import Design, Inputs
from survpath.stats.normal import Z95

_DRIVERS = 3
_SMALLEST_DRIVER = 0.1  # in log odds


class Member(msgspec.Struct, frozen=True, eq=False):
    """A score fitted on four fifths of the patients."""

    intercept: float
    coefficients: np.ndarray
    trees: Trees | None

    def score(self, inputs: Inputs) -> np.ndarray:
        linear = self.intercept + inputs.linear @ self.coefficients
        return linear + self.trees.predict(inputs.trees) if self.trees else linear


class Individual(msgspec.Struct, frozen=True, eq=False):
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
    latest_month: int  # since time zero, of any training visit

    @property
    def follow_up(self) -> float:
        return float(self.months[-1])

    def predict(self, cohort: Cohort, rows: np.ndarray) -> "Outlook":
        """For some visits of a prepared cohort. A visit before slice 1, or with no feature known, gets NaN."""
        ascending, original = np.unique(rows, return_inverse=True)
        titles, by_title = explained_by_title(self.design, self.explanation)
        owner = np.array([each.title for each in self.design.series])[:, None] == np.array(titles)
        scores, effects = np.empty((len(ascending), len(self.members))), np.empty((len(ascending), len(titles)))
        unknown, done = np.empty(effects.shape, dtype=bool), 0
        for inputs in self.design.inputs(cohort, ascending):
            block = slice(done, done := done + len(inputs.linear))
            scores[block] = np.column_stack([member.score(inputs) for member in self.members])
            effects[block] = inputs.linear @ by_title - self.term_means @ by_title
            unknown[block] = inputs.missing @ owner.astype(np.float32) > 0
        known = cohort.visits.select(pl.any_horizontal(pl.col(name).is_not_null() for name in cohort.feature_inputs))
        unanswered = ~known.to_series().to_numpy()[ascending] | (cohort.slice[ascending] < 1)
        scores[unanswered], effects[unknown | unanswered[:, None]] = np.nan, 0
        # Rounded, because a matrix product's last bits depend on how many other patients are in the file.
        doubt = (unknown @ self.effect_variances).round(8)
        return Outlook(self, scores.round(8)[original], effects[original], doubt[original], titles)

    def survival(self, scores: np.ndarray, months: ArrayLike) -> np.ndarray:
        """(scores, months); NaN beyond follow-up."""
        baseline = np.interp(np.atleast_1d(months), self.months, self.baseline, right=np.nan)
        return odds_survival(scores, baseline, self.frailty)


def explained_by_title(design: Design, explanation: np.ndarray) -> tuple[list[str], np.ndarray]:
    """What the terms are about, and the (terms, titles) matrix that sums their effects by it."""
    about = [title for title, _ in design.terms()]
    titles = list(dict.fromkeys(about))
    return titles, explanation[:, None] * (np.array(about)[:, None] == np.array(titles))


def jackknife_variance(member_scores: np.ndarray) -> np.ndarray:
    return (member_scores.shape[1] - 1) * member_scores.var(axis=1)


@dataclass(frozen=True, eq=False)
class Outlook:
    """The individual estimates of some visits. Months count from each visit."""

    estimator: Individual
    member_scores: np.ndarray  # (visits, members)
    effects: np.ndarray  # (visits, titles): log odds against the average training visit
    unknown_variance: np.ndarray  # what the visit's unknown findings could add to its score
    titles: list[str]

    @property
    def risk(self) -> np.ndarray:
        """On a log-odds scale; higher means earlier death."""
        return self.member_scores.mean(axis=1)

    def survival(self, months: ArrayLike) -> np.ndarray:
        return self.estimator.survival(self.risk, months)

    def band(self, months: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """95% limits from the grouped jackknife over the members.

        Five members give a noisy variance and none of the bias, so the typical visit's error is added to it.
        """
        margin = Z95 * np.sqrt(
            jackknife_variance(self.member_scores) + self.estimator.typical_variance + self.unknown_variance
        )
        return self.estimator.survival(self.risk + margin, months), self.estimator.survival(self.risk - margin, months)

    def curve(self, visit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """One visit's months, survival, and lower and upper limits."""
        months = self.estimator.months
        lower, upper = self.band(months)
        return months, self.survival(months)[visit], lower[visit], upper[visit]

    def median(self) -> np.ndarray:
        """NaN if not reached within follow-up."""
        model = self.estimator
        needed = (2**model.frailty - 1) / model.frailty * np.exp(-self.risk)
        return np.interp(needed, model.baseline, model.months, right=np.nan)

    def drivers(self) -> pl.Series:
        """The few findings, with their histories, that move each estimate furthest from the average visit's."""
        largest = (-np.abs(self.effects).round(8)).argsort(axis=1, kind="stable")[:, :_DRIVERS]
        effects = np.take_along_axis(self.effects, largest, axis=1)
        phrases = pl.Series([*(f"{title} ({way})" for title in self.titles for way in ("better", "worse")), None])
        chosen = np.where(np.abs(effects) < _SMALLEST_DRIVER, -1, 2 * largest + (effects > 0))
        return joined([phrases.gather(column) for column in chosen.T], ", ")
