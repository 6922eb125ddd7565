from datetime import date

import polars as pl
import pytest

from survpath import read
from survpath.errors import DataError


@pytest.fixture
def column(write, study):
    """Read cells as the feature x, from a file with the given separator."""

    def parse(cells, separator="\t", sections=None, **keys):
        rows = [["id", "day", "dead", "end", "x"], *([str(n), "0", "1", "9", cell] for n, cell in enumerate(cells))]
        return read(write("\n".join(map(separator.join, rows))), study(sections, **keys)).visits["x"].to_list()

    return parse


@pytest.fixture
def dates(write, study):
    def parse(cells, **keys):
        text = "id;day;dead;end;x\n" + "\n".join(f"{n};{cell};1;50;1" for n, cell in enumerate(cells))
        return read(write(text), study(end=None, time_left="end", **keys)).visits["_when"].to_list()

    return parse


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3,5", "1.210,5", "1.210", "1 234,5"], [3.5, 1210.5, 1210, 1234.5]),
        (["3.5", "1,210.5", "1,210", "1,00,000"], [3.5, 1210.5, 1210, 100000]),
        (["1.210", "2.5"], [1.21, 2.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        ([" 5 ", "1E3", "−2", "１２", "+.5"], [5, 1000, -2, 12, 0.5]),
        (["Yes", "n", "TRUE", "0"], [1, 0, 1, 0]),
        (["NA", "n/a", ".", "-", "NaN", " ", "1"], [None] * 6 + [1]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize("word", ["y", "No"])
def test_yes_or_no_among_counts_is_refused(column, word):
    with pytest.raises(DataError, match=f"'{word}' means yes or no, but this column also holds 3"):
        column(["0", "1", "3", word])


def test_a_lone_thousands_mark_is_asked_about(column):
    with pytest.raises(DataError, match=r"row 2.*'1.210' could be 1.21 or 1210.*data.decimal"):
        column(["1.210", "5"], ";")
    with pytest.raises(DataError, match=r"data\.decimal"):
        column(["1,210", "5"])
    assert (column(["1.210"], ";", decimal=","), column(["1.210"], ";", decimal=".")) == ([1210], [1.21])


def test_another_column_can_prove_the_decimal_mark(cohort_of):
    cohort = cohort_of("id;day;dead;end;alb;x\n1;0;1;9;3,5;1.210", {"features": {"alb": "auto", "x": "auto"}})
    assert cohort.visits.select("alb", "x").row(0) == (3.5, 1210)


@pytest.mark.parametrize("cell", ["1O", "about 5", "inf", "#DIV/0!", "None", "1,2,3"])
@pytest.mark.parametrize("numbers", [range(150), [0, 1] * 20])
def test_one_typo_does_not_turn_numbers_into_text(column, numbers, cell):
    with pytest.raises(DataError, match=f"row {len(numbers) + 2}, column 'x'.*'{cell}' is not a number"):
        column([*map(str, numbers), cell])


def test_the_study_can_name_missing_markers_units_and_text_columns(column):
    assert column(["1", "999", "haemolysed", "2"], missing=[999, "Haemolysed"]) == [1, None, None, 2]
    assert column(["42 mm", "7MM", "3"], sections={"units": {"x": "mm"}}) == [42, 7, 3]
    assert column(["01", "1", "1", "4a"], text=["x"]) == ["01", "1", "1", "4a"]


def test_a_rule_declares_its_column_a_number(column):
    with pytest.raises(DataError, match="'high' is not a number"):
        column(["high", "low"], sections={"features": {"x": ["x > 3"]}})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Male", " male", "Male", "MALE.", "ｍａｌｅ"], ["Male"] * 5),
        (["F", "F"], ["F", "F"]),
        (["None", "mild", "NA"], ["None", "mild", None]),
        (["+", "-", "++"], ["+", "-", "++"]),
        (["<65", ">=65"], ["<65", ">=65"]),
        (["<=20", "20-50", ">50"], ["<=20", "20-50", ">50"]),
        (["1", "2", "3a", "3b"], ["1", "2", "3a", "3b"]),
        (["é", "e\u0301", "é"], ["é"] * 3),
    ],
)
def test_text_has_one_spelling(column, cells, expected):
    assert column(cells) == expected


def test_free_text_cannot_reach_a_model(column, cohort_of):
    names = [f"Patient {letter}" for letter in "abcdefghijklmnopqrst"]
    with pytest.raises(DataError, match=r"row 2, column 'x'.*20 different texts"):
        column(names)
    text = "id,day,dead,end,x\n" + "\n".join(f"{n},0,1,9,{name}" for n, name in enumerate(names))
    assert cohort_of(text, {"features": {"x": ["x LIKE '%a'"]}}).columns["x"].levels == []


def test_identifiers_are_text(cohort_of):
    cohort = cohort_of("id,day,dead,end,x\n007,0,1,9,1\n7,0,1,9,1\n#1,0,1,9,1\n 7 ,1,1,9,1\n10,0,1,9,1")
    assert cohort.patients["patient"].to_list() == ["7", "#1", "10", "007"]
    with pytest.raises(DataError, match="was rounded as a number"):
        cohort_of("id,day,dead,end,x\n5.21E+11,0,1,9,1")


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2020", "31/01/2020"],
        ["2/1/2020", "1/31/2020 2:30 PM"],
        ["01.02.20", "31.01.20"],
        ["2020/2/1", "2020-01-31T23:30:00+08:00"],
        ["1 Feb 2020", "January 31st, 2020"],
        ["01FEB2020:00:00:00", "31-Jan-20"],
        ["2020年2月1日", "Friday, 31 January 2020"],
        ["43862", "2020-01-31"],
        ["43862.75", "43861"],
        ["20200201", "20200131"],
    ],
)
def test_dates_as_people_write_them(dates, cells):
    assert dates(cells) == [date(2020, 2, 1), date(2020, 1, 31)]


def test_day_and_month_order_is_never_guessed(dates):
    with pytest.raises(DataError, match=r"row 2.*02 January 2020 or 01 February 2020.*data.date_order"):
        dates(["01/02/20", "03/04/21"])
    assert dates(["01/02/20"], date_order="mdy") == [date(2020, 1, 2)]
    with pytest.raises(DataError, match="row 4"):
        dates(["13/01/2020", "14/01/2020", "01/15/2020"])


@pytest.mark.parametrize("cell", ["31/11/2018", "2018-11-31", "soon", "12"])
def test_an_impossible_date_is_refused_by_row(dates, cell):
    with pytest.raises(DataError, match=f"row 4, column 'day'.*'{cell}' is not a date"):
        dates(["43862", "2020-02-01", cell])


def test_rules_can_use_dates(cohort_of):
    text = "id,day,dead,end,born\nA,31/01/2020,1,01/02/2020,31/01/1960\nB,31/01/2009,1,01/02/2020,01/02/1960"
    sections = {"derived": {"x": "floor((day::DATE - born::DATE) / 365.25)"}}
    cohort = cohort_of(text, sections, include="day >= '2010-01-01'")
    assert (cohort.visits["x"].to_list(), cohort.columns["born"].levels) == ([60], [])


def test_typed_columns(study):
    frame = pl.DataFrame({"id": [1.0, 2.0], "day": 0, "dead": [True, False], "end": 9, "x": [0.1, float("nan")]})
    cohort = read(frame.cast({"x": pl.Float32}), study())
    assert (cohort.patients["patient"].to_list(), cohort.visits["x"].to_list()) == (["1", "2"], [0.1, None])
    with pytest.raises(DataError, match="not a finite number"):
        read(frame.with_columns(x=float("inf")), study())
