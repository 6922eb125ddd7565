"""Rival methods for `benchmarks.accuracy`. All three see the same history: values, changes, baseline, treatments."""

import numpy as np

from survpath.stats.cox import CoxLikelihood
from survpath.validation.landmark import CoxPredictor, encoder_of
from survpath.validation.predictors import Learned, scored_visits
from survpath.validation.scored import Prediction

LABELS = {
    "supermodel": "Ridge Cox supermodel",
    "forest": "Survival forest (stand-in)",
    "boosting": "Boosted piecewise-exponential hazards",
}
INTERVALS = 10
PAST = 0.4  # a ridge then shrinks the past harder than the present; trees are unmoved
RIDGES = (2.0, 6.0, 20.0, 60.0, 200.0)  # for each visit that a patient has


def history(encoder, cohort):
    """For every visit: its values, their change since the last visit, the first visit's, and time and treatments."""
    now = encoder(cohort.visits)
    first = cohort.first_visit[cohort.patient]
    previous = np.maximum(np.arange(len(now)) - 1, first)
    clock = [np.log1p(np.maximum(days, 0) / 30) for days in (cohort.day, cohort.day - cohort.day[previous])]
    given = [cohort.treatments_before(name, cohort.patient, cohort.day) > 0 for name in cohort.study.treatments]
    return np.column_stack([now, (now - now[previous]) * PAST, now[first] * PAST, *clock, cohort.slice == 1, *given])


def rival(fit):
    """A learner from `fit(x, outcome)`, which returns a function from (x, months) to a prediction."""

    def learn(cohort):
        rows = scored_visits(cohort)
        encoder = encoder_of(cohort, rows)
        x = history(encoder, cohort)[rows]
        predict = fit(x, cohort.outcome(rows))
        return Learned({fit.__name__: lambda other, rows, months: predict(history(encoder, other)[rows], months)})

    return learn


def supermodel(x, outcome):
    """One Cox model on the pooled slices, with its ridge chosen by cross-validated partial likelihood."""

    def likelihood(ridge, held):
        model = CoxPredictor.learn(outcome[~held], x[~held], ridge)
        return CoxLikelihood(outcome[held]).of_log_hazards(x[held] @ model.coefficients)[0]

    ridge = max(RIDGES, key=lambda ridge: sum(likelihood(ridge, outcome.patient % 3 == fold) for fold in range(3)))
    return CoxPredictor.learn(outcome, x, ridge).predict


def intervals(outcome):
    """Edges that share out the deaths, and each row's exposure and deaths between them."""
    time, event = outcome.time, outcome.event
    edges = np.unique([0, *np.quantile(time[event], np.arange(1, INTERVALS + 1) / INTERVALS)])
    exposure = np.clip(time[:, None] - edges[:-1], 0, np.diff(edges))
    return edges, exposure, event[:, None] & (exposure > 0) & (time[:, None] <= edges[1:])


def from_hazards(edges, hazards, months):
    """Risk is minus the restricted mean to the last interval's start; the last hazard runs on."""

    def survival(at):
        widths = np.append(np.diff(edges)[:-1], np.inf)
        return np.exp(-hazards @ np.clip(at[:, None] - edges[:-1], 0, widths).T)

    return Prediction(-survival(np.linspace(0, max(edges[-2], edges[1]), 25)).mean(axis=1), survival(months))


def forest(x, outcome):
    """Trees split on log-rank scores (martingale residuals); a patient's hazard comes from their leaves' patients."""
    from sklearn.ensemble import RandomForestRegressor

    edges, exposure, deaths = intervals(outcome)
    residuals = deaths.sum(axis=1) - exposure @ (deaths.sum(axis=0) / exposure.sum(axis=0))
    trees = RandomForestRegressor(
        200, min_samples_leaf=15, max_features="sqrt", max_samples=min(len(x), 20_000), random_state=0
    )
    leaves, outcomes = trees.fit(x, residuals).apply(x).T, np.hstack([deaths, exposure])
    means = [
        np.column_stack([np.bincount(leaf, column) for column in outcomes.T]) / np.bincount(leaf).clip(1)[:, None]
        for leaf in leaves
    ]

    def predict(new, months):
        died, exposed = np.hsplit(sum(mean[leaf] for mean, leaf in zip(means, trees.apply(new).T, strict=True)), 2)
        return from_hazards(edges, died / np.maximum(exposed, 1e-9), months)

    return predict


def boosting(x, outcome):
    """Poisson boosting on one row per visit and interval, with the number of trees chosen on a fifth of patients."""
    import lightgbm

    edges, exposure, deaths = intervals(outcome)
    base = np.log(deaths.sum(axis=0).clip(0.5) / exposure.sum(axis=0))
    row, interval = np.nonzero(exposure)
    data = lightgbm.Dataset(
        np.column_stack([x[row], interval]).astype(np.float32),
        deaths[row, interval],
        init_score=np.log(exposure[row, interval]) + base[interval],
        free_raw_data=False,
    )
    settings = {"objective": "poisson", "learning_rate": 0.05, "num_leaves": 8, "min_data_in_leaf": 50}
    settings |= {"feature_fraction": 0.5, "lambda_l2": 10, "num_threads": 1, "deterministic": True, "verbose": -1}
    inner, check = (
        data.subset(np.flatnonzero((outcome.patient[row] % 5 == 0) == side).tolist()) for side in (False, True)
    )
    trial = lightgbm.train(settings, inner, 1000, [check], callbacks=[lightgbm.early_stopping(50, verbose=False)])
    booster = lightgbm.train(settings, data, trial.best_iteration)

    def predict(new, months):
        columns = [np.column_stack([new, np.full(len(new), j)]).astype(np.float32) for j in range(len(base))]
        scores = np.column_stack([booster.predict(column, raw_score=True, num_threads=1) for column in columns])
        return from_hazards(edges, np.exp(scores + base), months)

    return predict


LEARNERS = [rival(fit) for fit in (supermodel, forest, boosting)]
