import polars as pl
import pytest

from benchmarks.treatment import breast_cohorts
from survpath import read
from survpath.maps.growing import grow
from survpath.treatment.average import average_effects
from survpath.treatment.evaluation import evaluate
from survpath.treatment.model import fit_effects
from survpath.treatment.nodes import node_effects
from survpath.treatment.robust import Adjusted
from survpath.treatment.simulation import simulate_treatment, simulate_treatment_visits
from survpath.treatment.trial import emulate


def test_adjustment_recovers_the_average_effect_and_a_subgroups():
    frame, study = simulate_treatment(6000)
    found = average_effects(read(frame, study | {"effects": {"subgroups": ["x3 < 0", "x1 > 3.3"]}}), "therapy")
    assert found.overall("crude")["gain_months"] < -4
    for method in ("iptw", "doubly robust"):
        for name, rows in (("everyone", frame), ("x3 < 0", frame.filter(pl.col("x3") < 0))):
            row = found.estimates.filter(subgroup=name, method=method).row(0, named=True)
            assert row["lower"] < rows["true_gain"].mean() < row["upper"] < row["lower"] + 4.5
    assert found.estimates.filter(subgroup="x1 > 3.3")["note"].null_count() == 0
    assert found.balance["after"].abs().max() < 0.1 < found.balance["before"].abs().max()


def test_treatment_by_a_fixed_rule_has_no_adjusted_effect():
    frame, study = simulate_treatment(800)
    found = average_effects(read(frame.with_columns(therapy=pl.col("x9")), study), "therapy")
    assert found.estimates.filter(pl.col("method") != "crude")["gain_months"].is_null().all()


@pytest.mark.parametrize("log_hazard_ratio", [0, -1.2])
def test_node_effects_see_through_confounding_at_later_visits(log_hazard_ratio):
    cohort = read(*simulate_treatment_visits(3000, log_hazard_ratio))
    effects = node_effects(cohort, grow(cohort), "therapy")
    told = [effect for effect in effects if not effect.reason]
    assert len(told) >= 10
    if log_hazard_ratio:
        assert all(effect.lower > 0 for effect in told[:2])
    else:
        assert sum(effect.lower < 0 < effect.upper for effect in told) >= 0.85 * len(told)
    assert all(effect.summary.startswith("The data cannot tell:") for effect in effects if effect.treated < 10)


def test_a_node_without_treated_patients_gets_a_reason():
    frame, study = simulate_treatment_visits(200)
    cohort = read(frame.with_columns(therapy=0), study)
    [effect] = node_effects(cohort, grow(cohort), "therapy", [1])
    assert effect.summary == "The data cannot tell: too few treated patients (0, where 10 are needed)."


@pytest.mark.filterwarnings("ignore::survpath.errors.SurvpathWarning")
def test_rotterdam_and_gbsg(shared):
    rotterdam, gbsg = breast_cohorts(shared / "data")
    found = average_effects(rotterdam, "hormones", horizon=60)
    assert [found.overall(m)["hazard_ratio"] for m in ("crude", "iptw")] == pytest.approx([0.852, 0.694], abs=0.002)
    test = emulate(gbsg, "hormones", 60)
    advice = fit_effects(rotterdam, "hormones", horizon=60, learner="cox").assess(test.table)
    policies = evaluate(test, Adjusted.of(test), advice).policies
    assert policies["hazard_ratio"][:2].to_list() == pytest.approx([0.763, 0.695], abs=0.01)
    assert policies["followed"].to_list() == [256, 246, 440]
