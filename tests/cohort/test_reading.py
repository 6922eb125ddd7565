from concurrent.futures import ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest

from survpath.cohort.reading import read_cohort as read
from survpath.cohort.reading import read_table, read_visits
from survpath.cohort.reading.findings import RowError
from survpath.errors import DataError, StudyError, SurvpathWarning

pytestmark = pytest.mark.filterwarnings("error::survpath.errors.SurvpathWarning")
HEAD = "id,day,dead,end,x\n"


def days_left(cohort):
    return (cohort.months_left * 365.25 / 12).round(6).tolist()


def flow(cohort):
    return {step.step: (step.patients, step.rows) for step in cohort.flow}


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("A,10,1,110\nA,40,1,110\nB,0,0,50", {}),
        ("A,10,1,100\nA,40,1,70\nB,0,0,50", {"end": None, "time_left": "end"}),
        ("A,2020-01-10,1,100\nA,2020-02-09,,\nB,2021-01-01,0,50", {"end": None, "follow_up": "end"}),
        ("A,10,0,40\nA,40,1,110\nB,0,0,50", {"end": None, "stop": "end"}),
        ("A,2020-01-10,2020-04-19,\nA,2020-02-09,,\nB,2021-01-01,,2021-02-20", {"event": None, "death": "dead"}),
    ],
)
def test_every_outcome_layout_gives_the_same_outcomes(cohort_of, text, keys):
    cohort = cohort_of(HEAD + text.replace("\n", ",1\n") + ",1", **keys)
    assert (days_left(cohort), cohort.event.tolist()) == ([100, 70, 50], [True, True, False])


def test_one_row_a_patient_is_numbered_by_row(cohort_of):
    cohort = cohort_of("dead,end,x\n1,5,1\n,,\n0,7,2", patient=None, time=None, end=None, follow_up="end")
    assert (cohort.patients["patient"].to_list(), days_left(cohort), cohort.slice.tolist()) == (
        ["1", "2"],
        [5, 7],
        [1, 1],
    )


def test_the_outcome_may_be_derived(cohort_of):
    derived = {"derived": {"either": "dead = 1 OR recurred = 1", "first": "least(dtime, rtime)"}}
    text = "id,dead,dtime,recurred,rtime,x\nA,0,90,1,30,1\nB,0,50,0,50,1"
    keys = {"time": None, "end": None, "event": "either", "follow_up": "first"}
    cohort = cohort_of(text, derived, **keys)
    assert (days_left(cohort), cohort.event.tolist()) == ([30, 50], [True, False])
    with pytest.raises(StudyError, match="'rtime', which is part of the outcome"):
        cohort_of(text, {**derived, "features": {"rtime": "auto"}}, **keys)


def test_status_codes_other_than_0_and_1_must_be_explained(cohort_of):
    text = HEAD + "A,0,1,5,1\nB,0,2,5,1\nC,0,0,5,1"
    with pytest.raises(DataError, match=r"row 3, column 'dead'.*found: 0, 1, 2.*data.event_values"):
        cohort_of(text)
    cohort = cohort_of(text, event_values=[2], competing_values=[1])
    assert (cohort.event.tolist(), cohort.competing.tolist()) == ([False, True, False], [True, False, False])
    with pytest.raises(DataError, match="no patient has the event"):
        cohort_of(text, event_values=[3])
    with pytest.raises(DataError, match="row 2"):
        cohort_of(text, event_values=[2], censored_values=[0])


def test_status_words(cohort_of):
    assert cohort_of(HEAD + "A,0,Yes,5,1\nB,0,FALSE,5,1\nC,0,1.0,5,1").event.tolist() == [True, False, True]
    text = HEAD + "A,0, DEAD,5,1\nB,0,alive,5,1\n"
    assert cohort_of(text, event_values=["Dead"]).event.tolist() == [True, False]
    with pytest.raises(DataError, match="'Daed' looks like the code 'dead'"):
        cohort_of(text + "C,0,Daed,5,1", event_values=["Dead"])
    with pytest.warns(SurvpathWarning, match="Several status codes count as censored"):
        cohort_of(text + "C,0,moved,5,1", event_values=["Dead"])


def test_no_time_left_is_kept_but_later_visits_never_enter(cohort_of):
    with pytest.warns(
        SurvpathWarning, match=r"after the death or last contact are not used \(1 row of 1 patient, first row 4\)"
    ):
        cohort = cohort_of(HEAD + "A,0,1,100,1\nA,100,1,100,2\nA,103,1,100,3\nB,0,1,0,4")
    assert (cohort.visits["x"].to_list(), days_left(cohort)) == ([1, 2, 4], [100, 0, 0])
    assert flow(cohort)["Rows after the outcome, not used"] == (1, 1)
    assert cohort.counts.tolist() == [True, False, True]


def test_negative_follow_up(cohort_of):
    text = HEAD + "A,2020-03-01,1,2020-02-01,1\nB,2020-03-01,1,2020-03-11,1"
    with pytest.raises(DataError, match=r"row 2.*patient A.*2020-02-01.*2020-03-01.*negative_time"):
        cohort_of(text)
    with pytest.warns(SurvpathWarning):
        zeroed, dropped = (cohort_of(text, negative_time=choice) for choice in ("zero", "drop"))
    assert (days_left(zeroed), flow(zeroed)["Negative follow-up, set to zero"]) == ([0, 10], (1, 1))
    assert (days_left(dropped), flow(dropped)["Left out: negative follow-up"]) == ([10], (1, 1))


def test_an_outcome_may_be_updated_but_not_contradicted(cohort_of):
    with pytest.warns(SurvpathWarning, match="the latest row's is used"):
        cohort = cohort_of(HEAD + "A,0,0,30,1\nA,30,1,90,1")
    assert (days_left(cohort), cohort.event.tolist()) == ([90, 60], [True, True])
    with pytest.raises(DataError, match=r"row 2.*the status disagrees with row 3"):
        cohort_of(HEAD + "A,0,1,90,1\nA,30,0,90,1")
    with pytest.raises(DataError, match="end of follow-up disagrees"):
        cohort_of(HEAD + "A,0,1,90,1\nA,30,1,95,1")


def test_a_patient_without_an_outcome_is_counted_and_not_named(cohort_of):
    with pytest.warns(SurvpathWarning, match="Left out: no outcome") as caught:
        cohort = cohort_of(HEAD + "Ann,0,,9,1\nBob,0,1,9,1")
    assert (cohort.patients["patient"].to_list(), flow(cohort)["Left out: no outcome"]) == (["Bob"], (1, 1))
    assert "Ann" not in str(caught[0].message)


@pytest.mark.parametrize("living", ["{},0,,50,1", "{},0,0,,1"])
def test_blanks_that_stand_for_the_living_are_not_dropped(cohort_of, living):
    text = HEAD + "\n".join((living if n < 5 else "{},0,1,9,1").format(n) for n in range(50))
    with pytest.raises(DataError, match="blank or incomplete for 5 of 50 patients"):
        cohort_of(text)
    assert len(cohort_of(text, include='dead IS NOT NULL AND "end" IS NOT NULL')) == 45


@pytest.mark.parametrize("rows", ["A,2020-01-01,0,9999-12-31,1", "A,0,1,9,1\nA,1e300,1,9,1"])
def test_times_beyond_a_lifetime_are_refused(cohort_of, rows):
    with pytest.raises(DataError, match="more than a lifetime"):
        cohort_of(HEAD + rows)


def test_the_later_row_of_a_day_wins_but_all_its_treatments_are_kept(cohort_of):
    text = "id,day,dead,end,x,given\nA,90,1,99,10,surgery\nA,90,1,99,500,TACE\nA,90,1,99,,none\nA,95,1,99,,"
    with pytest.warns(SurvpathWarning, match="the later one is used"):
        cohort = cohort_of(text, {"treatments": {"surgery": "given = 'Surgery'", "tace": "given = 'tace'"}})
    assert cohort.visits.select("x", "_treated:tace").rows() == [(500, True), (500, None)]
    assert cohort.treatments.rows() == [(0, 0, "surgery"), (0, 0, "tace")]


def test_include_is_asked_of_the_baseline_visit(cohort_of):
    cohort = cohort_of(HEAD + "A,0,1,99,20\nA,9,1,99,5\nB,0,1,99,5\nB,9,1,99,20\nC,9,1,0,1", include="x >= 18")
    assert (cohort.visits["x"].to_list(), flow(cohort)["Left out: data.include is not met"]) == ([20, 5], (2, 3))


def test_include_chooses_among_the_rows_of_an_untimed_table(cohort_of):
    text, keys = "id,kind,dead,end,x\nA,1,1,30,1\nA,2,0,90,1", {"time": None, "end": None, "follow_up": "end"}
    assert days_left(cohort_of(text, include="kind = 2", **keys)) == [90]
    with pytest.raises(DataError, match="Keep one row a patient"):
        cohort_of(text, **keys)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",5,1,9,1", "no patient's ID"),
        ("Total,5,1,9,1", "totals"),
        ("B,,1,9,1", "is no time"),
        ("B,<5,1,9,1", "neither"),
    ],
)
def test_a_row_that_cannot_be_placed_is_refused(cohort_of, row, message):
    with pytest.raises(RowError, match=f"row 3.*{message}") as caught:
        cohort_of(HEAD + "A,0,1,9,1\n" + row)
    assert caught.value.row == 1


def test_a_missing_column_is_named_with_the_nearest(cohort_of):
    with pytest.raises(DataError, match=r"no column 'albumen' \(features.albumen\). Did you mean 'Albumin'"):
        cohort_of("id,day,dead,end,Albumin\nA,0,1,9,1", {"features": {"albumen": "auto"}})


def test_extra_columns_are_kept_where_present_and_are_never_outcomes(write, study):
    cohort = read(write("id,day,dead,end,x,Y,z\nA,0,1,9,1,2,3"), study(), extra=["y", "w", "dead"])
    assert list(cohort.columns) == ["x", "y"]


class TestNewVisits:
    @pytest.fixture
    def restage(self, cohort_of):
        text = "id,start,stop,dead,x,Sex,op\nA,0,5,0,1,Female,0\nA,5,9,1,2,Female,1\nB,0,9,1,2,male,0"
        sections = {"features": {"x": "auto", "Sex": "auto"}, "treatments": {"op": "op = 1"}}
        model = cohort_of(text, sections, time="start", end=None, stop="stop", include="x > 0")
        return lambda data, **options: read_visits(data, model.study, model.columns, **options)

    def test_outcomes_and_include_are_ignored(self, restage, write):
        visits = restage(write("id,start,stop,dead,x,sex,op\nA,0,-3,what,-1,FEMALE ,0\nA,5,,1,,,1")).visits
        assert visits.select("x", "Sex", "_slice").rows() == [(-1, "Female", 1), (-1, "Female", 2)]
        assert "_months_left" not in visits

    def test_a_lone_patients_blank_or_unseen_values_parse(self, restage):
        visits = restage([{"id": "007", "start": 0, "x": "", "Sex": "F"}]).visits
        assert visits.select("x", "Sex", "_treated:op").rows() == [(None, "F", None)]
        assert visits.schema["x"] == pl.Float64

    def test_a_file_without_the_treatment_is_not_taken_as_untreated(self, restage, write):
        file = write("id,start,x,sex\nA,0,1,male")
        with pytest.raises(DataError, match="no column 'op'"):
            restage(file)
        assert restage(file, required=()).visits["_treated:op"].to_list() == [None]

    @pytest.mark.parametrize("as_of", ["2020-02-01", date(2020, 2, 1), "1 Feb 2020"])
    @pytest.mark.parametrize("times", [("2020-02-01", "2020-02-02"), (43862.5, 43863)])
    def test_a_patient_seen_only_later_is_not_lost(self, restage, as_of, times):
        cohort = restage([{"id": id_, "start": time} for id_, time in zip("AB", times, strict=True)], as_of=as_of)
        assert (cohort.patients["patient"].to_list(), cohort.visits["_when"].to_list()) == (
            ["A", "B"],
            [date(2020, 2, 1)],
        )

    def test_as_of_must_be_on_the_visits_clock(self, restage):
        with pytest.raises(DataError, match="give a number of days"):
            restage([{"id": "A", "start": 0}], as_of="2020-01-01")

    def test_threads_do_not_mix_their_patients(self, restage):
        def value(number):
            return restage([{"id": "A", "start": 0, "x": number}, {"id": "A", "start": 1}]).visits["x"][1]

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(value, range(40))) == list(range(40))


def test_an_external_cohort_is_parsed_as_the_models_was(cohort_of, write, study):
    sections = {"features": {"x": "auto", "y": "auto"}}
    model = cohort_of("id,day,dead,end,x,y\nA,0,1,9,1a,1\nB,0,1,9,2,1", sections)
    external = read(write(HEAD + "C,0,1,9,2"), study(sections), columns=model.columns)
    assert external.visits.select("x", "y").rows() == [("2", None)]


def test_a_table_can_be_read_without_a_study(write):
    table = read_table(write("Title\n\na,b\n x ,NA\n\n1,y"))
    assert table.to_dict(as_series=False) == {"a": ["x", "1"], "b": [None, "y"]}
