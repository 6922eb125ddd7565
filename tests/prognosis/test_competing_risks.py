"""Absolute risks by cause, in every kind of model."""

import numpy as np
import polars as pl
import pytest

import survpath
from benchmarks.questions import SCENARIOS, Truth, errors
from survpath.stats.accuracy import auc, brier
from survpath.stats.outcome import Outcome

TRUTH = SCENARIOS["competing risks"]
FIGURES = ("survival", "incidence", "competing_incidence")


@pytest.fixture(scope="module")
def cohort():
    return TRUTH.cohort(3000, seed=21)


@pytest.fixture(scope="module")
def fused(cohort):
    return survpath.fit(*cohort)


@pytest.mark.parametrize("method", ["cascade", "fused"])
def test_risks_by_cause_match_a_known_truth(method):
    runs = pl.DataFrame(row for seed in (20, 21, 22) for row in errors(TRUTH, 4000, seed, method))
    found = runs.group_by("horizon", "since", "figure").mean()
    assert found.filter(since=0)["individual_error", "node_error"].max_horizontal().max() <= 0.02
    assert found["individual_error"].max() <= 0.025


@pytest.mark.parametrize("alive_on", [None, 7.5])
def test_the_three_chances_add_up_to_one(cohort, fused, alive_on):
    answers = fused.restage(cohort[0], horizons=[2.5, 12, 60], alive_on=alive_on)
    for source in ("", "individual_"):
        for horizon in ("2.5m", "12m", "60m"):
            total = answers.select(f"{source}{figure}_{horizon}" for figure in FIGURES).drop_nulls().sum_horizontal()
            assert len(total) > 0.7 * answers.height  # a node's curve ends with its own follow-up
            assert total.to_numpy() == pytest.approx(1, abs=1e-5)
            ends = [answers[f"{source}incidence{part}_{horizon}"] for part in ("_lower", "", "_upper")]
            assert ((ends[0] <= ends[1]) & (ends[1] <= ends[2])).all()


def test_the_oldest_get_their_own_short_outlook_from_the_map_too(cohort, fused):
    oldest = cohort[0].filter(pl.col("age") > 78)
    answers, truth = fused.restage(oldest, horizons=24), TRUTH.chances(oldest, 24)
    assert fused.map.card.competing
    for figure, right in truth.items():
        assert answers[f"individual_{figure}_24m"].mean() == pytest.approx(right.mean(), abs=0.03)
    everyones = TRUTH.chances(cohort[0], 24)["survival"].mean()
    assert answers["survival_24m"].mean() < (everyones + truth["survival"].mean()) / 2
    [at_median] = fused.restage(oldest[0], horizons=answers["individual_median_months"][0]).select(
        "^individual_survival.*$"
    )
    assert at_median.item() == pytest.approx(0.5, abs=1e-3)


def test_a_saved_model_with_two_cards_answers_as_it_did(cohort, fused, tmp_path):
    fused.save(tmp_path / "model.json")
    assert survpath.restage(tmp_path / "model.json", cohort[0]).equals(fused.restage(cohort[0]))


def test_events_tied_on_a_yearly_clock_are_shared_out_as_they_happened(cohort):
    table = cohort[0].with_columns(end=(pl.col("end") / 12).ceil() * 12)
    answers = survpath.fit(table, cohort[1]).restage(table)
    for status, figure in enumerate(FIGURES[1:], start=1):
        share = ((table["status"] == status) & (table["end"] == 12)).mean()
        assert answers[f"{figure}_12m", f"individual_{figure}_12m"].mean().row(0) == pytest.approx(
            [share] * 2, abs=0.01
        )


@pytest.mark.parametrize("competing", [0, 4])
def test_a_few_competing_events_are_everyones_alike(competing):
    table, study = Truth().cohort(400, seed=1)
    early = table.filter(pl.col("end") < 12)["id"][:competing].to_list()
    table = table.with_columns(status=pl.when(pl.col("id").is_in(early)).then(2).otherwise("status"))
    study["data"] |= {"event_values": [1], "competing_values": [2]}
    found = survpath.fit(table, study).restage(table)
    assert found["individual_competing_incidence_12m"].mean() == pytest.approx(competing / 400, abs=0.002)


def test_survival_as_if_nothing_competed_is_given_only_when_asked_for(cohort):
    table, study = cohort
    answers = survpath.fit(table, study | {"outcome": {"net": True}}).restage(table)
    truth = np.exp(-TRUTH.hazards(table, np.array([12.0]))[0, :, 0])
    assert answers["individual_survival_12m"].mean() == pytest.approx(truth.mean(), abs=0.015)
    assert answers["note"].str.contains("as if competing events could not happen").all()


def test_validation_scores_the_incidence_that_restage_gives(cohort):
    other = TRUTH.cohort(1500, seed=22)[0].with_columns(pl.col("id") + 10_000)
    found = survpath.run_comparison(*cohort, tests={"other": other}, folds=2, horizon=[24, 12])
    answers = found.models["fused"].restage(other, horizons=[24, 12])
    outcome = Outcome(
        other["end"].to_numpy(), (other["status"] == 1).to_numpy(), None, (other["status"] == 2).to_numpy()
    )
    for row in found.horizons.filter(cohort="other", system="individual").to_dicts():
        own = outcome if row["figure"] == "incidence" else outcome.swapped()
        risk = answers[f"individual_{row['figure']}_{row['months']:g}m"].to_numpy()
        assert row["auc"] == pytest.approx(auc(own, risk, row["months"]).value, abs=1e-4)
        assert row["brier"] == pytest.approx(brier(own, 1 - risk, row["months"]).value, abs=1e-5)
    assert found.horizons.filter(cohort="other").height == 4 * 2 * 2
    truth = TRUTH.chances(other, 24)["incidence"].mean()
    for figures in found.scores.filter(cohort="other")["predicted_incidence", "observed_incidence"].rows():
        assert figures == pytest.approx([truth] * 2, abs=0.025)


def test_effects_and_networks_count_either_event(cohort):
    table, study = cohort
    table, study = table.with_columns(drug=pl.col("id") % 2), study | {"treatments": {"drug": "drug = 1"}}
    truth = {figure: values.mean() for figure, values in TRUTH.chances(table, 24).items()}
    predicted = survpath.fit_network(table, [24], study=study).predict(table)
    assert predicted["survival_24m"].mean() == pytest.approx(truth["survival"], abs=0.025)
    advice = survpath.fit_effects(table, "drug", study=study, horizon=24, learner="cox").recommend(table)
    assert advice["survival_untreated"].mean() == pytest.approx(truth["survival"], abs=0.03)
    by_arm = survpath.average_effects(table, "drug", study=study, horizon=24).incidence
    assert by_arm.select(FIGURES).mean().row(0, named=True) == pytest.approx(truth, abs=0.025)


def test_a_drug_that_prevents_deaths_and_hastens_discharge_is_not_advised_against():
    rng = np.random.default_rng(0)
    drug = rng.integers(2, size=1500)
    death, discharge = rng.exponential(np.where(drug, 30, 12)), rng.exponential(np.where(drug, 3, 6))
    status = np.where(death < discharge, "died", "home")
    trial = pl.DataFrame({"drug": drug, "age": rng.normal(60, 9, 1500), "t": np.minimum(death, discharge), "s": status})
    data = {"follow_up": "t", "event": "s", "event_values": ["died"], "competing_values": ["home"]}
    study = {"data": data, "features": {"age": "auto"}, "treatments": {"drug": "drug = 1"}}
    model = survpath.fit_effects(trial, "drug", study=study, horizon="7d", learner="cox")
    assert model.event_shift == pytest.approx(-0.19, abs=0.04)  # 8.4% against 27.5%
    advice = model.recommend(trial.head(50))
    assert (advice["effect_days"] < 0).all()
    assert "do not treat" not in advice["recommendation"]
    assert advice["note"].str.contains("moved the risk of the event by -").all()
