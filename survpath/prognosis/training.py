"""Fitting the individual estimator: a penalised linear score, boosted trees on top, and their blend.

Patients are dealt into five folds, and one member is fitted without each. The penalties, the number of trees, the
blend and the baseline are all chosen on the scores that patients got from the member that never saw them.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from survpath.cohort import Cohort
from survpath.durations import DAYS_PER_MONTH
from survpath.errors import NotEstimableError
from survpath.learners.boosting import Binned, Booster
from survpath.learners.odds import OddsLikelihood
from survpath.learners.trees import LEAVES, Trees
from survpath.maps.fused import Teacher
from survpath.model.horizons import month_grid
from survpath.parallel import one_thread, thread_pool
from survpath.prognosis.design import Design, Inputs
from survpath.prognosis.individual import Individual, Member, explained_by_title, jackknife_variance
from survpath.prognosis.misfit import misfit_variance
from survpath.prognosis.outlook import Outlook
from survpath.prognosis.penalties import PenaltySearch, middling_ridge
from survpath.stats.association import centred_ranks
from survpath.stats.cox import CoxLikelihood, baseline_hazard
from survpath.stats.outcome import reach
from survpath.stats.resampling import INNER_FOLDS, Folds

FEWEST_DEATHS = 10
MOST_VISITS = 150_000  # to learn from: beyond this visits are thinned, and then patients sampled
_THINNED_TO = 3  # visits a patient, at the least
_ENOUGH_EACH = 25  # more visits a patient than this only repeat each other
_PLENTY = 10_000  # visits: beyond these, each member's trees see a shrinking share, and a points card no more
_BYTES_WORTH_SPARING = 100e6
MOST_DETAILED = 40  # findings with a curve and a history, whose cost grows as their cube
_FRAILTIES = (0.02, 0.2, 0.5, 1.0, 2.0)  # from proportional hazards, all but exactly, to effects that fade quickly
_LINEAR_HEAD_START = 0.5  # trees start from half the linear score, which leaves them room to reshape it
_ROUNDS_AT_ONCE = 15  # between checks of the blend, each of which is a fit
_MOST_ROUNDS = 90
_TREE_DIGITS = 3  # of the standardised inputs, so that no tree splits on rounding noise
_PRICE_OF_FADING = 1.0  # the gain in log likelihood, counted in patients, below which hazards stay proportional
_PRICE_OF_TREES = 2.5  # the gain in log likelihood, counted in patients, below which they are left out
_PRICE_PER_EVENT = 0.001  # a large cohort can prove a gain that is too small to matter


class Blend(NamedTuple):
    weights: np.ndarray
    log_likelihood: float
    log_baseline: np.ndarray  # at each row's own time


def fit_individual(cohort: Cohort) -> Individual:
    cohort, folds = training_sample(cohort)
    rows = training_rows(cohort)
    deaths = cohort.outcome(rows).deaths
    if deaths < FEWEST_DEATHS:
        raise NotEstimableError(
            f"{deaths} events are too few for an individual estimator, which needs {FEWEST_DEATHS}."
        )
    with one_thread():
        estimator = _Trainer(cohort, rows, folds[rows]).fit()
        if not cohort.study.competes:
            return estimator
        competing = _fit_competing(estimator, cohort.with_causes_swapped(), rows, folds[rows])
    typical = min(float(np.median(cohort.months_left[rows])), estimator.follow_up) or estimator.follow_up
    return replace(estimator, competing=competing, ranked_at=float(f"{typical:.2g}"))


def _fit_competing(estimator: Individual, cohort: Cohort, rows: np.ndarray, folds: Folds) -> Individual:
    """With too few competing events to learn from, everyone gets the cohort's own hazard of them."""
    outcome = cohort.outcome(rows)
    if outcome.deaths >= FEWEST_DEATHS:
        return _Trainer(cohort, rows, folds).fit()
    hazard = baseline_hazard(outcome, np.zeros(len(rows)), estimator.months) if outcome.deaths else 0 * estimator.months
    nothing = np.zeros(len(estimator.explanation))
    return replace(
        estimator,
        members=[Member(0.0, nothing, None)],
        typical_variance=1 / max(outcome.deaths, 1),
        frailty=1.0,
        baseline=np.expm1(hazard),
        explanation=nothing,
        effect_variances=0 * estimator.effect_variances,
        events=None,
    )


def as_teachers(estimator: Individual, cohort: Cohort) -> list[Teacher]:
    """Each cause's scores in the cohort that the estimator was fitted on, for a fused map to imitate."""
    cohort, _ = training_sample(cohort)
    rows = np.flatnonzero(cohort.counts)
    in_slices = float(np.mean(cohort.slice[rows] <= cohort.study.slices.count))  # the card learns from those alone
    rows = _thinned(rows, round(_PLENTY / max(in_slices, 0.1)))
    outlook = Outlook.of(estimator, cohort, rows)
    known = ~np.isnan(outlook.score)
    return [
        Teacher(own, rows[known], cause.score[known], cause.estimator.survival)
        for cause, own in zip(outlook.causes, (cohort, cohort.with_causes_swapped()), strict=False)
    ]


def training_rows(cohort: Cohort) -> np.ndarray:
    return _thinned(np.flatnonzero(cohort.counts), min(MOST_VISITS, max(_ENOUGH_EACH * len(cohort), _PLENTY)))


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Every so many visits, so that each has the same chance whatever came after it."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def training_sample(cohort: Cohort) -> tuple[Cohort, Folds]:
    """The patients to train on, and their visits' folds. Their data set their order, so renaming changes nothing."""
    first = cohort.first_visit[:-1]
    values = cohort.visits.select(cohort.feature_inputs[:8])[first].select(pl.all().rank("dense").fill_null(0))
    last_day = cohort.day[cohort.last_visit]
    order = np.lexsort(
        [*values.to_numpy().T, last_day.round(3), cohort.months_left[first].round(4), cohort.event[first]]
    )
    parts = -(-min(cohort.visits.height, _THINNED_TO * len(cohort)) // (MOST_VISITS // 10))
    sample = cohort.take(order[Folds.deal(np.arange(len(order)), parts, 1).of_row < 10])
    return sample, Folds.deal(sample.patient, INNER_FOLDS, 0, sample.event)


def _rounded_up(days: float) -> float:
    """In months: whole ones or, early on, whole days."""
    return float(np.ceil(days / DAYS_PER_MONTH) if days > 60 else np.ceil(days) / DAYS_PER_MONTH)


def _narrowed(design: Design, cohort: Cohort, rows: np.ndarray) -> Design:
    """Of very many findings only those most related to survival get curves and histories."""
    if len(design.series) <= MOST_DETAILED:
        return design
    _, residuals = CoxLikelihood(cohort.outcome(rows)).of_log_hazards(np.zeros(len(rows)))
    strength = np.abs([centred_ranks(each.covariate.read(cohort.visits)[rows]) @ residuals for each in design.series])
    detailed = strength >= np.sort(strength)[-MOST_DETAILED]
    series = [
        each if keep else replace(each, curved=False, changes=False)
        for each, keep in zip(design.series, detailed, strict=True)
    ]
    return replace(design, series=series)


def _between_roundings(trees: Trees) -> Trees:
    """Grown on rounded inputs, they then give the same answers on exact ones. No round input lies on a limit."""
    return replace(trees, threshold=(np.floor(trees.threshold * 10**_TREE_DIGITS) + 0.503) / 10**_TREE_DIGITS)


class _Trainer:
    def __init__(self, cohort: Cohort, rows: np.ndarray, folds: Folds) -> None:
        self.cohort = cohort
        self.rows = rows
        self.folds = folds
        self.design = _narrowed(Design.learn(cohort), cohort, rows)
        blocks = self.design.inputs(cohort, rows)
        linear, self.tree_inputs, self.missing = map(np.concatenate, zip(*blocks, strict=True))
        self.tree_inputs.round(_TREE_DIGITS, out=self.tree_inputs)
        self.means = linear.mean(axis=0)
        self.about, self.kinds = map(np.array, zip(*self.design.terms(), strict=True))
        weight = np.where(cohort.slice[rows] > cohort.study.slices.count, 0.5, 1.0)
        self.visits_each = weight.sum() / len(cohort)  # visits of one patient are far from independent evidence
        self.likelihood = OddsLikelihood(cohort.outcome(rows), weight)
        self.x = self.likelihood.design(linear - self.means)
        self.threads = thread_pool()

    def fit(self) -> Individual:
        with self.threads:
            return self._fit()

    def _fit(self) -> Individual:
        size = self.likelihood.size
        search = PenaltySearch(self.likelihood, self.x, self.folds, self._choose_frailty(), self.threads)
        ridges = search.best(self.about, self.kinds, self.visits_each)

        def member(rows: np.ndarray, ridge: np.ndarray, start: np.ndarray) -> np.ndarray:
            return self.likelihood.maximise(self.x[rows], ridge, start, rows)[0]

        each = self.threads.map if self.x.nbytes < _BYTES_WORTH_SPARING else map  # each member copies its rows
        betas = list(each(member, self.folds.held_in, ridges, search.members(ridges)))
        linear = self.folds.own(self.x[:, size:] @ np.array(betas)[:, size:].T)
        blend, boosters, rounds, boosted = self._boost(betas, linear)
        of_linear, of_trees = blend.weights
        scores = of_linear * linear + of_trees * boosted

        residuals, curvatures = self.likelihood.derivatives(scores + blend.log_baseline)
        members = []
        for fold, (beta, rows) in enumerate(zip(betas, self.folds.held_in, strict=True)):
            trees = _between_roundings(boosters[fold].trees(rounds, of_trees)) if rounds else None
            coefficients = of_linear * beta[size:]
            # How far the death rate of these rows lies from everyone's, so that intervals allow for it.
            level = float(residuals[rows].sum() / curvatures[rows].sum())
            intercept = level - float(self.means @ coefficients)
            members.append(Member(intercept, coefficients, trees))
        terms = self.x[:, size:]
        explanation = np.linalg.solve(terms.T @ terms + np.diag(ridges.mean(axis=0)), terms.T @ scores)
        months = month_grid(self.cohort)
        first_rows = self.cohort.first_of_each(np.flatnonzero(self.cohort.counts))
        longest = np.sort(self.cohort.months_left[first_rows])[-self.cohort.study.map.min_node :]
        months = months[: max(2, months.searchsorted(reach(longest[0]), side="right"))]
        some = slice(None, None, 1 + len(terms) // 2000)
        inputs = Inputs(terms[some] + self.means, self.tree_inputs[some], self.missing[some])
        jackknife = jackknife_variance(np.column_stack([member.score(inputs) for member in members])).mean()
        today = terms[:, : len(self.design.series)]
        misfit = misfit_variance(today, scores, residuals, curvatures, self.cohort.patient[self.rows])
        return Individual(
            design=self.design,
            members=members,
            typical_variance=float(jackknife + misfit),
            frailty=self.likelihood.frailty,
            months=months,
            baseline=self.likelihood.baseline(scores, blend.log_baseline, months),
            explanation=explanation,
            term_means=self.means,
            effect_variances=(terms @ explained_by_title(self.design, explanation)[1]).var(axis=0),
            latest_month=_rounded_up(self.cohort.day[self.rows].max()),
            events=self._events_by(months),
        )

    def _events_by(self, months: np.ndarray) -> np.ndarray:
        """Scaled from visits down to patients."""
        outcome = self.cohort.outcome(self.rows)
        times = np.sort(outcome.time[outcome.event])
        return (times.searchsorted(months + 1e-9) * outcome.deaths / len(times)).round(2)

    def _choose_frailty(self) -> np.ndarray:
        """How fast the findings' effects fade, by likelihood; then the coefficients of a middling penalty."""
        ridge = middling_ridge(self.kinds, self.visits_each)
        beta, _ = self.likelihood.maximise(self.x, ridge)
        scores = self.x[:, self.likelihood.size :] @ beta[self.likelihood.size :]

        def fit_with(frailty: float) -> float:
            self.likelihood.frailty = frailty
            return self._blend(scores).log_likelihood - _PRICE_OF_FADING * self.visits_each * (frailty > _FRAILTIES[0])

        self.likelihood.frailty = max(_FRAILTIES, key=fit_with)
        return self.likelihood.maximise(self.x, ridge, beta)[0]

    def _boost(self, betas: list[np.ndarray], linear: np.ndarray) -> tuple[Blend, list[Booster], int, np.ndarray]:
        """Add trees to all members in step, for as long as the held-out blend gains by it.

        Gives the best blend, the boosters, the rounds that it keeps of them, and their held-out scores.
        """
        alone = self._blend(linear)
        # Without trees the score stays unscaled: a factor on all of it would also shrink what is proven.
        log_baseline = self.likelihood.basis @ np.mean(betas, axis=0)[: self.likelihood.size]
        best = Blend(np.array([1.0, 0.0]), alone.log_likelihood, log_baseline)
        best_rounds = 0
        boosted = best_scores = np.zeros(len(linear))
        least_in_leaf = round(max(20, 10 * self.visits_each))  # about ten patients
        if len(linear) < 10 * least_in_leaf:
            return best, [], best_rounds, best_scores
        binned = Binned(self.tree_inputs, max_bin=31, bin_construct_sample_cnt=5000)
        boosters = list(self.threads.map(partial(self._booster, binned, least_in_leaf), range(len(betas)), betas))

        def grow(booster: Booster, rows: np.ndarray) -> np.ndarray:
            before = booster.rounds
            return booster.grow(_ROUNDS_AT_ONCE).scores(self.tree_inputs[rows], after=before)

        price = _PRICE_PER_EVENT * self.likelihood.weight[self.likelihood.event].sum()
        worthwhile = alone.log_likelihood + max(_PRICE_OF_TREES * self.visits_each, price)
        for done in range(0, _MOST_ROUNDS, _ROUNDS_AT_ONCE):
            boosted = boosted + self.folds.gather(self.threads.map(grow, boosters, self.folds.held_out))
            blend = self._blend(linear, boosted)
            if blend.log_likelihood > max(best.log_likelihood + price / 4, worthwhile):
                best, best_rounds, best_scores = blend, done + _ROUNDS_AT_ONCE, boosted
            elif done > best_rounds or len(linear) > 2 * _PLENTY:  # so many visits need no second look
                break
        return best, boosters, best_rounds, best_scores

    def _booster(self, binned: Binned, least_in_leaf: int, fold: int, beta: np.ndarray) -> Booster:
        likelihood = self.likelihood
        rows = self.folds.held_in[fold]
        rows = _thinned(rows, round(_PLENTY * (len(rows) / _PLENTY) ** (1 / 3)))
        trials = 1 / likelihood.frailty + likelihood.event
        head_start = np.append(beta[: likelihood.size], _LINEAR_HEAD_START * beta[likelihood.size :])
        return Booster(
            binned[rows],
            (likelihood.event / trials)[rows],
            weight=(likelihood.weight * trials)[rows],
            start=(self.x @ head_start + np.log(likelihood.frailty))[rows],
            objective="cross_entropy",
            learning_rate=0.16,
            extra_trees=True,  # cuts at random are smoother than the best ones
            num_leaves=LEAVES,
            min_data_in_leaf=least_in_leaf,
            lambda_l2=5 * self.visits_each,
            feature_fraction=min(1.0, max(0.5, 12 / self.tree_inputs.shape[1])),
            feature_fraction_bynode=0.5,
            seed=fold,
        )

    def _blend(self, *scores: np.ndarray) -> Blend:
        """The best weights for these scores that are not negative."""
        likelihood = self.likelihood
        x = likelihood.design(np.column_stack(scores))
        ridge = np.full(len(scores), 1e-3)
        for _ in range(len(scores) + 1):
            beta, value = likelihood.maximise(x, ridge)
            negative = (beta[likelihood.size :] < 0) & (ridge < 1)
            if not negative.any():
                break
            ridge[negative] = 1e12
        weights = np.where(ridge < 1, beta[likelihood.size :], 0.0)
        return Blend(weights, value, likelihood.basis @ beta[: likelihood.size])
