from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from msgspec.structs import astuple

from survpath.stats.cox import CoxLikelihood, baseline_hazard, independent_columns
from survpath.stats.hazard_ratio import hazard_ratio
from survpath.stats.normal import chi_square_p
from survpath.stats.outcome import Outcome


def sample(seed, rows=200):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(50, 10, rows), rng.integers(0, 2, (rows, 2))])
    time = np.ceil(rng.exponential(np.exp(-(x - x.mean(axis=0)) @ [0.04, 0.7, 0]) * rows / 10))
    return time, rng.random(rows) < 0.7, x


def fit_cox(outcome, x, ties="efron"):
    """As the splitter fits: on the columns that say something of their own."""
    x = np.asarray(x, dtype=float).reshape(len(x), -1)
    likelihood, zero = CoxLikelihood(outcome, ties), np.zeros((1, x.shape[1]))
    null, _, information = likelihood.derivatives(x, zero)
    keep = independent_columns(information[0])
    found = {name: part[0] for name, part in likelihood.maximise(x, zero, keep[None])._asdict().items()}
    covariance = np.linalg.pinv(found["information"])
    return SimpleNamespace(**found, covariance=covariance, null_log_likelihood=null[0], set_aside=~keep)


def in_r(values):
    return f"c({','.join(map(repr, np.asarray(values, dtype=float).tolist()))})"


@pytest.mark.parametrize(("ties", "coefficient"), [("efron", 1.676857), ("breslow", 1.475285)])
def test_therneaus_six_patients(ties, coefficient):
    time, event = np.array([1, 1, 6, 6, 8, 9]), np.array([1, 0, 1, 1, 0, 1], dtype=bool)
    fit = fit_cox(Outcome(time, event), np.array([1, 1, 1, 0, 0, 0]), ties=ties)
    assert fit.coefficients[0] == pytest.approx(coefficient, abs=1e-6)


@pytest.mark.parametrize("rows", [60, 2000])
def test_agrees_with_lifelines(rows):
    time, event, x = sample(1, rows)
    fit = fit_cox(Outcome(time, event), x)
    oracle = CoxPHFitter().fit(
        pd.DataFrame(x).assign(time=time, event=event), "time", "event", fit_options={"r_precision": 1e-14}
    )
    assert fit.coefficients == pytest.approx(oracle.params_.to_numpy(), abs=1e-5)
    assert np.sqrt(fit.covariance.diagonal()) == pytest.approx(oracle.standard_errors_.to_numpy(), abs=1e-5)
    assert fit.log_likelihood == pytest.approx(oracle.log_likelihood_, abs=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("rows", [50, 900])
def test_weights_and_robust_errors_agree_with_r(rscript, ties, rows):
    time, event, x = sample(2, rows)
    x, weight = x[:, :2], np.random.default_rng(0).uniform(0.2, 3, rows).round(2)
    outcome = Outcome(time, event, weight=weight)
    fit = fit_cox(outcome, x, ties=ties)
    influence = CoxLikelihood(outcome, ties).score_residuals(x, fit.coefficients) @ fit.covariance
    columns = {"t": time, "e": event, "a": x[:, 0], "b": x[:, 1], "w": weight}
    expected = rscript(
        "".join(f"{name} <- {in_r(values)}\n".replace(",", ",\n") for name, values in columns.items())
        + f"f <- coxph(Surv(t, e) ~ a + b, weights = w, ties = '{ties}', robust = TRUE)\n"
        "cat(coef(f), sqrt(diag(f$naive.var)), sqrt(diag(f$var)), f$loglik[2] - f$loglik[1])"
    )
    gain = fit.log_likelihood - fit.null_log_likelihood
    found = [*fit.coefficients, *np.sqrt(fit.covariance.diagonal()), *np.linalg.norm(influence, axis=0), gain]
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_the_baseline_agrees_with_r(rscript):
    time, event, x = sample(2)
    log_hazards = x[:, 1] * fit_cox(Outcome(time, event), x[:, 1]).coefficients
    expected = rscript(
        f"t <- {in_r(time)}\ne <- {in_r(event)}\nb <- {in_r(x[:, 1])}\n"
        "h <- basehaz(coxph(Surv(t, e) ~ b), centered = FALSE); cat(max(h$hazard[h$time <= 10]))"
    )
    assert baseline_hazard(Outcome(time, event), log_hazards, np.array([10.0])) == pytest.approx(expected, abs=1e-5)


def test_a_perfect_separator_wins_by_likelihood_ratio_and_is_flagged():
    time, event, first_half = np.arange(1.0, 41), np.ones(40, dtype=bool), np.arange(40) < 20
    fit = fit_cox(Outcome(time, event), first_half)
    assert fit.unbounded[0]
    assert chi_square_p(2 * (fit.log_likelihood - fit.null_log_likelihood)) == pytest.approx(8e-13, rel=0.05)
    ratio, lower, upper, _ = astuple(hazard_ratio(Outcome(time, event), first_half))
    assert ratio is None and upper is None and lower > 10


def test_constant_and_duplicate_columns_are_set_aside():
    time, event, x = sample(3)
    fit = fit_cox(Outcome(time, event), np.column_stack([x, np.full(len(x), 0.1), 1 - x[:, 1]]))
    assert fit.set_aside.tolist() == [False, False, False, True, True]
    assert fit.coefficients[:3] == pytest.approx(fit_cox(Outcome(time, event), x).coefficients)


def test_no_deaths_give_no_estimate():
    fit = fit_cox(Outcome(np.arange(1.0, 5), np.zeros(4, dtype=bool)), np.array([0, 1, 0, 1]))
    assert fit.set_aside[0] and fit.log_likelihood == 0


@given(st.integers(0, 10_000))
def test_patterns_and_leave_one_out_batches_equal_separate_fits(seed):
    time, event, x = sample(seed, 80)
    x[:, 0] = x[:, 0] > 50
    patterns, pattern = np.unique(x, axis=0, return_inverse=True)
    batch = CoxLikelihood(Outcome(time, event), pattern=pattern).maximise(
        patterns, np.ones((3, 3)), ~np.eye(3, dtype=bool)
    )
    alone = [fit_cox(Outcome(time * 7.1, event), np.delete(x, column, axis=1)).log_likelihood for column in range(3)]
    assert batch.log_likelihood == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("rows", [30, 900])
def test_gradient_matches_finite_differences(rows):
    time, event, x = sample(4, rows)
    likelihood, log_hazards, direction = CoxLikelihood(Outcome(time, event)), x[:, 0] / 20, x[:, 1]
    up, down = (likelihood.of_log_hazards(log_hazards + step * direction)[0] for step in (1e-5, -1e-5))
    assert likelihood.of_log_hazards(log_hazards)[1] @ direction == pytest.approx((up - down) / 2e-5, rel=1e-5)


@given(st.integers(0, 10_000), st.sampled_from(["efron", "breslow"]), st.sampled_from([1, 8]))
def test_the_two_group_ratio_equals_the_general_fit(seed, ties, coarseness):
    time, event, x = sample(seed, 25 * coarseness)
    time, group = np.ceil(time / coarseness), x[:, 1] == 1
    fit, (ratio, lower, _, p) = (
        fit_cox(Outcome(time, event), group, ties=ties),
        astuple(hazard_ratio(Outcome(time, event), group, ties)),
    )
    assert p == pytest.approx(chi_square_p(2 * (fit.log_likelihood - fit.null_log_likelihood)), abs=1e-6)
    assert (ratio is None) == fit.unbounded[0]
    if ratio:
        assert np.log([ratio, lower]) == pytest.approx(
            fit.coefficients - np.array([0, 1.959964]) * np.sqrt(fit.covariance.diagonal()), abs=1e-5
        )
