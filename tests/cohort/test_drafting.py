import tomllib

import polars as pl
import pytest

from survpath import read
from survpath.cohort.drafting import draft_study
from survpath.cohort.simulate import simulate
from survpath.cohort.study.loading import load_study
from survpath.errors import StudyError


@pytest.fixture(scope="module")
def visits():
    return simulate(200, seed=4).visits


def test_a_draft_reads_its_table_and_proposes_no_outcome(visits):
    left = (pl.col("last_contact") - pl.col("date")).dt.total_days()
    table = visits.rename({"afp": 'AFP "total" (ng/mL)'}).with_columns(
        v1=left,
        v2=left.max().over("patient"),
        v3=1 - pl.col("died"),
        pfs_months=pl.col("ast"),
        who="Dr " + pl.col("patient"),
    )
    draft = tomllib.loads(draft_study(table))
    assert draft["data"] == {"patient": "patient", "time": "date", "event": "died", "end": "last_contact"}
    assert draft["treatments"].keys() == {"tace", "resection", "ablation", "systemic"}
    assert draft["features"].keys() - set(visits.columns) == {"afp_total"}
    assert read(table, draft).visits.height == visits.height


def test_death_and_last_contact_dates_are_recognised(visits):
    table = visits.with_columns(date_of_death=pl.when(pl.col("died") == 1).then("last_contact")).drop("died")
    data = tomllib.loads(draft_study(table))["data"]
    assert (data["death"], data["end"]) == ("date_of_death", "last_contact")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("status,os_days\n1,{}\n2,{}", "event_values"),
        ("censored,os_days\n1,{}\n0,{}", "event_values"),
        ("dead,os\n1,{}\n0,{}", "unit"),
    ],
)
def test_what_cannot_be_guessed_must_be_filled_in(write, text, message):
    header, _, rows = text.partition("\n")
    draft = draft_study(write("\n".join([header, *(rows.format(n, n + 10) for n in range(5))])))
    assert "FILL IN" in draft
    with pytest.raises(StudyError, match=message):
        load_study(tomllib.loads(draft))


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("hcc", {"Status_of_death", "OStime_day"}),
        ("pbcseq", {"futime", "status"}),
        ("heart", {"stop", "event"}),
        ("rotterdam", {"rtime", "recur", "dtime", "death"}),
        ("checkmate_braun", {"OS", "OS_CNSR", "PFS", "PFS_CNSR", "ORR", "Benefit", "irPFS"}),
    ],
)
def test_no_outcome_of_a_public_cohort_is_proposed(shared, name, outcomes):
    draft = tomllib.loads(draft_study(shared / f"data/{name}.csv"))
    proposed = {draft["rename"].get(feature, feature) for feature in draft["features"]}
    assert proposed
    assert not proposed & outcomes
    assert draft["data"]["event"] in outcomes


def test_the_status_of_a_second_outcome_is_no_feature(visits):
    table = visits.with_columns(pstat=pl.col("lesions") % 2, er_status=pl.col("lesions") % 2)
    features = tomllib.loads(draft_study(table))["features"]
    assert "pstat" not in features and "er_status" in features
