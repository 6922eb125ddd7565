import polars as pl
import pytest

from survpath import read
from survpath.cohort.checking import check
from survpath.cohort.reading import read_visits
from survpath.errors import DataError, SurvpathWarning
from survpath.model.schema import Schema

STUDY = {
    "data": {"patient": "id", "event": "dead", "end": "end"},
    "tables": {
        "labs": {"file": "{data}-labs.csv", "patient": "subject", "time": "day", "name": "test", "value": "result"},
        "given": {"file": "given.csv", "time": "on"},
    },
    "features": {"age": "auto", "afp": "auto", "ascites": "auto"},
    "treatments": {"surgery": "procedure = 'surgery'"},
}
FLAT = {**STUDY, "tables": {}, "data": {**STUDY["data"], "time": "day"}}
SHOWN = ["_patient", "_day", "_slice", "_newest", "age", "afp", "ascites"]


@pytest.fixture
def patients(write):
    write(
        "subject,day,test,result\nA,10,AFP,5\nA,10,Ascites,mild\nA,70,afp,9\nB,0,AFP,1\nB,0,sodium,oops",
        "site-labs.csv",
    )
    write("id,on,procedure\nA,80,Surgery\nA,10,surgery\nB,5,biopsy", "given.csv")
    return write("id,age,dead,end\nA,60,1,200\nB,50,0,100", "site.csv")


@pytest.fixture
def flat(write):
    return write(
        "id,day,age,dead,end,afp,ascites,procedure\nA,10,60,1,200,5,mild,\nA,70,60,1,200,9,,\nB,0,50,0,100,1,,"
    )


def test_patient_lab_and_treatment_tables_give_the_flat_files_visits(patients, flat):
    cohort = read(patients, STUDY)
    shown = [*SHOWN, "_months_left", "_event", "_carried:ascites"]
    assert cohort.visits[shown].equals(read(flat, FLAT).visits[shown])
    assert cohort.treatments.rows() == [(0, 0, "surgery"), (0, 70, "surgery")]
    assert cohort.visits["_treated:surgery"].to_list() == [True, False, False]


def test_tables_may_be_frames(patients):
    files = {"data": patients, "labs": patients.with_name("site-labs.csv"), "given": patients.with_name("given.csv")}
    frames = {name: pl.read_csv(file) for name, file in files.items()}
    assert read(frames, STUDY).visits.equals(read(patients, STUDY).visits)
    with pytest.raises(DataError, match="also reads the table 'labs'"):
        read(frames["data"], STUDY)


def test_a_model_opens_no_other_file_unless_given_the_study(patients, flat):
    cohort = read(patients, STUDY)
    saved = Schema.of(cohort).study
    assert ".csv" not in repr(saved)
    with pytest.raises(DataError, match="--study"):
        read_visits(patients, cohort.study, cohort.columns)
    assert read_visits(patients, saved, cohort.columns, layout=STUDY).visits[SHOWN].equals(cohort.visits[SHOWN])
    assert read_visits(flat, saved, cohort.columns).visits[SHOWN].equals(cohort.visits[SHOWN])
    with pytest.warns(SurvpathWarning, match="no visit"):
        early = read_visits(patients, saved, cohort.columns, layout=STUDY, as_of=5)
    assert (len(early), early.patient.tolist(), early.treatments.height) == (2, [1], 0)


def test_tables_that_do_not_match_name_their_patients(write, study):
    write("id,dead,end\nA,1,9\nC,1,9", "outcomes.csv")
    found = check(write("id,day,x\nA,0,1\nB,0,1"), study({"tables": {"outcomes": {"file": "outcomes.csv"}}}))
    assert found.rows.filter(pl.col("patient").is_not_null()).select("check", "patient").rows() == [
        ("Left out: no outcome", "B"),
        ("Left out: no visit", "C"),
    ]
    assert found.cohort.patients["patient"].to_list() == ["A"]


def test_with_a_stated_zero_the_patient_table_is_a_visit(write, study):
    write("id,day,x\nA,-400,1\nA,50,2", "labs.csv")
    sections = {"tables": {"labs": {"file": "labs.csv", "time": "day"}}, "features": {"x": "auto", "age": "auto"}}
    cohort = read(write("id,age,dead,end\nA,60,1,99\nB,50,0,99"), study(sections, time=None, zero=0))
    assert cohort.visits.select("_slice", "x", "age").rows() == [(0, 1, 60), (1, 1, 60), (2, 2, 60), (1, None, 50)]


def test_visit_tables_add_up_and_other_tables_only_lend_values(write, study):
    write("id,day,x\nA,100,2", "later.csv")
    write("id,day,ecog\nA,30,1\nA,110,2", "ward.csv")
    tables = {name: {"file": f"{name}.csv", "time": "day"} for name in ("later", "ward")}
    cohort = read(write("id,day,dead,end,x\nA,0,1,200,1"), study({"tables": tables}), extra=["ecog"])
    assert cohort.visits.select("_day", "_newest", "x", "ecog").rows() == [(0, True, 1, None), (100, True, 2, 1)]


def test_start_stop_outcomes_in_their_own_table_add_no_visits(write, study):
    write("id,from,to,dead,x\nA,0,30,0,1\nA,30,90,1,1", "intervals.csv")
    sections = {"tables": {"intervals": {"file": "intervals.csv", "time": "from"}}}
    cohort = read(write("id,day,x\nA,0,1\nA,60,2"), study(sections, end=None, stop="to"))
    assert (cohort.day.tolist(), cohort.event.tolist()) == ([0, 60], [True, True])
    assert cohort.months_left * 365.25 / 12 == pytest.approx([90, 30])


def test_a_patient_table_must_not_disagree_with_itself(patients, write):
    write("id,age,dead,end\nA,60,1,200\nA,61,1,200\nB,50,0,100", "site.csv")
    with pytest.raises(DataError, match=r"site.csv, row 2, column 'age'"):
        read(patients, STUDY)


TWINS = "id,t,T,dead,end,x\nA,0,200,1,300,1\nA,50,200,1,300,2\nB,0,100,0,150,3"


def test_an_exact_header_wins_over_one_in_another_letter_case(cohort_of):
    cohort = cohort_of(TWINS, time="t", end="T")
    assert cohort.day.tolist() == [0, 50, 0]
    assert (cohort.months_left * 365.25 / 12).tolist() == pytest.approx([200, 150, 100])


def test_a_name_that_fits_two_headers_alike_is_refused(cohort_of):
    with pytest.raises(DataError, match="columns 2 and 3 are both called 'Day_No'"):
        cohort_of(TWINS.replace("t,T", "day_no,DAY_NO"), time="day_no", end="Day_No")


@pytest.mark.parametrize("features", [{"T": "auto"}, {"t": "auto", "T": "auto"}, {"late": ["t > 10", "T > 150"]}])
def test_a_feature_needs_a_name_of_its_own_beside_its_twin(cohort_of, features):
    with pytest.raises(DataError, match=r"are two columns.*\[rename\]"):
        cohort_of(TWINS, {"features": features}, time="t")


def test_a_renamed_twin_is_read_from_its_own_column(cohort_of):
    cohort = cohort_of(TWINS, {"rename": {"size": "T"}, "features": {"size": "auto"}}, time="t")
    assert cohort.visits.select("_day", "size").rows() == [(0, 200), (50, 200), (0, 100)]
