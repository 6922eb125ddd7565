import numpy as np
import polars as pl
import pytest
from pytest import approx

from survpath import read
from survpath.errors import StudyError
from survpath.networks.fitting import fit_network

pytestmark = pytest.mark.filterwarnings("ignore::survpath.errors.SurvpathWarning")


@pytest.fixture(scope="module")
def trial():
    """Progression triples the death rate of the next year; scans stop at random; the drug causes adverse events."""
    random, patients = np.random.default_rng(0), 12_000
    drug, poor = random.integers(2, size=(2, patients))
    progression = random.exponential(np.where(poor, 10, 30))
    death = random.exponential(60, patients)
    death = np.where(death < 12, death, 12 + random.exponential(np.where(progression <= 12, 20, 60)))
    end = np.minimum(death, random.uniform(6, 60, patients))
    scanned = np.minimum(end, random.exponential(40, patients))
    frame = pl.DataFrame(
        {
            "id": np.arange(patients),
            "arm": drug,
            "poor": poor,
            "os": end,
            "died": death == end,
            "pfs": np.minimum(progression, scanned),
            "progressed": progression <= scanned,
            "ae1": random.poisson(0.3 + 1.2 * drug),
            "ae2": random.poisson(0.2, patients),
        }
    )
    outcomes = {
        "progression": {"time": "pfs", "event": "progressed = 1"},
        "adverse": {"columns": ["ae1", "ae2"], "cuts": [1, 3]},
    }
    study = {
        "data": {"patient": "id", "follow_up": "os", "unit": "months", "event": "died"},
        "features": {"poor": "auto"},
        "treatments": {"drug": "arm = 1"},
        "network": {"outcomes": outcomes},
    }
    truth = pl.DataFrame({"poor": poor, "progression": progression, "death": death})
    return fit_network(read(frame, study), [12, 24]), frame, truth


@pytest.mark.parametrize("poor", [0, 1])
@pytest.mark.parametrize("months", [12, 24])
def test_progression_and_survival_are_unbiased_when_scans_stop_early(trial, poor, months):
    model, _, truth = trial
    truth = truth.filter(poor=poor)
    row = model.predict([{"id": 1, "poor": poor}]).row(0, named=True)
    progressed = (truth["progression"] <= truth["death"].clip(None, months)).mean()
    assert row[f"progression_{months}m"] == approx(progressed, abs=0.025)
    assert row[f"survival_{months}m"] == approx((truth["death"] > months).mean(), abs=0.025)


def test_counts_are_predicted_for_each_period_and_the_dead_have_none(trial):
    row = trial[0].predict([{"id": 1, "arm": 1}]).row(0, named=True)
    assert row["adverse_12m=<1"] == approx(np.exp(-1.5), abs=0.02)
    assert row["adverse_24m=not alive"] == approx(1 - row["survival_12m"])


def test_the_first_years_course_informs_the_second_year_only(trial):
    model = trial[0]
    patients = [{"id": 1, "poor": 1, "pfs": 5, "progressed": 1}, {"id": 2, "poor": 1, "pfs": 15, "progressed": 1}]
    assert model.predict(patients)["survival_24m"].n_unique() == 1
    assert model.predict(patients, alive_at=12)["survival_24m"].to_list() == approx(
        np.exp([-12 / 20, -12 / 60]), abs=0.04
    )


@pytest.mark.parametrize("given", [{"progression_12m": "yes"}, {"adverse_24m": 0}, {"survival_24m": "alive"}])
def test_evidence_from_the_predicted_period_is_refused(trial, given):
    with pytest.raises(StudyError, match="cannot be used to predict 'survival_12m'"):
        trial[0].query("survival_12m", given)
    assert "survival_12m" not in trial[0].answer(given | {"survival_12m": "alive", "survival_24m": "alive"})


def test_the_first_years_course_is_evidence_only_with_survival_to_its_end(trial):
    given = {"poor": 1, "progression_12m": "yes"}
    for ask in (lambda: trial[0].query("survival_24m", given), lambda: trial[0].answer(given)):
        with pytest.raises(StudyError, match="survival_12m = alive"):
            ask()
    later = trial[0].query("survival_24m", given | {"survival_12m": "alive"})
    assert later["alive"] == approx(np.exp(-12 / 20), abs=0.04)


def test_an_outcome_is_summed_over_each_periods_visits_without_carried_values():
    visits = [(0, 9), (3, 1), (6, None), (12, 1), (15, 0), (20, None)]
    rows = [
        {"id": i, "month": month, "x": i % 2, "ae": count and count * (i % 2), "end": 21 + i / 5, "died": i % 3 == 0}
        for i in range(60)
        for month, count in visits
    ]
    study = {
        "data": {"patient": "id", "time": "month", "unit": "months", "end": "end", "event": "died"},
        "features": {"x": "auto"},
        "network": {"outcomes": {"adverse": {"visits": "ae", "summary": "sum"}}},
    }
    model = fit_network(read(pl.DataFrame(rows), study), [12, 24])
    assert model.network["adverse_12m"].states == ["0", "2"]
    assert model.query("adverse_12m", {"x": 1})["2"] > 0.9
    assert model.query("adverse_24m", {"x": 1})["0"] > 0.9
