import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from survpath import read
from survpath.cohort.reading import batches, read_visits
from survpath.cohort.simulate import simulate

pytestmark = pytest.mark.filterwarnings("ignore::survpath.errors.SurvpathWarning")
MONTH = 365.25 / 12
SCHEMA = {"id": pl.String, "day": pl.Float64, "x": pl.Float64, "y": pl.Float64, "op": pl.Int64}
STUDY = {
    "data": {"patient": "id", "time": "day", "event": "dead", "end": "end"},
    "derived": {"total": "x + y"},
    "features": {"x": "auto", "total": "auto", "both": ["x > 1 AND y > 1"]},
    "treatments": {"op": "op = 1"},
}
days = st.sampled_from([-40, -MONTH, -30, 0, 1, MONTH / 2, 16, 91, 3 * MONTH, 92, 200, 6 * MONTH, 900])
cells = st.sampled_from([None, None, 1.0, 2.0])
histories = st.lists(
    st.tuples(st.sampled_from("ABC"), days, cells, cells, st.sampled_from([None, 0, 1])), min_size=1, max_size=14
)


def table(rows, end=2000.0):
    return pl.DataFrame(rows, SCHEMA, orient="row").with_columns(dead=1, end=end, zero=0.0)


def slow_slices(rows, stated_zero):
    """One patient and one day at a time, straight from the manual."""
    visits, treatments = [], []
    for number, patient in enumerate(sorted({row[0] for row in rows})):
        own = [row for row in rows if row[0] == patient]
        times = sorted({row[1] for row in own})
        zero = 0 if stated_zero else times[0]

        def slice_of(time, zero=zero):
            if time - zero <= -MONTH:
                return 0
            if time - zero <= (MONTH / 2 if stated_zero else 0):
                return 1
            return next(k for k in range(2, 99) if time - zero <= (k - 1) * 3 * MONTH)

        for time in times:
            so_far = sorted((row for row in own if row[1] <= time), key=lambda row: row[1])
            x, y = (
                [(row[at], time - row[1]) for row in so_far if row[at] is not None] or [(None, None)] for at in (2, 3)
            )
            (x, age), (y, _) = x[-1], y[-1]
            newest = not any(later > time and slice_of(later) == slice_of(time) for later in times)
            both = False if 1.0 in (x, y) else None if None in (x, y) else True
            total = None if None in (x, y) else x + y
            visits.append((number, time - zero, slice_of(time), newest, x, age, total, both, (2000 - time) / MONTH))
            if any(row[4] == 1 for row in own if row[1] == time):
                treatments.append((number, time - zero, "op"))
    return visits, treatments


@given(rows=histories, stated_zero=st.booleans())
def test_slices_match_a_slow_obvious_slicer(rows, stated_zero):
    cohort = read(table(rows), {**STUDY, "data": {**STUDY["data"], **({"zero": "zero"} if stated_zero else {})}})
    age = pl.col("_carried:x") if "_carried:x" in cohort.visits else pl.when(pl.col("x").is_not_null()).then(0.0)
    found = cohort.visits.select(
        "_patient", "_day", "_slice", "_newest", "x", age, "total", "_rule:x > 1 AND y > 1", "_months_left"
    )
    assert (found.rows(), cohort.treatments.rows()) == slow_slices(rows, stated_zero)


@given(rows=histories, seed=st.integers(0, 99))
def test_row_order_changes_nothing(rows, seed):
    rows = list({row[:2]: row for row in rows}.values())
    before, after = (read(table(order), STUDY) for order in (rows, random.Random(seed).sample(rows, len(rows))))
    assert before.visits.equals(after.visits)
    assert before.patients.equals(after.patients)


@given(rows=histories, as_of=days)
def test_as_of_equals_deleting_later_rows_and_other_patients(rows, as_of):
    model = read(table(rows), STUDY)
    everyone = read_visits(table(rows), model.study, model.columns, as_of=as_of)
    assert everyone.patients.equals(model.patients)
    for number, patient in enumerate(everyone.patients["patient"]):
        own = table([row for row in rows if row[0] == patient and row[1] <= as_of]).drop("dead", "end")
        alone = read_visits(own.to_dicts(), model.study, model.columns).visits if own.height else None
        together = everyone.take(np.array([number])).visits
        assert together.is_empty() if alone is None else together.select(alone.columns).equals(alone)


@pytest.mark.parametrize(("unit", "length"), [("weeks", 7), ("months", MONTH), ("years", 365.25)])
def test_the_time_unit_changes_nothing(unit, length):
    rows = table([("A", day, 1.0, 2.0, 1) for day in (7, 7 + 3 * MONTH, 99, 400)] + [("B", 30, 1.0, 2.0, 0)], end=400.0)
    converted = rows.with_columns((pl.col("day", "end") / length).round(9))
    assert_frame_equal(
        read(converted, {**STUDY, "data": {**STUDY["data"], "unit": unit}}).visits.drop("_when"),
        read(rows, STUDY).visits.drop("_when"),
        check_exact=True,
    )


def test_times_that_differ_by_rounding_are_ties(study):
    rows = pl.DataFrame({"id": [1, 2, 3], "day": [0.0, 0.0, 0.1], "end": [0.3, 0.1 + 0.2, 0.4], "dead": 1, "x": 1})
    assert len(set(read(rows, study(unit="months")).months_left)) == 1


def test_carried_values_can_expire(cohort_of):
    text = "id,day,dead,end,x,sex\nA,0,1,999,20,m\nA,90,1,999,,\nA,180,1,999,,\nA,270,1,999,500,"
    features = {"features": {"x": "auto", "sex": "auto"}}
    assert cohort_of(text).visits["x"].to_list() == [20, 20, 20, 500]
    visits = cohort_of(text, features, carry_months={"x": 3}).visits
    assert visits.select("x", "_carried:x", "sex").rows() == [
        (20, 0, "m"),
        (20, 90, "m"),
        (None, None, "m"),
        (500, 0, "m"),
    ]
    assert cohort_of(text, features, carry_months=6).visits["sex"].to_list() == ["m", "m", "m", None]


def test_a_range_is_carried_and_replaced_with_its_value(cohort_of):
    cohort = cohort_of("id,day,dead,end,x\nA,0,1,99,>200\nA,1,1,99,\nA,2,1,99,300", {"features": {"x": ["x > 400"]}})
    assert cohort.visits["_rule:x > 400"].to_list() == [None, None, False]


def test_batches_give_the_cohort_that_one_pass_gives(monkeypatch, tmp_path):
    simulation = simulate(80, seed=3)
    late = pl.col("patient") > simulation.visits["patient"].sort()[300]
    visits = simulation.visits.with_columns(
        afp=pl.when(late & (pl.col("afp") < 5)).then(pl.lit("<5")).otherwise(pl.col("afp").cast(pl.String)),
        sex=pl.when(late).then("sex"),
        age=pl.when(~late | pl.col("patient").is_first_distinct()).then("age"),
    ).sample(fraction=1, shuffle=True, seed=0)
    visits.write_parquet(tmp_path / "visits.parquet")
    whole = read(tmp_path / "visits.parquet", simulation.study)
    monkeypatch.setattr(batches, "BATCH_CELLS", 2000)
    batched = read(tmp_path / "visits.parquet", simulation.study)
    assert {"_far:afp", "_carried:age"} <= set(whole.visits.columns)
    assert_frame_equal(batched.visits, whole.visits, check_column_order=False)
    assert (batched.columns, batched.flow) == (whole.columns, whole.flow)
    assert batched.treatments.equals(whole.treatments)
    assert batched.patients.equals(whole.patients)
