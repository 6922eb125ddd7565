import polars as pl
import pytest

from survpath.cohort.reading import read
from survpath.report.effects import effects_report
from survpath.treatment.simulation import Scenario, simulate_treatment, simulate_treatment_visits
from survpath.workflows.effects import analyse_effects


def test_the_report_finds_a_planted_modifier_and_keeps_text_as_text(open_page):
    def cohort(seed):
        frame, study = simulate_treatment(1200, Scenario(lambda x: 0.9 * x[3]), seed)
        study["features"] = dict.fromkeys(["x1", "x2", "x3", "x9"], "auto")
        side = pl.col("x9").replace_strict({0: "<script>alert(1)</script>", 1: "b"})
        return read(frame.with_columns(id="case-" + pl.col("id").cast(pl.String), x9=side), study)

    analysis = analyse_effects(cohort(0), "therapy", learner=["cox", "sparse-cox"], tests={"abroad": cohort(1)})
    assert analysis.drivers["finding"][0] == analysis.importance.sort("gain")["finding"][-1] == "x3"
    report = effects_report(analysis)
    assert sum("beat both simple rules" in finding for finding in report.findings) == 2
    text = open_page(report).inner_text("body")
    for expected in ("Individual effects, in abroad", "The learners side by side", "x9 = <script>"):
        assert expected in text
    assert "case-" not in report.html()


def test_visit_histories_get_effects_by_node():
    report = effects_report(analyse_effects(read(*simulate_treatment_visits(600)), "therapy", learner="cox"))
    assert "nodes" in [figure.name for figure in report.figures]


@pytest.mark.parametrize("features", [["x1", "x9"], []], ids=["no overlap", "no confounders"])
def test_a_thin_cohort_still_gets_a_report(features):
    frame, study = simulate_treatment(70)
    cohort = read(frame.with_columns(therapy=pl.col("x9")), study | {"effects": {"confounders": features}})
    report = effects_report(analyse_effects(cohort, "therapy", learner="cox"))
    assert report.findings[0].startswith("The data cannot tell what" if features else "After adjustment")
    assert "nan" not in report.html().split("<main")[-1].lower().split()
