import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from lifelines.statistics import logrank_test
from statsmodels.stats.multitest import multipletests

from survpath.stats.curves import kaplan_meier, median_follow_up
from survpath.stats.logrank import logrank
from survpath.stats.normal import adjust_p_values
from survpath.stats.outcome import Outcome
from tests.stats.test_cox import in_r, sample


def curve(time, event):
    return kaplan_meier(Outcome(np.array(time, dtype=float), np.array(event, dtype=bool)))


def test_curve_and_band_agree_with_lifelines():
    time, event, _ = sample(0)
    ours, oracle = curve(time, event), KaplanMeierFitter().fit(time, event)
    assert ours.survival == pytest.approx(oracle.survival_function_.to_numpy()[:, 0])
    assert np.column_stack(ours.band)[:-1] == pytest.approx(oracle.confidence_interval_.to_numpy()[:-1])


def test_median_restricted_mean_and_incidence_agree_with_r(rscript):
    time, event, x = sample(1)
    competing = ~event & (x[:, 2] == 1)
    expected = rscript(
        f"t <- {in_r(time)}\ne <- {in_r(event)}\nk <- {in_r(competing)}\n"
        "s <- summary(survfit(Surv(t, e) ~ 1, conf.type = 'log-log'), rmean = 30.5)$table\n"
        "a <- summary(survfit(Surv(t, factor(e + 2 * k)) ~ 1), times = 12)$pstate\n"
        "cat(s[c('median', '0.95LCL', '0.95UCL', 'rmean')], a[2:3])"
    )
    ours = curve(time, event)
    incidence = (both := kaplan_meier(Outcome(time, event, competing=competing))).at(12.0, both.incidence)
    assert [ours.median(), *ours.median_interval(), ours.restricted_mean(30.5), *incidence] == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_limits_by_patient_agree_with_r(weighted, rscript):
    time, event, _ = sample(3)
    rng = np.random.default_rng(0)
    patient, weight = rng.integers(25, size=len(time)), rng.uniform(1, 1 + 2 * weighted, len(time))
    at = np.quantile(time, [0.1, 0.5, 0.8])
    expected = rscript(
        f"k <- survfit(Surv({in_r(time)}, {in_r(event)}) ~ 1, cluster = {in_r(patient)}, weights = {in_r(weight)},\n"
        f"conf.type = 'log-log'); k <- summary(k, times = {in_r(at)}); cat(k$lower, k$upper)"
    )
    ours = kaplan_meier(Outcome(time, event, patient, weight=weight if weighted else None))
    assert ours.at(at, np.array(ours.band)).ravel() == pytest.approx(expected)


def test_late_entry_agrees_with_lifelines():
    rng = np.random.default_rng(0)
    entry = rng.integers(0, 10, 200) * (rng.random(200) < 0.7) * 1.0
    time, event = entry + rng.integers(1, 30, 200), rng.random(200) < 0.7
    ours, oracle = kaplan_meier(Outcome(time, event, entry=entry)), KaplanMeierFitter().fit(time, event, entry=entry)
    assert ours.at([3, 8, 20]) == pytest.approx(oracle.predict([3, 8, 20]).to_numpy())
    assert ours.at(20, ours.band[0]) == pytest.approx(oracle.confidence_interval_.loc[20.0].iloc[0])
    assert ours.number_at_risk([0, 5]).tolist() == [(entry == 0).sum(), ((entry < 5) & (time >= 5)).sum()]


def test_at_risk_counts_patients_not_visits():
    outcome = Outcome(np.array([9.0, 6, 3, 4]), np.ones(4, dtype=bool), patient=np.array([0, 0, 0, 5]))
    assert kaplan_meier(outcome).number_at_risk([0, 4, 5, 10]).tolist() == [2, 2, 1, 0]


def test_the_screen_s_deviance_worked_by_hand():
    # The one patient of the small side dies first of four, where a quarter of a death was expected.
    found = logrank(Outcome(np.arange(1.0, 5), np.ones(4, dtype=bool)), np.array([1, 0, 0, 0]))
    assert found.chi_square == pytest.approx([0.75**2 / 0.1875])
    assert found.deviance == pytest.approx([2 * (np.log(4) + 3 * np.log(3 / 3.75)) * 0.25 * 3.75 / (4 * 0.1875)])


def test_whole_weights_equal_repeated_rows():
    time, event, x = sample(2)
    weights = x[:, 1].astype(int) + 1
    repeated = curve(time.repeat(weights), event.repeat(weights))
    assert kaplan_meier(Outcome(time, event, weight=weights)).survival == pytest.approx(repeated.survival)


@pytest.mark.parametrize("deaths", [4, 6, 8, 10])
def test_median_is_the_midpoint_where_the_curve_rests_at_one_half(deaths):
    assert curve(range(1, deaths + 1), [1] * deaths).median() == (deaths + 1) / 2


def test_times_that_differ_by_rounding_are_tied():
    assert curve([0.3, 0.1 + 0.2, 1], [0, 1, 0]).at(0.5) == pytest.approx(2 / 3)


def test_nothing_is_claimed_beyond_follow_up_unless_all_have_died():
    open_ended = curve([1, 2, 3, 4], [1, 0, 0, 0])
    assert open_ended.median() is None
    assert np.isnan(open_ended.at(60))
    assert curve([1, 2], [1, 1]).at(60) == 0


def test_a_median_from_one_late_death_shows_one_at_risk():
    late = curve([1, 2, 3, 4, 10], [0, 0, 0, 0, 1])
    assert (late.median(), late.number_at_risk(10)) == (10, 1)


def test_at_risk_counts_those_followed_at_least_that_long():
    assert curve([3, 6, 6, 9], [1, 1, 0, 1]).number_at_risk([0, 6, 10]).tolist() == [4, 3, 0]


def test_median_follow_up_is_by_reverse_kaplan_meier():
    assert median_follow_up(Outcome(np.array([1.0, 2, 3, 60]), np.array([True, True, True, False]))) == 60


@given(st.integers(0, 10_000))
def test_logrank_agrees_with_lifelines_where_the_group_is_known(seed):
    time, event, _ = sample(seed, 50)
    groups = np.random.default_rng(seed).integers(-(seed % 2), 2, (2, 50))
    expected = [logrank_test(time[g == 1], time[g == 0], event[g == 1], event[g == 0]).test_statistic for g in groups]
    assert logrank(Outcome(time, event), groups).chi_square == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20), st.sampled_from(["bh", "by"]))
def test_adjusted_p_values_agree_with_statsmodels(p, method):
    assert adjust_p_values(np.array(p), method) == pytest.approx(multipletests(p, method=f"fdr_{method}")[1])


@settings(max_examples=20, deadline=None)  # statsmodels collects garbage at each call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_holms_p_values_agree_with_statsmodels(p):
    assert adjust_p_values(np.array(p), "holm") == pytest.approx(multipletests(p, method="holm")[1])
