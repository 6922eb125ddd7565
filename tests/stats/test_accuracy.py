import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survpath.stats.accuracy import auc, brier, calibration, censoring_weights, integrated_brier, uno
from survpath.stats.concordance import concordance
from survpath.stats.outcome import Outcome


def sample(rows, seed=2):
    """Risk, true time of death, and the time and status seen under censoring."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=rows)
    death, censored = rng.exponential(12 * np.exp(-risk)), rng.exponential(20, rows)
    return risk, death, np.minimum(death, censored), death <= censored


def in_r(**columns):
    return "\n".join(f"{name} <- c({', '.join(map(str, values * 1.0))})" for name, values in columns.items())


def test_hand_worked_weights_auc_and_brier():
    time, event = np.array([1.0, 2, 3, 5, 6]), np.array([True, False, True, False, True])
    assert censoring_weights(Outcome(time, event), 4) == pytest.approx([1, 0, 4 / 3, 4 / 3, 4 / 3])
    # The first death outranks both survivors; the second, of weight 4/3, outranks one.
    assert auc(Outcome(time, event), np.array([9.0, 0, 2, 3, 1]), 4).value == pytest.approx((2 + 4 / 3) / (2 + 8 / 3))
    expected = (0.2**2 + 4 / 3 * (0.5**2 + 0.4**2 + 0.1**2)) / 5
    assert brier(Outcome(time, event), np.array([0.2, 0.3, 0.5, 0.6, 0.9]), 4).value == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1), st.integers(1, 7))
def test_weights_reproduce_kaplan_meier_even_with_ties(rows, horizon):
    time, event = map(np.array, zip(*rows, strict=True))
    weights = censoring_weights(Outcome(time, event), horizon)
    if Outcome(time, event).reaches(horizon):
        survival = np.prod([1 - (event & (time == t)).sum() / (time >= t).sum() for t in set(time[time <= horizon])])
        assert weights.mean() == pytest.approx(1)
        assert (weights * (event & (time <= horizon))).mean() == pytest.approx(1 - survival)
    else:
        assert np.isnan(weights).all()


def test_uno_brier_and_calibration_limits_match_r(rscript):
    risk, _, time, event = sample(150)
    patient = np.arange(150) // 2
    expected = rscript(
        in_r(time=time, event=event, risk=risk, id=patient)
        + """
        u <- concordance(Surv(time, event) ~ risk, reverse = TRUE, timewt = "n/G2", ymax = 12)
        w <- rttright(Surv(time, event) ~ 1, times = 12)
        loss <- weighted.mean(((time > 12) - exp(-exp(risk)))^2, w)
        k <- summary(survfit(Surv(time, event) ~ 1, cluster = id, conf.type = "log-log"), times = 12)
        cat(u$concordance, sqrt(u$var), loss, k$surv, k$lower, k$upper)"""
    )
    survival = np.exp(-np.exp(risk))
    c, group = uno(Outcome(time, event), risk, 12), calibration(Outcome(time, event, patient), survival, 12, groups=1)
    found = [
        c.value,
        c.error,
        brier(Outcome(time, event), survival, 12).value,
        *group.observed,
        *group.lower,
        *group.upper,
    ]
    assert found == pytest.approx(expected, rel=1e-8)


def test_weighting_recovers_the_figures_without_censoring():
    risk, death, time, event = sample(20_000)
    everyone, horizons = np.ones(len(time), bool), np.array([0.0, 3, 6, 12])
    survival = np.exp(-np.outer(np.exp(risk), horizons) / 12)
    assert uno(Outcome(time, event), risk, 12).value == pytest.approx(
        concordance(Outcome(death, death <= 12), risk).value, abs=0.004
    )
    assert auc(Outcome(time, event), risk, 12).value == pytest.approx(
        auc(Outcome(death, everyone), risk, 12).value, abs=0.006
    )
    truth = np.trapezoid((((death[:, None] > horizons) - survival) ** 2).mean(0), horizons) / 12
    assert integrated_brier(Outcome(time, event), survival, horizons).value == pytest.approx(truth, abs=0.003)
    assert calibration(Outcome(time, event), survival[:, -1], 12).error < 0.015
    assert calibration(Outcome(time, event), survival[:, -1] ** 2, 12).error > 0.1


def test_a_horizon_beyond_follow_up_is_marked_not_raised():
    time, event, risk = np.array([1.0, 3, 4]), np.array([True, True, False]), np.array([0.3, 0.2, 0.1])
    assert not any(metric(Outcome(time, event), risk, 5).estimable for metric in (uno, auc, brier))
    assert all(metric(Outcome(time, event), risk, 4).estimable for metric in (uno, auc, brier))
    assert not integrated_brier(Outcome(time, event), np.full((3, 2), 0.5), np.array([2.0, 5])).estimable
    assert np.isnan(calibration(Outcome(time, event), risk, 5, groups=1).error)


def test_no_rows_is_not_estimable():
    none = np.array([])
    assert not any(metric(Outcome(none, none > 0), none, 5).estimable for metric in (uno, auc, brier))
    assert np.isnan(calibration(Outcome(none, none > 0), none, 5).error)


def test_equal_predictions_stay_in_one_calibration_group():
    _, _, time, event = sample(100)
    found = calibration(Outcome(time, event), np.repeat([0.7, 0.2, np.nan], [60, 30, 10]), 6)
    assert found.rows.tolist() == [30, 60]
    assert found.predicted == pytest.approx([0.2, 0.7])
