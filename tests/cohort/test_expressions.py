import math

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survpath.cohort.expressions import columns_of, compute, decide, evaluate
from survpath.errors import StudyError

VALUES = [None, -2.5, 0.0, 1.0, 3.0]
GRID = pl.DataFrame([(a, b, t) for a in VALUES for b in VALUES for t in (None, "ab", "c")], list("abt"), orient="row")


def forms(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


numbers = st.recursive(
    st.sampled_from(["a", "b", "1", "2.5", "0"]),
    lambda inner: forms(
        [
            *(f"({{0}} {sign} {{1}})" for sign in "+-*"),
            *(f"{name}({{0}}, {{1}})" for name in ("least", "greatest", "coalesce", "nullif")),
            *(f"{name}({{0}})" for name in ("abs", "floor", "ceil", "round", "sign", "-")),
            "({0} / 4)",
            "(CASE WHEN {0} > 0 THEN {1} END)",
            "(CASE WHEN {0} < 1 THEN {1} WHEN b = 3 THEN 2 ELSE a END)",
        ],
        inner,
        inner,
    ),
    max_leaves=4,
)
comparisons = forms(
    [
        *(f"{{0}} {sign} {{1}}" for sign in ("<", "<=", "=", "<>", ">", ">=", "IS DISTINCT FROM")),
        *("{0} BETWEEN {1} AND 2", "{0} IN ({1}, 1)", "{0} NOT IN ({1}, 1)", "{0} IS NULL"),
        *("t = 'ab'", "t LIKE 'a_'", "t NOT LIKE '%b'", "coalesce(t, 'c') > 'b'", "length(t || 'x') > {0}"),
    ],
    numbers,
    numbers,
)
conditions = st.recursive(
    comparisons,
    lambda inner: forms(
        [
            "({0}) AND ({1})",
            "({0}) OR ({1})",
            "NOT ({0})",
            "({0}) IS TRUE",
            "({0}) IS NULL",
            "({0})::INT + ({1})::INT > 0",
        ],
        inner,
        inner,
    ),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def oracle():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE grid (a DOUBLE, b DOUBLE, t VARCHAR)")
    connection.executemany("INSERT INTO grid VALUES (?, ?, ?)", GRID.rows())
    return lambda sql: [row[0] for row in connection.sql(f"SELECT {sql} FROM grid ORDER BY rowid").fetchall()]


@settings(max_examples=200)
@given(sql=conditions)
def test_conditions_agree_with_duckdb(oracle, sql):
    assert evaluate(GRID, {"answer": sql})["answer"].to_list() == oracle(sql)


@pytest.mark.parametrize(
    "sql",
    [
        *("ln(abs(a) + 1)", "log(abs(a) + 1)", "log(2, abs(a) + 1)", "sqrt(abs(a))", "exp(a)", "pow(abs(a), 2)"),
        *(
            "a % 2",
            "CASE t WHEN 'ab' THEN 1 WHEN 'c' THEN a END",
            "round(a / 7, 2)",
            "a::INTEGER",
            "if(a > 0, a, b)",
            "upper(t)",
            "left(t, 1)",
            "substr(t, 2, 1)",
        ),
        *("concat(t, 'x')", "contains(t, 'b')", "regexp_matches(t, '^a|c')", "year('2020-02-01'::DATE)"),
        "date_diff('day', DATE '2020-01-01', DATE '2020-03-01')",
    ],
)
def test_functions_agree_with_duckdb(oracle, sql):
    assert evaluate(GRID, {"answer": sql})["answer"].to_list() == pytest.approx(oracle(sql))


@settings(max_examples=150)
@given(sql=conditions)
def test_no_value_in_a_range_contradicts_what_the_range_decides(sql):
    for near, far, inside in ((2.0, math.inf, [2, 2.5, 3, 1e6]), (2.5, 0.0, [0, 0.5, 1, 2, 2.5])):
        answers = decide(GRID.with_columns(a=near, **{"_far:a": far}), sql)
        for value in inside:
            exact = decide(GRID.with_columns(a=float(value)), sql)
            assert ((answers == -1) | (exact == -1) | (answers == exact)).all()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("x > 400", [0, 1, -1, -1]),
        ("x >= 5", [0, 1, 1, -1]),
        ("x <= 200", [1, 0, 0, -1]),
        ("x BETWEEN 300 AND 400", [0, 0, -1, -1]),
        ("log10(x) > 2", [0, 1, 1, -1]),
        ("abs(x - 300) < 10", [0, 0, -1, -1]),
        ("1 / x < 0.01", [0, 1, 1, -1]),
        ("x > 400 OR 1 = 1", [1, 1, 1, 1]),
        ("coalesce(x > 400, false)", [0, 1, -1, 0]),
        ("CASE WHEN x > 400 THEN 3 WHEN x > 100 THEN 2 ELSE 1 END >= 2", [0, 1, 1, 0]),
    ],
)
def test_results_beyond_an_assays_range(cohort_of, sql, expected):
    cohort = cohort_of("id,day,dead,end,x\n1,0,1,9,<5\n2,0,1,9,>121000\n3,0,1,9,> 200\n4,0,1,9,\n5,0,1,9,7")
    assert decide(cohort.visits, sql).tolist()[:4] == expected


def test_nan_and_undefined_results_are_missing():
    frame = pl.DataFrame({"x": [math.nan, 0.0, -1.0]})
    assert decide(frame, "x > -5").tolist() == [-1, 1, 1]
    assert decide(frame, "1 / x > -5").tolist() == [-1, -1, 1]
    assert compute(frame, "ln(x)")[0].to_list() == [None, None, None]


def test_text_compares_without_case_or_stray_spaces():
    frame = pl.DataFrame({"Sex": [" FEMALE", "male", None], "alk.phos": [1.0, 2.0, 3.0]})
    for sql in ("sex = 'Female '", "SEX IN ('female')", "sex LIKE 'Fem%'", "upper(sex) = ‘female’"):
        assert decide(frame, sql).tolist() == [1, 0, -1]
    assert columns_of('alk.phos > 1 AND "Sex" IS NULL') == ["alk.phos", "Sex"]


def test_later_expressions_use_earlier_ones():
    assert evaluate(pl.DataFrame({"x": [1, 2]}), {"y": "x * 2", "z": "y > 3"}).rows() == [(2.0, False), (4.0, True)]


@pytest.mark.parametrize(
    "sql",
    [
        *("(SELECT 1) = 1", "x IN (SELECT 1)", "x FROM read_csv('visits.csv')", "1; DROP TABLE t", "1; SELECT 2"),
        *("x UNION SELECT 1", "x WHERE x > 1", "lag(x) OVER () > 1", "avg(x) > 1", "*", "COLUMNS(*)", "?"),
        *("getenv('HOME') = ''", "current_setting('threads') > 0", "random() > 0.5", "now() IS NULL"),
        *("repeat('x', 1000000000) = ''", "len(range(1000000000)) > 0", "[x] = [1]", "x > 1,5", "x y", ""),
        pytest.param("x + " * 3000 + "1", id="too long"),
        pytest.param("(" * 500 + "x" + ")" * 500, id="too many brackets"),
        pytest.param("x+" * 2000 + "1", id="too deep"),
        pytest.param("CASE " * 30 + "x" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 30, id="doubles at each level"),
    ],
)
def test_anything_but_computing_on_one_row_is_refused(sql):
    with pytest.raises(StudyError, match="cannot be used"):
        columns_of(sql)


@pytest.mark.parametrize(
    ("sql", "message"), [("aa > 1", "Did you mean 'a'"), ("t > 1", "finds the text"), ("ln(a, b) > 1", "arguments")]
)
def test_faults_that_show_on_the_data_are_explained(sql, message):
    with pytest.raises(StudyError, match=message):
        decide(GRID, sql)
