import numpy as np
import polars as pl
import pytest

from survpath import fit
from survpath.analyses.compare import compare, run_comparison
from survpath.cohort.simulate import simulate
from survpath.errors import StudyError
from survpath.model.reading import read, read_with_tests

ONE_ROW = {"data": {"follow_up": "months", "event": "dead", "unit": "months"}, "features": {"marker": "auto"}}


@pytest.fixture(scope="module")
def cohorts():
    ours, theirs = simulate(500, seed=1), simulate(300, seed=2)
    study = ours.study
    del study["features"]["ast"]
    return read_with_tests(ours.visits, study, {"other": theirs.visits, "no AST": theirs.visits.drop("ast")})


@pytest.fixture(scope="module")
def comparison(cohorts):
    return run_comparison(cohorts[0], tests=cohorts[1], folds=3)


def one_row_each(patients, dead=1):
    rng = np.random.default_rng(patients)
    marker = rng.normal(size=patients)
    frame = pl.DataFrame({"marker": marker, "months": rng.exponential(12 * np.exp(-marker)), "dead": [dead] * patients})
    return read(frame, ONE_ROW)


def test_there_is_one_row_per_cohort_system_and_slice(comparison):
    table = comparison.table()
    assert table["cohort"].unique(maintain_order=True).to_list() == ["held-out", "training", "other", "no AST"]
    assert {"cascade", "fused", "individual", "cox", "bclc", "ajcc8", "art"} <= set(table["system"])
    assert table.select("cohort", "system", "slice").n_unique() == table.height == 4 * len(comparison.kinds) * 9
    assert table.filter(pl.col("c_index").is_null() | pl.col("lower").is_null())["note"].null_count() == 0
    first = {row["system"]: row for row in table.filter(cohort="held-out", slice=1).to_dicts()}
    gap = comparison.differences.filter(cohort="held-out", slice=1, system="fused", versus="bclc")
    assert first["bclc"]["fused_minus_this"] == gap["difference"].item()
    assert first["cascade"]["fused_minus_this"] == pytest.approx(
        first["fused"]["c_index"] - first["cascade"]["c_index"]
    )


def test_art_is_compared_only_where_it_exists(comparison):
    rows = comparison.differences.filter(cohort="held-out", system="individual")
    art, cox = (rows.filter(versus=name)["patients"] for name in ("art", "cox"))
    assert art[0] == 0 < art[1] < cox[1]
    assert any(sentence.startswith("Against ART") for sentence in comparison.verdict.sentences)


def test_a_system_whose_inputs_one_cohort_lacks_says_so_there(comparison):
    notes = dict(comparison.overall.filter(system="art").select("cohort", "note").rows())
    assert "lack ast" in notes["no AST"].lower()
    assert "lack" not in (notes["other"] or "")
    assert comparison.notes["art"][-1].startswith("In no AST: ART cannot be computed")


def test_external_splits_match_lifelines_and_training_ones_are_labelled(comparison, cohorts):
    import pandas as pd
    from lifelines import CoxPHFitter

    other, rule = cohorts[1]["other"], comparison.models["cascade"].map.nodes[0].decision.split.rule
    rows = other.visits[other.visits_in(1)].sql(f"SELECT _months_left, _event, {rule.text} AS yes FROM self")
    fit = CoxPHFitter().fit(pd.DataFrame(rows.drop_nulls().to_dict(as_series=False)), "_months_left", "_event")
    found = comparison.split_ratios.filter(cohort="other", node="root")
    assert found["hazard_ratio"].item() == pytest.approx(fit.hazard_ratios_["yes"], rel=1e-3)
    assert comparison.split_ratios.filter(cohort="training")["note"].str.contains("inflated by selection").all()
    assert set(comparison.baseline["group"]) == {"training", "other", "no AST"}


def test_card_lines_are_counted_over_the_folds(comparison):
    lines = comparison.card_lines
    assert lines["line"].to_list() == [line.title for line in comparison.models["fused"].map.card.lines]
    assert (lines["same_line"] <= lines["same_feature"]).all()
    assert lines["same_line"].min() < lines["same_line"].max() == lines["folds"][0] == 3


def test_the_card_s_summary_is_the_comparison_s_overall_figure():
    cohort = one_row_each(120)
    (summary,) = fit(cohort, method="cascade", individual=False, validate=True).held_out
    overall = run_comparison(cohort, models=["cascade"]).overall.filter(cohort="held-out", system="cascade")
    assert (summary.c_index, summary.lower, summary.upper) == overall.select("c_index", "lower", "upper").row(0)
    assert summary.lower > 0.5


@pytest.mark.parametrize(("patients", "dead"), [(1, 1), (4, 1), (7, 1), (9, 1), (40, 0)])
def test_a_cohort_too_small_to_judge_says_so(patients, dead):
    found = run_comparison(one_row_each(patients, dead))
    assert found.verdict.use is None
    assert "not estimable" in found.verdict.sentences[0]
    assert found.table()["note"].null_count() == 0


def test_bad_settings_are_refused(cohorts):
    cohort, tests = cohorts
    for settings, words in [
        ({"models": "fused"}, "a list of one or more"),
        ({"folds": 1}, "2 to 100 folds"),
        ({"horizon": float("nan")}, "above 0"),
        ({"tests": {"training": tests["other"]}}, "another name"),
        ({"tests": {"unlike": one_row_each(20)}}, "same slices, features"),
    ]:
        with pytest.raises(StudyError, match=words):
            compare(cohort, **settings)


def test_staging_on_the_hcc_cohort(shared):
    from survpath.cohort.study.loading import read_toml

    study = read_toml(shared / "data/hcc.toml")
    study["staging"]["systems"] = ["bclc", "ajcc8", "art"]
    found = run_comparison(read(shared / "data/hcc.csv", study), models=["cascade"])
    held_out = dict(found.overall.filter(cohort="held-out").select("system", "c_index").rows())
    assert (held_out["bclc"], held_out["ajcc8"]) == pytest.approx((0.682, 0.694), abs=0.005)
    table = found.table()
    assert table.filter(system="art")["note"].str.contains(r"(?i)lack.*\bast\b").all()
    assert table.filter(system="bclc")["assumptions"].str.contains("(?i)performance.status").all()


def test_start_stop_rows_of_a_small_cohort(shared):
    study = {
        "data": {"patient": "id", "time": "start", "stop": "stop", "event": "event"},
        "features": dict.fromkeys(("age", "year", "surgery", "transplant"), "auto"),
    }
    table = compare(read(shared / "data/heart.csv", study)).filter(cohort="held-out")
    assert table.filter(slice=1)["lower"].null_count() == 0
    assert table.filter(slice=9)["note"].str.starts_with("not estimable").all()


def test_a_map_without_splits_has_no_calibration_slope():
    null = simulate(300, seed=3, kind="null")
    found = run_comparison(null.visits, null.study, models=["cascade"], folds=3).overall.filter(system="cascade")
    assert found["c_index"].to_list() == [0.5, 0.5]
    assert found["calibration_slope"].null_count() == 2 and found["observed_expected"].null_count() == 0
