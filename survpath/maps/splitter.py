"""The cascade's choice at one node: sample-size gate, log-rank screen, and Cox backward elimination."""

import math
from collections.abc import Sequence

import numpy as np

from survpath.cohort import Study
from survpath.maps.map import Candidate, Decision, Fate, Split
from survpath.maps.rules import Rule
from survpath.model.notes import Note
from survpath.stats.cox import CoxLikelihood, Solution, Ties, independent_columns
from survpath.stats.hazard_ratio import HazardRatio, hazard_ratio
from survpath.stats.logrank import logrank
from survpath.stats.normal import adjust_p_values, chi_square_p, normal_quantile
from survpath.stats.outcome import Outcome

TIE = 1e-6
_SETTLED = 1e-4  # with the last Newton step credited, log likelihoods are then right to well within TIE
_ROUGHLY_SETTLED = 0.1  # and then to about 0.01


class Splitter:
    def __init__(self, study: Study, rules: Sequence[Rule], *, rough: bool = False) -> None:
        """`rough` is for a bootstrap, which needs the choices alone and no figures."""
        self.settings, self.rules, self.rough = study.map, rules, rough
        self.level = study.map.alpha / study.slices.count
        z = normal_quantile(1 - self.level / 2) + normal_quantile(study.map.power)
        self.deaths_needed = math.ceil(z**2 / (0.25 * math.log(study.map.detectable_hr) ** 2))  # Hsieh and Lavori

    def decide(self, outcome: Outcome, answers: np.ndarray) -> Decision:
        """`answers` is (rules, patients)."""
        patients, deaths = len(outcome), int(np.count_nonzero(outcome.event))
        smallest = self.settings.min_node
        if deaths < self.deaths_needed:
            return Decision(patients, deaths, Note.of("few deaths", deaths=deaths, needed=self.deaths_needed))
        yes, no = ((answers == answer).sum(axis=1, dtype=np.int32) for answer in (1, 0))
        tested = (np.minimum(yes, no) >= smallest).nonzero()[0]
        if not len(tested):
            return Decision(patients, deaths, Note.of("no even rule", patients=smallest))

        screened = logrank(outcome, answers[tested])
        statistics = screened.chi_square if self.settings.adjust == "none" else screened.deviance
        p = np.array([chi_square_p(statistic) for statistic in statistics.tolist()])
        adjusted = adjust_p_values(p, self.settings.adjust)
        passed = self._best_of_each_feature(tested, statistics, adjusted < self.level)
        if not passed:
            nearest = statistics.argmax()
            rule = self.rules[tested[nearest]].text
            reason = Note.of("none screened", rules=len(tested), level=self.level, rule=rule, p=adjusted[nearest])
            return Decision(patients, deaths, reason, len(tested))

        settled = _ROUGHLY_SETTLED if self.rough else _SETTLED
        importance, outcomes = _eliminate(outcome, answers[tested[passed]], self.level, self.settings.ties, settled)
        candidates = [
            Candidate(self.rules[tested[i]].text, float(p[i]), float(adjusted[i]), rise, fate)
            for i, rise, fate in zip(passed, importance, outcomes, strict=True)
        ]
        if "chosen" not in outcomes:
            reason = Note.of("none held", level=self.level)
            return Decision(patients, deaths, reason, len(tested), candidates)
        chosen = tested[passed[outcomes.index("chosen")]]
        ratio = HazardRatio()
        if not self.rough:
            known = answers[chosen] >= 0
            ratio = hazard_ratio(outcome[known], answers[chosen][known] == 1, self.settings.ties)
        reason = Note.of("most important", screened=len(passed), rules=len(tested))
        split = Split(self.rules[chosen], int(yes[chosen]), ratio)
        return Decision(patients, deaths, reason, len(tested), candidates, split)

    def _best_of_each_feature(self, tested: np.ndarray, statistics: np.ndarray, passes: np.ndarray) -> list[int]:
        best: dict[str, int] = {}
        for position in passes.nonzero()[0].tolist():
            feature = self.rules[tested[position]].feature
            if feature not in best or statistics[position] > statistics[best[feature]] + TIE:
                best[feature] = position
        return sorted(best.values())


def _eliminate(
    outcome: Outcome, answers: np.ndarray, level: float, ties: Ties, settled: float
) -> tuple[list[float | None], list[Fate]]:
    """Each rule's importance and outcome. Indicators for "unknown" stay in every model, on the same rows."""
    first, pattern = _patterns(answers)
    unknown = answers[:, first] < 0
    x = np.concatenate([unknown[unknown.any(axis=1)], answers[:, first] == 1]).T.astype(float)
    indicators = x.shape[1] - len(answers)
    likelihood = CoxLikelihood(outcome, ties, pattern)
    null, score, information = (part[0] for part in likelihood.derivatives(x, np.zeros((1, x.shape[1]))))
    columns = independent_columns(information).nonzero()[0]
    importance: list[float | None] = [None] * len(answers)
    outcomes: list[Fate] = ["set aside"] * len(answers)
    if not (columns >= indicators).any():
        return importance, outcomes

    start = np.linalg.solve(information[columns][:, columns], score[columns]).clip(-2, 2)
    model = Solution(*(part[0] for part in likelihood.maximise(x[:, columns], start[None], settled=settled)))
    while len(droppable := (columns >= indicators).nonzero()[0]):
        if len(columns) == 1:
            tried, rises = droppable, np.array([2 * (model.log_likelihood - null)])
        else:
            tried, rises, without = _leave_each_out(likelihood, x[:, columns], model, droppable, level, settled)
        for column, rise in zip(columns[tried].tolist(), rises.tolist(), strict=True):
            importance[column - indicators], outcomes[column - indicators] = max(rise, 0.0), "kept"
        if chi_square_p(rises.min()) < level:
            outcomes[columns[tried[(rises >= rises.max() - TIE).argmax()]] - indicators] = "chosen"
            break
        least = (rises <= rises.min() + TIE).nonzero()[0][-1]
        outcomes[columns[tried[least]] - indicators] = "eliminated"
        if len(columns) == 1:
            break
        stays = np.arange(len(columns)) != tried[least]
        beta, log_likelihood, information, unbounded = (part[least] for part in without)
        columns = columns[stays]
        model = Solution(beta[stays], log_likelihood, information[stays][:, stays], unbounded[stays])
    return importance, outcomes


def _leave_each_out(
    likelihood: CoxLikelihood, x: np.ndarray, model: Solution, droppable: np.ndarray, level: float, settled: float
) -> tuple[np.ndarray, np.ndarray, Solution]:
    """The columns tried, the rise in -2 log likelihood without each, and those fits.

    All are tried, unless a few weak ones already show which is to be eliminated.
    """
    beta = model.coefficients
    covariance = np.linalg.inv(model.information + 1e-9 * np.eye(len(beta)))
    # How the quadratic approximation moves the coefficients when one is set to zero: a warm start.
    moves = covariance * (beta / covariance.diagonal())[:, None]
    wald = (beta**2 / covariance.diagonal())[droppable]
    # Curvature fades by at most a factor e per unit of log hazard moved, which limits how far a rise can fall short.
    floor = wald / (1 + np.abs(moves[droppable]).sum(axis=1))
    weak = (floor <= 1.5 * wald.min() + 1) | (chi_square_p(wald.min()) < level)
    for tried in (droppable[weak], droppable):
        free = tried[:, None] != np.arange(len(beta))
        without = likelihood.maximise(x, (beta - moves[tried]).clip(-4, 4), free, settled=settled)
        rises = 2 * (model.log_likelihood - without.log_likelihood)
        if weak.all() or (rises.min() < floor[~weak].min() and chi_square_p(rises.min()) >= level):
            break
    return tried, rises, without


def _patterns(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One patient with each distinct set of answers, and each patient's set."""
    code = np.zeros(answers.shape[1], dtype=np.int64)
    for start in range(0, len(answers), 4):  # a few rules at a time, renumbering so that the codes stay small
        block = answers[start : start + 4]
        code = code * 3 ** len(block) + 3 ** np.arange(len(block)) @ (block + 1)
        code = ((np.bincount(code) > 0).cumsum() - 1)[code]
    example = np.empty(code.max() + 1, dtype=np.intp)
    example[code] = np.arange(len(code))
    return example, code
