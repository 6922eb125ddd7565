import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines import LogLogisticAFTFitter

import survpath
from survpath.learners.odds import OddsLikelihood
from survpath.prognosis.outlook import Outlook
from survpath.prognosis.training import fit_individual, training_rows, training_sample
from survpath.stats.concordance import concordance
from survpath.stats.outcome import Outcome
from tests.maps.cohorts import followed, one_visit_each, study


def test_proportional_odds_with_one_piece_is_lifelines_log_logistic_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 2))
    time, event = np.exp(rng.logistic(size=30) / 2 - x[:, 0]), rng.random(30) < 0.7
    likelihood = OddsLikelihood(Outcome(time, event), np.full(30, 1e6))  # heavy weights drown the prior on the slope
    beta, _ = likelihood.maximise(likelihood.design(x), np.zeros(2))
    oracle = LogLogisticAFTFitter().fit(pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "t": time, "e": event}), "t", "e")
    shape = np.exp(oracle.params_["beta_"].iloc[0])
    assert beta[[0, 2, 3]] == pytest.approx([shape, *(-shape * oracle.params_["alpha_"][["a", "b"]])], abs=5e-3)


@pytest.mark.parametrize(("shape", "error"), [(lambda a, b: a - b / 2, 0.02), (lambda a, b: 1.5 * (a * b > 0), 0.08)])
def test_recovers_known_survival_and_takes_up_trees_for_an_interaction(shape, error):
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 3000))
    rate = np.exp(shape(a, b)) / 30
    death, censoring = rng.exponential(1 / rate), rng.uniform(6, 90, 3000)
    cohort = one_visit_each(np.minimum(death, censoring), death < censoring, a=a, b=b)
    outlook = Outlook.of(survpath.fit(cohort).individual, cohort, np.arange(3000))
    order = cohort.patients["patient"].cast(int).to_numpy()
    truth = np.exp(-12 * rate[order])
    found = outlook.curves(np.array([12]))[:, 0]
    assert np.abs(found.survival - truth).mean() < error
    assert ((found.lower < truth) & (truth < found.upper)).mean() > 0.7
    at_medians = np.diagonal(outlook.curves(np.nan_to_num(outlook.median()[:50])).survival)
    assert at_medians.min() == pytest.approx(0.5, abs=0.01)


def test_with_no_signal_it_claims_none():
    train, test = (survpath.simulate(size, seed=size, kind="null") for size in (500, 3000))
    cohort = survpath.read(test.visits, test.study)
    rows = cohort.visits_in(2)
    outlook = Outlook.of(survpath.fit(train.visits, train.study).individual, cohort, rows)
    assert concordance(cohort.outcome(rows), outlook.risk).value == pytest.approx(0.5, abs=0.03)
    assert outlook.curves(np.array([12])).survival.std() < 0.05


def test_history_and_earlier_treatment_count_but_todays_treatment_does_not():
    visits = followed(900, 0).with_columns(drug=(pl.col("end") > 700) & (pl.col("day") == 0))
    model = survpath.fit(survpath.read(visits, study(treatments={"drug": "drug = 1"})))

    def risks(first, second):
        usual = {"id": "A", "size": 50, "marker": 0, "grade": "A", "drug": 0}
        history = [usual | {"day": 0} | first, usual | {"day": 80} | second]
        return model.restage(history, history=True)["individual_risk"].to_list()

    plain, treated_first = risks({}, {}), risks({"drug": 1}, {})
    assert risks({}, {"drug": 1}) == plain
    assert treated_first[0] == plain[0] and treated_first[1] < plain[1]
    assert risks({"size": 90}, {})[1] > plain[1]


def test_the_drivers_name_the_finding_that_matters():
    model = survpath.fit(survpath.read(followed(700, 0), study()))
    answers = model.restage([{"id": size, "day": 0, "size": size, "marker": 0, "grade": "A"} for size in (20, 85)])
    assert [drivers.split(",")[0] for drivers in answers["drivers"]] == ["size (better)", "size (worse)"]


def test_a_fit_on_several_threads_prints_nothing(capfd):
    rng = np.random.default_rng(0)
    for _ in range(3):
        table = pl.DataFrame({"x": rng.normal(size=250).round(), "t": rng.exponential(30, 250), "e": 1})
        fit_individual(survpath.read(table, {"data": {"follow_up": "t", "event": "e"}, "features": {"x": "auto"}}))
    assert capfd.readouterr().out == ""


def test_very_frequent_visits_are_thinned_and_no_patient_is_dropped(monkeypatch):
    monkeypatch.setattr("survpath.prognosis.training.MOST_VISITS", 2000)
    table = pl.DataFrame({"id": np.arange(100).repeat(200), "day": np.tile(np.arange(200), 100), "x": 1, "e": 1})
    data = {"patient": "id", "time": "day", "end": "end", "event": "e"}
    cohort = survpath.read(table.with_columns(end=pl.col("id") + 300), {"data": data, "features": {"x": "auto"}})
    sample, _ = training_sample(cohort)
    assert np.bincount(sample.patient[training_rows(sample)]).tolist() == pytest.approx([20] * 100, abs=1)


def known_rates(rate, rng, **findings):
    """The model's 12-month risks for its own patients, and the true ones."""
    death, censoring = rng.exponential(1 / rate), rng.uniform(12, 60, len(rate))
    cohort = one_visit_each(np.minimum(death, censoring), death < censoring, **findings)
    found = survpath.fit(cohort).restage(cohort).sort(pl.col("patient").cast(int))
    return 1 - found["individual_survival_12m"].to_numpy(), -np.expm1(-12 * rate)


def test_a_rare_strong_finding_keeps_most_of_its_effect():
    def gap(seed):
        rng = np.random.default_rng(seed)
        rare, noise = rng.random(1000) < 0.02, rng.normal(size=(6, 1000))
        risk, truth = known_rates(0.015 * 15.0**rare, rng, rare=1.0 * rare, **dict(zip("abcdef", noise, strict=True)))
        return (truth - risk)[rare].mean()

    assert np.mean([gap(seed) for seed in range(6)]) < 0.02


def test_a_few_strong_findings_are_not_drowned_by_many_useless_ones():
    def error(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(30, 300))
        risk, truth = known_rates(0.015 * np.exp(x[0] - 0.8 * x[1]), rng, **{f"x{i}": own for i, own in enumerate(x)})
        return np.abs(risk - truth).mean()

    assert np.mean([error(seed) for seed in range(4)]) < 0.035
