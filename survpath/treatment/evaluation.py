"""How a model's curves and recommendations hold up on patients that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.learners.arms import restricted_mean
from survpath.learners.propensity import logistic
from survpath.parallel import run_jobs
from survpath.stats.accuracy import integrated_brier
from survpath.stats.concordance import concordance
from survpath.stats.curves import Curve
from survpath.stats.logrank import logrank
from survpath.stats.normal import chi_square_p
from survpath.treatment.average import arm_curves, compared, gain_figures, stabilised_weights
from survpath.treatment.explain import Explanation, explain_findings
from survpath.treatment.model import NOT_COMPARABLE, RECOMMENDATIONS, Advice, fit_trial
from survpath.treatment.robust import Adjusted
from survpath.treatment.trial import Trial, too_few

FOLDS = 4  # each holds out a quarter
EXPLAINED = 200
MODEL, TREAT_ALL, TREAT_NONE = "model", "treat all", "treat none"


@dataclass(frozen=True, eq=False)
class Evaluation:
    accuracy: pl.DataFrame  # a row per arm
    policies: pl.DataFrame  # the model's rule (treat where the gain is positive), treat all, treat none
    recommendations: pl.DataFrame  # a row for each: how many got it, their predicted gain and their adjusted one
    gains: pl.DataFrame  # a histogram of predicted gains, by recommendation
    curves: list[Curve]  # those who did not follow the model's rule, and those who did
    weighted_curves: list[Curve]
    averaged_share: float  # of the rows, those that the policies are compared on


def held_out_advice(
    cohort: Cohort, trial: Trial, learners: Sequence[str], seed: int
) -> tuple[dict[str, Advice], list[Explanation]]:
    """By each learner, advice for every row from a model fitted to other patients; and the first's explanations."""
    fold = trial.rows.folds(FOLDS, seed + 1)
    jobs = [(learner, k, learner == learners[0]) for learner in learners for k in range(FOLDS)]
    results = run_jobs(partial(_fold_advice, cohort, trial, fold, seed), jobs, label="Held-out fits")
    order = np.argsort(np.argsort(fold, kind="stable"))
    advice = {}
    for index, learner in enumerate(learners):
        parts = [part for part, _ in results[index * FOLDS : (index + 1) * FOLDS]]
        table, curves = pl.concat([part.table for part in parts]), np.concatenate([part.curves for part in parts])
        advice[learner] = Advice(table[order], trial.months, curves[order])
    return advice, [explanation for _, explanation in results if explanation]


def _fold_advice(
    cohort: Cohort, trial: Trial, fold: np.ndarray, seed: int, job: tuple[str, int, bool]
) -> tuple[Advice, Explanation | None]:
    learner, k, explained = job
    model, table = fit_trial(cohort, trial.take(fold != k), learner, seed), trial.table.filter(fold == k)
    some = table[np.random.default_rng(seed).permutation(table.height)[: EXPLAINED // FOLDS]]
    return model.assess(table), explain_findings(model, some, exact=len(model.findings) <= 4) if explained else None


def evaluate(trial: Trial, adjusted: Adjusted, advice: Advice) -> Evaluation:
    """`advice` has a row for each of the trial's."""
    rows, effect = trial.rows, advice.table["effect_months"].to_numpy()
    answered, patients = ~np.isnan(effect), int(rows.patient.max()) + 1
    accuracy = []
    for arm, name in enumerate(("untreated", "treated")):
        among = answered & (rows.treated == arm)
        part, curves = rows.take(among), advice.curves[among, arm]
        line: dict[str, Any] = {"arm": name, "patients": len(np.unique(part.patient))}
        for score, estimate in {
            "c_index": concordance(part.time, part.event, -restricted_mean(curves, trial.months)),
            "integrated_brier": integrated_brier(part.time, part.event, curves[:, 5::5], trial.months[5::5]),
        }.items():
            lower, upper = estimate.by_patient(part.patient, patients).share_interval
            line |= {score: estimate.value, f"{score}_lower": lower, f"{score}_upper": upper}
        accuracy.append(line)

    # Unstabilised, so that both groups stand for all the patients whatever each was advised.
    among, in_arm = answered & adjusted.population, np.bincount(rows.treated[adjusted.population], minlength=2)
    inverse = stabilised_weights(adjusted)[among] * in_arm.sum() / in_arm[rows.treated[among].astype(int)]
    rules = {MODEL: effect > 0, TREAT_ALL: np.ones(len(rows), dtype=bool), TREAT_NONE: np.zeros(len(rows), dtype=bool)}
    followed = {name: replace(rows, treated=rows.treated == rule).take(among) for name, rule in rules.items()}
    policies = []
    for name, part in followed.items():
        line = {"policy": name, "advised": float(rules[name][among].mean()) if len(part) else None}
        line |= {"followed": int(part.treated.sum()), "not_followed": int((~part.treated).sum())}
        if not too_few(part, trial.horizon) and not adjusted.too_unlike(among):
            line |= compared(part, np.ones(len(part)), trial.horizon)
            if len(np.unique(part.patient)) == len(part):  # the log-rank test needs independent rows
                line["p_value"] = chi_square_p(logrank(part.time, part.event, part.treated.astype(np.int8))[0])
            line |= _prefixed("weighted", compared(part, inverse, trial.horizon))
            mean = adjusted.mean_under(rules[name], among)
            line["mean_months"] = mean.value
            for other, label in ((TREAT_NONE, "over_none"), (TREAT_ALL, "over_all")):
                if other != name:
                    line |= _prefixed(label, gain_figures(mean - adjusted.mean_under(rules[other], among)))
        policies.append(line)

    recommendations, gains = [], []
    edges = np.histogram_bin_edges(effect[(advice.table["recommendation"] != NOT_COMPARABLE).to_numpy()], 30)
    for name in RECOMMENDATIONS:
        among = (advice.table["recommendation"] == name).to_numpy()
        line = {"recommendation": name, "rows": int(among.sum()), "share": float(among.mean())}
        if name != NOT_COMPARABLE and among.any():
            line["predicted_months"] = float(effect[among].mean())
            if not too_few(rows.take(among), trial.horizon):
                line |= gain_figures(adjusted.average_gain(among))
            counts = np.histogram(effect[among], edges)[0]
            gains += [(name, *cell) for cell in zip(edges[:-1], edges[1:], counts.tolist(), strict=True) if cell[2]]
        recommendations.append(line)
    return Evaluation(
        pl.DataFrame(accuracy).fill_nan(None),
        pl.DataFrame(policies).fill_nan(None),
        pl.DataFrame(recommendations).fill_nan(None),
        pl.DataFrame(gains, ["recommendation", "from", "to", "rows"], orient="row"),
        arm_curves(followed[MODEL]),
        arm_curves(followed[MODEL], inverse),
        len(followed[MODEL]) / len(rows),
    )


def drivers(trial: Trial, advice: Advice) -> pl.DataFrame:
    """A logistic model of who is predicted to gain: each column's log odds per standard deviation, and the mean size
    of coefficient times (value less mean). Empty if all but a few go the same way."""
    comparable = (advice.table["recommendation"] != NOT_COMPARABLE).to_numpy()
    x, gains = trial.rows.x[comparable], advice.table["effect_months"].to_numpy()[comparable] > 0
    labels = [label for finding in trial.findings for label in finding.labels]
    if not labels or min(gains.sum(), (~gains).sum()) < max(10, 0.02 * len(gains)):
        return pl.DataFrame(schema={"finding": pl.String, "log_odds": pl.Float64, "importance": pl.Float64})
    beta = logistic(x, gains, ridge=len(x) / 200).coefficients
    columns = {
        "finding": labels,
        "log_odds": beta * x.std(axis=0),
        "importance": np.abs(beta * (x - x.mean(axis=0))).mean(axis=0),
    }
    return pl.DataFrame(columns).sort("importance", descending=True)


def summarise(explanations: Sequence[Explanation]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Over the explained patients: each finding's importance and ranks, and its mean absolute curve."""
    each, over_time = [], []
    for explanation in explanations:
        for row in np.flatnonzero(~np.isnan(explanation.values).any(axis=(1, 2, 3))):
            importance = explanation.importance[row]
            columns = {
                "untreated": importance[:, 0],
                "treated": importance[:, 1],
                "gain": np.abs(explanation.on_gain[row]),
            }
            rank = np.argsort(np.argsort(-importance.sum(axis=1))) + 1
            each.append(pl.DataFrame({"finding": explanation.findings, **columns, "rank": rank}))
            months = explanation.months
            over_time.append(
                pl.DataFrame(
                    {
                        "finding": np.repeat(explanation.findings, len(months)),
                        "months": np.tile(months, len(explanation.findings)),
                        "survival": np.abs(explanation.values[row]).mean(axis=1).ravel(),
                    }
                )
            )
    if not any(part.height for part in each):
        return pl.DataFrame(), pl.DataFrame()
    ranks = {name: (pl.col("rank") == rank).sum() for rank, name in enumerate(("first", "second", "third"), 1)}
    importance_table = pl.concat(each).group_by("finding").agg(pl.col("untreated", "treated", "gain").mean(), **ranks)
    return (
        importance_table.sort(pl.col("untreated") + pl.col("treated"), "finding", descending=True),
        pl.concat(over_time).group_by("finding", "months", maintain_order=True).mean(),
    )


def _prefixed(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in figures.items()}
