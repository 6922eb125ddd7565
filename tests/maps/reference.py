"""The cascade written plainly on pandas, lifelines and statsmodels: slow, obvious and independent."""

import math
import warnings

import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter, NelsonAalenFitter
from lifelines.statistics import logrank_test
from scipy.special import xlogy
from scipy.stats import chi2, norm
from statsmodels.stats.multitest import multipletests


def slice_tables(cohort):
    """For each slice, its visits with the answer to every listed rule (NaN if unknown)."""
    rules = {f"_rule:{sql}": sql for listed in cohort.study.features.values() for sql in listed}
    names = {"_patient": "patient", "_day": "day", "_slice": "slice", "_months_left": "time", "_event": "event"} | rules
    visits = pd.DataFrame(cohort.visits.select(list(names)).rename(names).to_dict(as_series=False)).astype(float)
    return [visits[visits["slice"] == number] for number in range(1, cohort.study.slices.count + 1)]


def cascade(cohort):
    """Every split as (slice, path, rule, patients, deaths, patients_yes), and each node's 12-month survival."""
    study, splits, survival = cohort.study, [], {}
    chosen, paths, known = {}, {}, pd.DataFrame()

    def follow(path, row, length):
        while len(path) < length:
            rule = chosen.get(path)
            if rule is not None and math.isnan(row[rule]):
                break
            path += "." if rule is None else "ny"[int(row[rule])]
        return path

    for number, visits in enumerate(slice_tables(cohort), start=1):
        table = visits.groupby("patient").tail(1).set_index("patient")
        known = table if study.slices.gaps == "stop" and number == 1 else known
        if study.slices.gaps == "stop":
            known = table = table[table.index.isin(known.index)]
        else:
            known = pd.concat([known[~known.index.isin(table.index)], table])
        rows, before = known.to_dict("index"), paths
        paths = {patient: follow(paths.get(patient, ""), row, number - 1) for patient, row in rows.items()}
        living = table
        if study.slices.origin == "end":
            landmark = (number - 1) * study.slices.months
            living = table.assign(time=(table["time"] + table["day"] * 12 / 365.25 - landmark).round(9))
        living = living[living["time"] > 0]
        for path, node in living.groupby(living.index.map(paths)):
            if len(path) == number - 1 and (rule := choose(node, study)):
                chosen[path] = rule
                CoxPHFitter().fit(node[[rule, "time", "event"]].dropna(), "time", "event")  # its hazard ratio
                splits.append((number, path, rule, len(node), int(node["event"].sum()), int(node[rule].sum())))
        visits = visits[visits["patient"].isin(paths) & ((visits["time"] > 0) | (visits["day"] == 0))]
        on_the_day = pd.Series(
            [follow(before.get(row["patient"], ""), row, number) for row in visits.to_dict("records")]
        )
        paths = {patient: follow(paths[patient], row, number) for patient, row in rows.items()}
        for path, node in visits.groupby(on_the_day.to_numpy()):
            if len(path) == number and node["patient"].nunique() >= study.map.min_node:
                survival[path] = KaplanMeierFitter().fit(node["time"], node["event"]).predict(12)
    return splits, survival


def deviance_form(chi_square, yes, no):
    """The variance is recovered from lifelines' statistic, and the expected deaths from Nelson and Aalen's hazard."""
    both = pd.concat([yes, no])
    hazard = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(both["time"], both["event"]).cumulative_hazard_
    (o1, e1), (o0, e0) = ((side["event"].sum(), hazard.loc[side["time"]].to_numpy().sum()) for side in (yes, no))
    variance = (o1 - e1) ** 2 / chi_square
    return 2 * (xlogy(o1, o1 / e1) + xlogy(o0, o0 / e0)) * e1 * e0 / ((o1 + o0) * variance)


def choose(node, study):
    settings, level = study.map, study.map.alpha / study.slices.count
    needed = (norm.ppf(1 - level / 2) + norm.ppf(settings.power)) ** 2 / (0.25 * math.log(settings.detectable_hr) ** 2)
    if node["event"].sum() < needed:
        return None
    tests = []
    for feature, rules in study.features.items():
        for rule in rules:
            yes, no = node[node[rule] == 1], node[node[rule] == 0]
            if min(len(yes), len(no)) >= settings.min_node:
                statistic = logrank_test(yes["time"], no["time"], yes["event"], no["event"]).test_statistic
                if settings.adjust != "none":
                    statistic = deviance_form(statistic, yes, no)
                tests.append((feature, rule, statistic, chi2.sf(statistic, 1)))
    p = [test[3] for test in tests]
    if tests and settings.adjust != "none":
        p = multipletests(p, method=f"fdr_{settings.adjust}")[1]
    best = {}
    for (feature, rule, statistic, _), adjusted in zip(tests, p, strict=True):
        if adjusted < level and (feature not in best or statistic > best[feature][1] + 1e-6):
            best[feature] = rule, statistic

    kept = node[[rule for rule, _ in best.values()]]
    unknown = kept.isna().loc[:, kept.isna().any()].add_prefix("unknown ").astype(float).T.drop_duplicates().T
    design = pd.concat([unknown, kept.fillna(0).T.drop_duplicates().T, node[["time", "event"]]], axis=1)
    rules = [rule for rule in kept if rule in design]

    def deviance(columns):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return (
                -2 * CoxPHFitter().fit(design[[*unknown, *columns, "time", "event"]], "time", "event").log_likelihood_
            )

    while rules:
        full = deviance(rules)
        importance = {rule: deviance([other for other in rules if other != rule]) - full for rule in rules}
        least = min(reversed(rules), key=importance.get)
        if chi2.sf(importance[least], 1) < level:
            return max(rules, key=importance.get)
        rules.remove(least)
    return None
