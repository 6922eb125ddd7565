import numpy as np
import polars as pl
import pytest

from survpath import read
from survpath.cohort.simulate import simulate
from survpath.maps.cascade import find_splits
from survpath.maps.growing import grow
from survpath.maps.offered import cut_points, offered_rules
from survpath.maps.routing import route
from tests.maps import reference
from tests.maps.cohorts import followed, one_visit_each, study

LISTED = {"size": ["size > 45", "size > 60"], "marker": ["marker = 1"], "grade": ["grade = 'B'"]}


@pytest.mark.filterwarnings("ignore:With slices.origin")
@pytest.mark.parametrize(
    ("seed", "missing", "slices", "adjust"),
    [
        (0, 0, {"months": 6}, "bh"),
        (1, 0.25, {"origin": "visit", "months": 4}, "none"),
        (2, 0.2, {"gaps": "stop"}, "by"),
    ],
)
def test_equals_the_plain_lifelines_version(seed, missing, slices, adjust):
    settings = study(features=LISTED, slices={"count": 3} | slices, map={"adjust": adjust})
    cohort = read(followed(500, seed, missing=missing), settings)
    splits, survival = reference.cascade(cohort)
    nodes = grow(cohort).nodes
    found = [
        (node.slice + 1, node.path, made.split.rule.text, made.patients, made.deaths, made.split.patients_yes)
        for node in nodes
        if (made := node.decision) and made.split
    ]
    assert len(splits) > 1
    assert sorted(found) == sorted(splits)
    own = {node.path: node.prognosis.survival_12m for node in nodes[1:] if node.borrowed_from is None}
    assert own == pytest.approx(survival)


def test_a_planted_map_and_its_key_nodes_are_recovered():
    planted = simulate(4000, seed=1, kind="planted")
    cohort = read(planted.visits, planted.study)
    expected = {path: (node.feature, node.above) for path, node in planted.truth.items() if node.feature}
    assert {path: (rule.feature, rule.above) for path, rule in find_splits(cohort).items()} == expected
    grown = grow(cohort)
    assert [grown.nodes[node].path for node in route(grown, cohort).by_visit] == planted.paths.to_list()
    flags = {node.path: flag for node, flag in zip(grown.nodes, grown.flags, strict=True)}
    assert all(flags[path] == node.kind for path, node in planted.truth.items() if node.kind)
    assert [path for path, flag in flags.items() if flag in ("chance", "incurable")] == ["y", "yyy"]


def test_searching_cut_points_in_noise_rarely_splits():
    def splits(seed):
        rng = np.random.default_rng(seed)
        noise = {name: rng.normal(size=200) for name in "abc"}
        return bool(find_splits(one_visit_each(rng.exponential(20, 200), rng.random(200) < 0.8, **noise)))

    assert np.mean([splits(seed) for seed in range(100)]) <= 0.05


def test_a_perfect_separator_wins_and_its_ratio_is_unbounded():
    early = np.arange(40) < 20
    blurred = early ^ (np.arange(40) % 10 == 0)
    cohort = one_visit_each(np.arange(1, 41), np.ones(40), blurred=blurred * 1, early=early * 1)
    split = grow(cohort).nodes[0].decision.split
    assert split.rule.feature == "early"
    assert split.hazard_ratio.ratio is None and split.hazard_ratio.lower > 1


def test_of_duplicate_rules_the_first_is_kept_and_the_other_is_explained():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 200)
    cohort = one_visit_each(rng.exponential(np.exp(3 - x)), np.ones(200), same=np.ones(200), x=x, mirror=1 - x)
    outcomes = {candidate.rule: candidate.outcome for candidate in grow(cohort).nodes[0].decision.candidates}
    assert outcomes["x > 0"] == "chosen"
    assert outcomes["mirror > 0"].startswith("set aside")


def test_too_few_deaths_are_given_as_the_reason():
    cohort = read(followed(13, 0), study(slices={"count": 9}))
    assert "where 14 are needed" in str(grow(cohort).nodes[0].decision.reason)


def test_the_tie_method_reaches_the_hazard_ratio():
    visits = followed(400, 3).with_columns(end=(pl.col("end") / 365).ceil() * 365)
    efron, breslow = (
        grow(read(visits, study(map={"ties": ties}))).nodes[0].decision.split.hazard_ratio.ratio
        for ties in ("efron", "breslow")
    )
    assert efron > breslow > 1


def test_cut_points_are_boundaries_or_round_numbers():
    assert cut_points(np.array([0, 0.5, 1, 1])) == [0, 0.5]
    cuts = cut_points(np.random.default_rng(0).lognormal(5, 2.5, 5000))
    assert len(cuts) == 9
    assert all(float(f"{cut:.2g}") == cut for cut in cuts)
    mostly_zero = np.append(np.zeros(950), np.arange(1.0, 51))
    assert len(cut_points(mostly_zero)) > 3


def test_every_grouping_of_a_few_levels_is_offered():
    cohort = one_visit_each(np.arange(1, 16), np.ones(15), grade=list("ABC") * 5)
    assert [rule.levels for rule in offered_rules(cohort)] == [["B"], ["C"], ["B", "C"]]


def test_splitting_nodes_in_threads_gives_the_same_map(monkeypatch):
    cohort = read(followed(800, 4, missing=0.1), study())
    alone = find_splits(cohort)
    monkeypatch.setattr("survpath.maps.cascade._ROWS_WORTH_THREADS", 0)
    assert find_splits(cohort) == alone
