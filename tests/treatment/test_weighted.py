import numpy as np
import pytest

from survpath.learners.arms import Sample
from survpath.treatment.weighted import hazard_ratio_drift, log_hazard_ratio, restricted_mean_difference


def test_weighted_clustered_estimates_agree_with_r(rscript):
    rng = np.random.default_rng(0)
    patient, treated, event = np.arange(120) // 2, rng.random(120) < 0.4, rng.random(120) < 0.7
    time, weights = np.ceil(rng.exponential(10 + 5 * treated)), rng.uniform(0.5, 3, 120)
    columns = {"t": time, "e": event * 1, "a": treated * 1, "w": weights, "id": patient}
    data = "; ".join(f"{name} <- c({', '.join(map(str, values))})" for name, values in columns.items())
    expected = rscript(
        f"""{data}
        fit <- coxph(Surv(t, e) ~ a, weights = w, cluster = id, ties = "breslow")
        arm <- function(k) {{
          d <- data.frame(t, e, w, row = seq_along(t))[a == k, ]
          area <- function(w) {{
            curve <- survfit(Surv(d$t, d$e) ~ 1, weights = w)
            sum(diff(c(0, pmin(curve$time, 15), 15)) * c(1, curve$surv))
          }}
          influence <- numeric(length(t))
          nudged <- function(i) area(replace(d$w, i, d$w[i] * 1.000001))
          influence[d$row] <- (sapply(seq_len(nrow(d)), nudged) - area(d$w)) * 1e6
          list(mean = area(d$w), influence = influence)
        }}
        one <- arm(1); zero <- arm(0)
        error <- sqrt(sum(rowsum(one$influence - zero$influence, id)^2))
        cat(coef(fit), sqrt(vcov(fit)), one$mean - zero$mean, error)"""
    )
    rows = Sample(time, event, x=np.zeros((120, 1)), treated=treated, patient=patient, weight=weights)
    ratio, gain = log_hazard_ratio(rows), restricted_mean_difference(rows, 15)
    assert [ratio.value, ratio.error, gain.value, gain.error] == pytest.approx(expected, rel=1e-5)


def test_an_arm_without_events_has_no_hazard_ratio():
    treated = np.arange(10) < 5
    rows = Sample(np.arange(10.0, 0, -1), ~treated, x=np.zeros((10, 1)), treated=treated, patient=np.arange(10))
    assert not log_hazard_ratio(rows).estimable


def test_crossing_hazards_are_found_and_proportional_ones_seldom_are():
    def drift(seed, shape):
        rng = np.random.default_rng(seed)
        treated, weights = rng.random(300) < 0.5, rng.lognormal(0, 0.6, 300)
        time = rng.weibull(np.where(treated, shape, 1))
        rows = Sample(time, time > 0, x=np.zeros((300, 1)), treated=treated, patient=np.arange(300), weight=weights)
        return hazard_ratio_drift(rows)

    crossing = drift(0, 0.5)
    assert crossing.early > 1 > crossing.late
    assert crossing.p_value < 0.01
    assert np.mean([drift(seed, 1).p_value < 0.05 for seed in range(200)]) < 0.09
