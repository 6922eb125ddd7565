"""Tree learners, one ensemble per arm: a survival forest, and boosted trees with dropout (DART).

Both see survival as events against the events expected from the arm's Nelson-Aalen curve (LeBlanc and Crowley 1992).
A leaf then holds one relative risk, and no patient's own event time.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from survpath.learners.arms import Sample
from survpath.learners.boosting import Booster
from survpath.learners.trees import Trees, leaves_of_arrays
from survpath.stats.cox import baseline_hazard

_LEAF = 15


class Forest(msgspec.Struct, frozen=True, eq=False, tag="forest"):
    arms: list[Trees]  # the leaves add up to a relative risk

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.log(np.column_stack([trees.predict(x) for trees in self.arms]) + 0.01)


class Boosted(msgspec.Struct, frozen=True, eq=False, tag="boosted"):
    arms: list[Trees]  # the leaves add up to a log hazard

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([trees.predict(x) for trees in self.arms])


def forest(rows: Sample, rng: np.random.Generator, trees: int = 40) -> Forest:
    from sklearn.ensemble import ExtraTreesRegressor

    arms = []
    for x, event, expected in _exposures(rows):
        leaf = max(_LEAF, len(x) // 200)
        model = ExtraTreesRegressor(trees, min_samples_leaf=leaf, random_state=rng.integers(2**31))
        model.fit(x, event / expected, sample_weight=expected)
        arms.append(Trees.of((leaves_of_arrays(tree.tree_) for tree in model.estimators_), scale=1 / trees))
    return Forest(arms)


def dart_path(rows: Sample, rng: np.random.Generator) -> Iterator[Boosted]:
    settings: dict[str, Any] = {
        "boosting": "dart",
        "objective": "poisson",
        "learning_rate": 0.3,
        "drop_rate": 0.05,
        "max_drop": 2,  # each dropped tree is run over all rows again
        "num_leaves": 4,
        "min_data_in_leaf": _LEAF,
        "lambda_l2": 10,
        "extra_trees": True,
        "max_bin": 63,
        "seed": int(rng.integers(2**31)),
    }
    boosters = [Booster(x, event + 1e-9, start=np.log(expected), **settings) for x, event, expected in _exposures(rows)]
    for rounds in (10, 20, 40, 80, 120):
        yield Boosted([booster.grow(rounds).trees() for booster in boosters])


def _exposures(rows: Sample) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    for chosen in rows.arms:
        outcome = rows[chosen]
        yield rows.x[chosen], outcome.event, baseline_hazard(outcome, np.zeros(len(chosen)), outcome.time) + 1e-4
