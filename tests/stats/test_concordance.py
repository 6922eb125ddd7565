import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survpath.stats import concordance as statistics
from survpath.stats.concordance import Estimate
from survpath.stats.outcome import Outcome
from survpath.validation.figures import Figure, MeanFigure


def concordance(time, event, risk, patient=None, **options):
    return statistics.concordance(Outcome(np.array(time), np.array(event, dtype=bool), patient), risk, **options)


def tied_sample(rows=120):
    rng = np.random.default_rng(1)
    risk = rng.normal(size=rows)
    time = np.ceil(rng.exponential(6 * np.exp(-risk)))
    return time, rng.random(rows) < 0.7, risk.round(1), (risk + rng.normal(size=rows)).round()


def in_r(**columns):
    return "\n".join(f"{name} <- c({', '.join(map(str, values * 1.0))})" for name, values in columns.items())


def test_higher_risk_means_earlier_death():
    assert concordance([1, 2, 3], [True] * 3, [3, 2, 1]).value == 1
    assert concordance([1, 2, 3], [True] * 3, [1, 2, 3]).value == 0


def test_tied_risks_count_half_and_pairs_are_shown():
    found = concordance([1, 2, 3, 4], [True] * 4, [2, 2, 1, 1])
    assert (found.value, found.concordant, found.discordant, found.tied) == (5 / 6, 4, 0, 2)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 9), st.integers(0, 7)), min_size=1))
def test_agrees_with_a_count_of_all_pairs_of_different_patients(rows):
    time, event, risk, patient = map(np.array, zip(*rows, strict=True))
    strata = patient % 2
    outlived = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    compared = event[:, None] & outlived & (strata[:, None] == strata) & (patient[:, None] != patient)
    credit = compared * (np.sign(risk[:, None] - risk) + 1) / 2
    found = concordance(time, event, risk, patient, strata=strata)
    assert found.pairs == compared.sum()
    assert found.estimable == compared.any()
    if compared.any():
        excess = credit - compared * credit.sum() / compared.sum()
        assert found.value == pytest.approx(credit.sum() / compared.sum())
        assert found.influence == pytest.approx((excess.sum(0) + excess.sum(1)) / compared.sum())


def test_value_error_and_paired_difference_match_r(rscript):
    time, event, risk, other = tied_sample()
    patient = np.arange(len(time)) // 3
    expected = rscript(
        in_r(time=time, event=event, risk=risk, other=other, id=patient)
        + """
        a <- concordance(Surv(time, event) ~ risk, reverse = TRUE, influence = 1)
        b <- concordance(Surv(time, event) ~ other, reverse = TRUE, influence = 1)
        fold <- id %% 3
        s <- concordance(Surv(time, event) ~ risk + strata(fold), reverse = TRUE)
        k <- concordance(Surv(time, event) ~ risk, reverse = TRUE, cluster = id)
        cat(a$concordance, sqrt(a$var), a$count[1:3], sqrt(sum((a$dfbeta - b$dfbeta)^2)),
            s$concordance, sqrt(s$var), sqrt(k$var))"""
    )
    a, b = concordance(time, event, risk), concordance(time, event, other)
    within = concordance(time, event, risk, strata=patient % 3)
    found = [a.value, a.error, a.concordant, a.discordant, a.tied, (a - b).error, within.value, within.error]
    assert [*found, a.by_patient(patient, 40).error] == pytest.approx(expected, rel=1e-10)


def test_value_matches_lifelines():
    from lifelines.utils import concordance_index

    time, event, risk, _ = tied_sample()
    assert concordance(time, event, risk).value == pytest.approx(concordance_index(time, -risk, event))


def test_five_billion_pairs_are_counted_exactly():
    time = np.arange(100_000)
    found = concordance(time, np.ones(len(time), bool), -time)
    assert (found.value, found.concordant) == (1, 100_000 * 99_999 // 2)


def test_a_few_pairs_that_all_agree_give_no_interval_or_p_value():
    perfect, constant = (concordance([1, 2, 3], [True] * 3, risk) for risk in ([3, 2, 1], [0, 0, 0]))
    assert np.isnan([*perfect.share_interval, *(perfect - constant).interval, (perfect - constant).p_value]).all()
    assert constant.share_interval == (0.5, 0.5)
    assert (constant - constant).p_value == 1


def test_no_deaths_or_no_rows_is_not_estimable():
    for found in (concordance([1, 2], [False, False], [1, 2]), concordance([], [], [])):
        assert np.isnan([found.value, found.error, found.p_value, *found.share_interval, *found.interval]).all()


def test_a_missing_risk_is_refused():
    with pytest.raises(ValueError, match="every row"):
        concordance([1, 2], [True, True], [1, math.nan])


def test_repeating_the_same_patients_adds_no_precision():
    one = concordance(*tied_sample()[:3])
    running = MeanFigure(120)
    for estimate in (one, one, Estimate.missing(120)):
        running.add(Figure(estimate, estimate, np.arange(120)))
    mean = running.figure.estimate
    assert (mean.value, mean.error) == pytest.approx((one.value, one.error))
