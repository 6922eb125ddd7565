import numpy as np
import polars as pl
import pytest

from survpath import fit, read
from survpath.analyses.suppression.results import suppressed
from survpath.analyses.suppression.rule import CountRule
from survpath.cohort.simulate import simulate
from survpath.maps.growing import grow


def chance_node(visits, study):
    grown = grow(read(visits, study))
    [key] = [key for key in grown.key_nodes if key.kind == "chance"]
    return grown.nodes[key.node], key


def test_the_transfer_table_equals_a_direct_count():
    planted = simulate(3000, seed=2, kind="planted")
    # Some survivors miss the second slice, so that "not seen" and "died" both occur.
    visits = planted.visits.with_columns(path=planted.paths).filter(
        ~(pl.col("patient").str.ends_with("0") & (pl.col("path").str.len_chars() == 2))
    )
    node, key = chance_node(visits.drop("path"), planted.study)
    first, second = (visits.filter(pl.col("path").str.contains(pattern)) for pattern in ("^y$", "^y.$"))
    dead_by_then = (pl.col("died") == 1) & ((pl.col("last_contact") - pl.col("date")).dt.total_days() <= 91)
    fate = pl.coalesce("path_right", pl.when(dead_by_then).then(pl.lit("died")).otherwise(pl.lit("not seen")))
    counts = first.join(second, on="patient", how="left").group_by("resection", fate.alias("fate")).len()
    counted = {(treated, fate): count for treated, fate, count in counts.rows()}
    assert node.path == "y"
    for treated, found in ((1, key.treated), (0, key.untreated)):
        expected = [counted[treated, fate] for fate in ("yn", "yy", "died", "not seen")]
        assert [found.up, found.down, found.died, found.not_seen] == expected


def test_where_no_node_qualifies_the_nearest_says_what_it_lacked():
    planted = simulate(3000, seed=2, kind="planted")
    node, key = chance_node(
        planted.visits, planted.study | {"key_nodes": {"treatment": "resection", "chance_share": 0.99}}
    )
    assert node.path == "y"
    assert list(map(str, key.lacks)) == ["over 99% of treated patients reaching the better side"]
    assert "association" in " ".join(map(str, key.evidence))


def test_where_nobody_was_treated_no_share_of_nobody_is_given():
    planted = simulate(3000, seed=2, kind="planted")
    grown = grow(read(planted.visits.with_columns(resection=0), planted.study))
    for rule, said in ((CountRule(), "No patient here was given"), (CountRule(5), "Too few patients here were given")):
        [key] = [key for key in suppressed(grown, rule).key_nodes if key.kind == "chance"]
        assert key.in_words(grown.vocabulary).startswith(said)


def test_a_node_whose_survivors_were_never_seen_again_is_not_incurable():
    def flags(survivors):
        months = np.concatenate([np.linspace(0.5, 4, 60), np.full(survivors, 40.0), np.linspace(20, 50, 200)])
        table = pl.DataFrame({"t": months, "e": months != 40, "x": np.arange(len(months)) < 60 + survivors})
        study = {"data": {"follow_up": "t", "event": "e", "unit": "months"}, "features": {"x": "auto"}}
        return fit(table, study, method="cascade", individual=False).map.flags

    assert "incurable" in flags(survivors=3)
    assert "incurable" not in flags(survivors=30)


@pytest.mark.parametrize(("long_lived", "flagged"), [(100, 1), (900, 0)])
def test_a_flag_that_most_patients_would_have_is_not_shown(long_lived, flagged):
    table = pl.DataFrame({"x": np.arange(1000) < long_lived, "e": 1})
    table = table.with_columns(t=pl.when("x").then(100).otherwise(20) + pl.int_range(1000) % 30)
    study = {"data": {"follow_up": "t", "event": "e", "unit": "months"}, "features": {"x": "auto"}}
    model = fit(table, study | {"slices": {"count": 1}}, method="cascade", individual=False)
    assert model.map.flags.count("long-term") == flagged
