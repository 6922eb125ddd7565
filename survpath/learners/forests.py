"""Tree learners, one ensemble per arm: a survival forest, and boosted trees with dropout (DART).

Both see survival as events against the events expected from the arm's Nelson-Aalen curve (LeBlanc and Crowley 1992).
A leaf then holds one relative risk, and no patient's own event time.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from survpath.learners.arms import Sample
from survpath.learners.trees import Trees
from survpath.stats.cox import breslow

_LEAF = 15


class TreePair(msgspec.Struct, frozen=True, eq=False, tag="trees"):
    arms: list[Trees]
    logarithmic: bool  # the leaves add up to a log hazard; otherwise to a relative risk

    def scores(self, x: np.ndarray) -> np.ndarray:
        totals = np.column_stack([trees.predict(x) for trees in self.arms])
        return totals if self.logarithmic else np.log(totals + 0.01)


def forest(rows: Sample, rng: np.random.Generator, trees: int = 40) -> TreePair:
    from sklearn.ensemble import ExtraTreesRegressor

    arms = []
    for x, event, expected in _exposures(rows):
        leaf = max(_LEAF, len(x) // 200)
        model = ExtraTreesRegressor(trees, min_samples_leaf=leaf, random_state=rng.integers(2**31))
        model.fit(x, event / expected, sample_weight=expected)
        values = [(tree.tree_.value[:, 0, 0] / trees).round(6) for tree in model.estimators_]
        arms.append(Trees.from_sklearn(model.estimators_, values))
    return TreePair(arms, logarithmic=False)


def dart_path(rows: Sample, rng: np.random.Generator) -> Iterator[TreePair]:
    import lightgbm

    settings = {
        "boosting": "dart",
        "objective": "poisson",
        "learning_rate": 0.3,
        "drop_rate": 0.05,
        "num_leaves": 4,
        "min_data_in_leaf": _LEAF,
        "lambda_l2": 10,
        "extra_trees": True,
        "max_bin": 63,
        "seed": int(rng.integers(2**31)),
        "num_threads": 1,
        "verbose": -1,
    }
    boosters = [
        lightgbm.Booster(settings, lightgbm.Dataset(x, event + 1e-9, init_score=np.log(expected), params=settings))
        for x, event, expected in _exposures(rows)
    ]
    for rounds in (10, 15, 25, 40, 60, 100, 150):
        for booster in boosters:
            for _ in range(rounds):
                booster.update()
        yield TreePair([Trees.from_lightgbm(booster) for booster in boosters], logarithmic=True)


def _exposures(rows: Sample) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    for chosen in rows.arms:
        time, event = rows.time[chosen], rows.event[chosen]
        yield rows.x[chosen], event, breslow(time, event, np.zeros(len(time)), time) + 1e-4
