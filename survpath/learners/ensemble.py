"""Every learner behind one interface: `learn` gives an `Ensemble`, which gives both survival curves of each row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from survpath.learners import forests, linear, neural
from survpath.learners.arms import Sample, gain, restricted_mean, survival_curves, tune
from survpath.learners.penalised import last_linear_fit
from survpath.stats.resampling import Folds, bootstrap

Model = linear.Linear | neural.NeuralNet | forests.Forest | forests.Boosted
Path = Callable[[Sample, np.random.Generator], Iterator[Any]]

# For each learner: its paths of ever more complex models, and how many steps without progress end a path.
_PATHS: dict[str, tuple[list[Path], int]] = {
    "cox": ([lambda rows, _: iter([linear.cox(rows)])], 1),
    "elastic-net": ([lambda rows, _: linear.elastic_net_path(rows)], 3),
    "sparse-cox": ([lambda rows, _: linear.sparse_path(rows, flexible=False)], 3),
    "flexible-cox": ([lambda rows, _: linear.sparse_path(rows, flexible=True)], 2),
    "forest": ([lambda rows, rng: iter([forests.forest(rows, rng)])], 1),
    "dart": ([forests.dart_path], 1),
    "deepsurv": ([neural.deepsurv_path], 6),
    "bites": ([neural.bites_path], 6),
    "bsl": ([partial(neural.bites_path, lasso=lasso) for lasso in (0.3, 3, 30)], 6),
}
LEARNERS = ("auto", *_PATHS)
BLENDED = ("sparse-cox", "flexible-cox", "bites", "dart")
_REPLICATES = 30
_T95 = 2.045  # Student's t for the spread of so many


class Member(msgspec.Struct, frozen=True, eq=False):
    """One model of each blended learner, all fitted to the same patients."""

    models: list[Model]
    centres: np.ndarray  # (models, 2): their mean scores
    mixing: np.ndarray  # (2 * models + 1, 2): from their scores and the log odds of treatment to two log hazards
    linear: np.ndarray  # (columns,): added to both
    baselines: np.ndarray  # (2, months): cumulative hazards on the grid

    def scores(self, x: np.ndarray) -> np.ndarray:
        """(rows, models, 2)."""
        return np.stack([model.scores(x) for model in self.models], axis=1) - self.centres

    def curves(self, x: np.ndarray, odds: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        mixed = _mix(self.scores(x) if scores is None else scores, odds, self.mixing)
        return survival_curves(mixed + (x @ self.linear)[:, None], self.baselines)


class Ensemble(msgspec.Struct, frozen=True, eq=False):
    learner: str
    weights: dict[str, tuple[float, float]]  # of each member's models, in order: for prognosis, and for the effect
    months: np.ndarray
    members: list[Member]  # one for each fold that was left out
    replicates: list[Member]  # plain Cox models of bootstrap samples

    def curves(self, x: np.ndarray, odds: np.ndarray) -> np.ndarray:
        """(rows, 2, months): survival if untreated and if treated. `odds` is the log odds of treatment."""
        return np.mean([member.curves(x, odds) for member in self.members], axis=0)

    def predict(self, x: np.ndarray, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curves, and half the width of the 95% interval of each gain.

        A penalised learner is steady because it is biased. So the spread between folds and between learners is
        doubled, as tuning trades bias against variance about evenly, and never counts for less than plain Cox models'.
        """
        scores = [member.scores(x) for member in self.members]
        each = [member.curves(x, odds, own) for member, own in zip(self.members, scores, strict=True)]
        jackknife = (len(each) - 1) * np.var([gain(curves, self.months) for curves in each], axis=0)
        plain = [gain(member.curves(x, odds), self.months) for member in self.replicates]
        curves, log_ratios = np.mean(each, axis=0), np.mean(scores, axis=0) @ [-1.0, 1.0]
        weights = np.array([effect for _, effect in self.weights.values()]) + 1e-9
        spread = (log_ratios - (log_ratios @ weights / weights.sum())[:, None]) ** 2 @ weights * weights.sum()
        months_per_log_ratio = restricted_mean(-curves * np.log(curves + 1e-300), self.months).mean(axis=1)
        variance = np.maximum(np.var(plain, axis=0, ddof=1), 2 * (jackknife + spread * months_per_log_ratio**2))
        return curves, _T95 * np.sqrt(variance)


def learn(
    rows: Sample, folds: Folds, odds: np.ndarray, months: np.ndarray, learner: str = "auto", seed: int = 0
) -> Ensemble:
    """Fit a named learner, or blend several. Whatever is tuned, is tuned by cross-validation over the folds."""
    some = rows.take(rows.thinned(seed))
    resamples = (some.take(bootstrap(some.patient, seed, number)) for number in range(_REPLICATES))
    replicates = [_cox_member(resample, months) for resample in resamples]
    if learner == "cox":
        return Ensemble(learner, {learner: (1.0, 1.0)}, months, [_cox_member(some, months)], replicates)
    weights, members = stack(rows, folds, odds, months, BLENDED if learner == "auto" else [learner], seed)
    return Ensemble(learner, weights, months, members, replicates)


def stack(
    rows: Sample, folds: Folds, odds: np.ndarray, months: np.ndarray, names: Sequence[str], seed: int
) -> tuple[dict[str, tuple[float, float]], list[Member]]:
    """The learners' weights, and for each fold their blend as fitted to the other folds."""
    some = rows.thinned(seed)
    rows, folds, odds = rows.take(some), folds[some], odds[some]
    fitted = [cross_fit(name, rows, folds, seed) for name in names]
    held_out = np.empty((len(rows), len(names), 2))
    centres = np.empty((folds.count, len(names), 2))
    for index, models in enumerate(fitted):
        for k, (model, part) in enumerate(zip(models, folds.held_out, strict=True)):
            scores = model.scores(rows.x)
            centres[k, index] = scores.mean(axis=0)
            held_out[part, index] = scores[part] - centres[k, index]
    weights, mixing = _blend(rows, held_out, odds)
    blended = rows.own(_mix(held_out, odds, mixing))
    last = last_linear_fit(rows.x, rows.loss, blended)
    baselines = rows.baselines(blended + rows.x @ last, months)
    used = weights.any(axis=1) if weights.any() else np.arange(len(names)) == 0
    kept = np.flatnonzero(used).tolist()
    mixing = mixing[np.append(used.repeat(2), True)]
    members = [
        Member([fitted[i][k] for i in kept], own[used], mixing, last, baselines) for k, own in enumerate(centres)
    ]
    return {names[i]: tuple(weights[i].tolist()) for i in kept}, members


def cross_fit(learner: str, rows: Sample, folds: Folds, seed: int) -> list[Model]:
    """For each fold, the learner fitted to the others."""
    paths, patience = _PATHS[learner]
    training = [rows.take(part) for part in folds.held_in]
    held_out = [rows.take(part) for part in folds.held_out]

    def loss(k: int, model: Model) -> float:
        return held_out[k].loss(held_out[k].own(model.scores(held_out[k].x)))[0]

    best = [
        tune([path(part, np.random.default_rng([seed, k])) for k, part in enumerate(training)], loss, patience)
        for path in paths
    ]
    return tune([iter(models) for models in zip(*best, strict=True)], loss, len(best))


def _cox_member(rows: Sample, months: np.ndarray) -> Member:
    model = linear.cox(rows)
    baselines = rows.baselines(rows.own(model.scores(rows.x)), months)
    return Member([model], np.zeros((1, 2)), np.eye(3, 2), np.zeros(rows.x.shape[1]), baselines)


def _mix(scores: np.ndarray, odds: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    return np.column_stack([scores.reshape(len(odds), len(mixing) - 1), odds]) @ mixing


def _blend(rows: Sample, held_out: np.ndarray, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stack held-out scores in a Cox model, with one weight per learner for prognosis and one for the effect.

    The odds of treatment are a further term. They take up the confounding that a penalised learner leaves behind.
    """
    from scipy.optimize import fmin_l_bfgs_b

    count, share = held_out.shape[1], rows.treated.mean()
    prognosis, effect = np.array([1 - share, share]), np.array([-1.0, 1.0])
    x = np.column_stack([held_out @ prognosis, held_out @ effect * (rows.treated - share)[:, None], odds])
    prior = np.append(np.full(2 * count, 1 / count), 0)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = rows.loss(x @ weights)
        return value + 2 * ((weights - prior) ** 2).sum(), gradient @ x + 4 * (weights - prior)

    found = fmin_l_bfgs_b(objective, prior, bounds=[(0, 1.5)] * (2 * count) + [(None, None)])[0]
    weights = found[:-1].reshape(2, count).T
    blocks = [m * np.outer(prognosis, [1, 1]) + d * np.outer(effect, [-share, 1 - share]) for m, d in weights]
    return weights, np.vstack([*blocks, [found[-1], found[-1]]])
