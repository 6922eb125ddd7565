from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from survpath.analyses.stability import split_stability
from survpath.errors import StudyError
from survpath.maps.cascade import find_splits
from survpath.maps.growing import grow


def test_planted_splits_recur_and_splits_of_another_cohort_do_not(simulated):
    planted = simulated(3000, kind="planted")
    cascade = grow(planted)
    found = split_stability(planted, cascade, refits=10)
    assert found.height == len(find_splits(planted))
    assert found.select("node", "slice", "same_place", "same_feature").row(0) == ("root", 1, 1.0, 1.0)
    assert found["same_place"].mean() > 0.8
    assert (found["same_feature"] >= np.maximum(found["same_place"], found["same_rule"])).all()
    order = np.random.default_rng(0).permutation(planted.visits.height)
    shuffled = replace(
        planted, visits=planted.visits.with_columns(pl.col(*planted.columns, "^_rule:.*$").gather(order))
    )
    assert split_stability(shuffled, cascade, refits=10)["same_place"].mean() < 0.2


def test_the_seed_fixes_the_result(simulated):
    cohort = simulated(400)
    cascade = grow(cohort)
    first, again, other = (split_stability(cohort, cascade, refits=10, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    with pytest.raises(StudyError, match="at least one"):
        split_stability(cohort, cascade, refits=0)
