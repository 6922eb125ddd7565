import polars as pl
import pytest

from survpath.cohort.checking import check
from survpath.cohort.reading import read_cohort as read
from survpath.cohort.simulate import simulate


@pytest.fixture(scope="module")
def simulation():
    return simulate(300, seed=2)


def listed(found, words):
    return found.rows.filter(pl.col("check").str.contains(words)).select("row", "column").rows()


def test_a_clean_cohort_raises_no_doubt(simulation):
    found, cohort = check(simulation.visits, simulation.study), read(simulation.visits, simulation.study)
    assert (found.ok, found.rows.height) == (True, 0)
    assert found.cohort.visits.equals(cohort.visits)
    assert found.slices["patients"][0] == 300
    assert found.outcomes["events"] == simulation.visits.unique("patient")["died"].sum()


def test_every_refusal_is_listed_and_reading_goes_on(write, study):
    text = """
        id,day,dead,end,x
        A,0,1,100,1
        A,0,1,100,1
        A,50,1,100,2
        A,50,1,100,3
        A,103,1,100,4
        B,0,1,100,oops
        B,9,0,100,NA
        C,5,1,2,5
        ,0,1,9,6
        D,0,7,9,7
        D,,0,9,8
        """
    found = check(write(text), study())
    assert not found.ok
    expected = {"Duplicate": 3, "conflict": 4, "after the death": 6, "as numbers": 7, "contradict": 7, "Negative": 9}
    for words, row in (expected | {"without a patient": 10, "Unknown status": 11, "without a time": 12}).items():
        assert [number for number, _ in listed(found, words)] == [row], words
    assert any("'NA' means missing" in line for line in found.sources)
    assert found.counts.columns == ["severity", "check", "rows", "patients"]


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", 0), ("age", 111), ("albumin_g_l", 999), ("ast", -1), ("metastasis", 9), ("afp", 1e12), ("sex", "mael")],
)
def test_a_wild_value_is_listed(simulation, column, value):
    visits = simulation.visits.with_columns(simulation.visits[column].clone().scatter(4, value))
    assert listed(check(visits, simulation.study), "Wild|Rare") == [(5, column)]


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("died") * 2 + 1,
        pl.when(pl.col("died") == 1).then(pl.lit("cancer")).otherwise(pl.lit("none")),
        pl.when((pl.col("died") == 1) & (pl.col("age") > 60)).then(pl.col("age")),
        (pl.col("last_contact") - pl.col("date")).dt.total_days() / 30,
        pl.col("died") * pl.col("patient").is_last_distinct(),
    ],
    ids=["recoded status", "cause of death", "filled after death", "time left", "flag on the last row"],
)
def test_a_feature_that_gives_the_outcome_away_is_named(simulation, leak):
    study = simulation.study
    study["features"]["marker"] = "auto"
    assert listed(check(simulation.visits.with_columns(marker=leak), study), "outcome away") == [(None, "marker")]
