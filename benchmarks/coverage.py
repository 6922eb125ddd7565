"""Whether the comparator's 95% intervals cover, and its paired tests hold their level, on simulated cohorts.

Cohorts are drawn from one large simulated population, in which each model's true C is measured. A paired test is
judged by how often it rejects the true difference; the two noisy copies of one score differ by exactly nothing.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from survpath import staging
from survpath.cohort.simulate import simulate
from survpath.parallel import run_jobs
from survpath.stats.concordance import concordance
from survpath.validation.landmark import COX, learn_landmark_cox
from survpath.validation.models import learn_models
from survpath.validation.predictors import (
    HELD_OUT,
    Learned,
    Predicted,
    Prediction,
    deal_patients,
    predict_all,
    scored_visits,
)
from survpath.validation.scoring import score
from survpath.validation.stages import learn_stage_curves, with_stages
from survpath.workflows.compare import FOLDS, HORIZON
from survpath.workflows.reading import read

MODELS = ["cascade", "fused", "individual"]
MONTHS = np.array([HORIZON])


def population(patients, seed, kind="hcc"):
    simulation = simulate(patients, seed=seed, kind=kind)
    cohort = read(simulation.visits, simulation.study)
    return with_stages([cohort], [staging.stage(cohort, ["bclc"])])[0]


def learn(models, cohort):
    parts = learn_models(models, cohort), learn_landmark_cox(cohort)
    return Learned(parts[0].predictors | parts[1].predictors | learn_stage_curves(["bclc"], cohort).predictors)


def risks(learned, cohort):
    """Each system's risk at every visit that is scored, and NaN elsewhere."""
    rows = np.flatnonzero(scored_visits(cohort))
    found = {name: np.full(cohort.visits.height, np.nan) for name in learned.predictors}
    for name, predict in learned.predictors.items():
        found[name][rows] = predict(cohort, rows, MONTHS).risk
    return found


def true_c(cohort, risk):
    """C in each slice of the population, among the visits that BCLC stages, as all comparisons here are."""
    slices = [cohort.rows_with_time_left(k + 1) for k in range(cohort.study.slices.count)]
    slices = [rows[~np.isnan(cohort.visits["_stage:bclc"].to_numpy()[rows])] for rows in slices]
    return np.array([concordance(cohort.months_left[r], cohort.event[r], risk[r]).value for r in slices])


def judge(predicted, truths, *pairs):
    """For each target in `truths` ({target: {system: true C by slice}}), whether each interval holds the truth."""
    for found in predicted.systems.values():
        found.risk[np.isnan(predicted.systems["bclc"].risk)] = np.nan
    pairs = [*((name, "bclc") for name in predicted.systems if name in (*MODELS, COX)), *pairs]
    scores = score({HELD_OUT: predicted}, list(predicted.systems), pairs)
    counted = scores.scores.filter(system="bclc").drop_nulls("standard_error")["slice"].to_numpy() - 1
    hits = []
    for target, truth in truths.items():
        for table in (scores.scores, scores.overall, scores.differences, scores.overall_differences):
            for row in table.drop_nulls("lower").iter_rows(named=True):
                values = truth[row["system"]] - (truth[row["versus"]] if "versus" in row else 0)
                value = values[row["slice"] - 1] if "slice" in row else values[counted].mean()
                what = f"{row['system']} less {row['versus']}" if "versus" in row else row["system"]
                hits.append((target, what, "slice" in row, row["lower"] - 1e-12 <= value <= row["upper"] + 1e-12))
    return hits


def fixed_model(everyone, found, truth, patients, seed):
    rng = np.random.default_rng(seed)
    cohort = everyone.take(rng.integers(len(everyone), size=patients))
    rows = np.flatnonzero(scored_visits(cohort))
    risk = {name: values[cohort.visits["_row"].to_numpy()[rows]] for name, values in found.items()}
    risk |= {copy: risk[COX] + rng.normal(size=len(rows)) for copy in ("noisy", "noisy twin")}
    systems = {name: Prediction(values, np.full((len(rows), 1), np.nan)) for name, values in risk.items()}
    predicted = Predicted(cohort, rows, np.zeros(len(rows), dtype=int), MONTHS, systems)
    return judge(predicted, {"Fixed model": truth}, ("noisy", "noisy twin"))


def cross_validated(models, source, everyone, patients, seed):
    """With `everyone` None the outcomes are independent of the features, and every true C is one half."""
    cohort = source.take(np.random.default_rng(seed).choice(len(source), patients, replace=False))
    fits = []

    def remembered(training):
        fits.append(learn(models, training))
        return fits[-1]

    predicted = predict_all(cohort, [remembered], deal_patients(cohort, FOLDS, seed), MONTHS).cohorts[HELD_OUT]
    if everyone is None:
        half = np.full(cohort.study.slices.count, 0.5)
        return judge(predicted, {"Cross-validation, no signal": dict.fromkeys(predicted.systems, half)})
    *folds, whole = [
        {name: true_c(everyone, risk) for name, risk in risks(fit, everyone).items()}
        for fit in [*fits, learn(models, cohort)]
    ]
    mean = {name: np.mean([fold[name] for fold in folds], axis=0) for name in whole}
    truths = {"Cross-validation, the folds' models": mean, "Cross-validation, the model fitted on all": whole}
    return judge(predicted, truths)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patients", type=int, default=500, help="in each cohort")
    parser.add_argument("--fixed", type=int, default=1000, help="test cohorts for the fixed models")
    parser.add_argument("--refitted", type=int, default=1000, help="cohorts to cross-validate, with and without signal")
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=["cascade"], help="to cross-validate, beside Cox"
    )
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    fixed, refitted = (100, 10) if args.quick else (args.fixed, args.refitted)

    everyone = population(40_000, 1)
    everyone = replace(everyone, visits=everyone.visits.with_row_index("_row"))
    found = risks(learn(MODELS, population(2000, 2)), everyone)
    truth = {name: true_c(everyone, risk) for name, risk in found.items()}
    noise = np.random.default_rng(0).normal(size=(10, len(found[COX])))
    truth["noisy"] = truth["noisy twin"] = np.mean([true_c(everyone, found[COX] + each) for each in noise], axis=0)
    runs = run_jobs(partial(fixed_model, everyone, found, truth, args.patients), range(fixed), label="Fixed models")
    for source, judged_on in (everyone, population(10_000, 3)), (population(40_000, 4, "null"), None):
        runs += run_jobs(
            partial(cross_validated, args.models, source, judged_on, args.patients), range(refitted), label="Refits"
        )

    hits = pl.DataFrame([hit for run in runs for hit in run], ["target", "what", "per_slice", "hit"], orient="row")
    print(f"Cohorts of {args.patients} simulated patients: {fixed} for fixed models, {refitted} cross-validated\n")
    print("| Design and true value | Figure | Per slice | Mean over slices |\n|---|---|---|---|")
    for (target, what), rows in hits.group_by("target", "what", maintain_order=True):
        shares = [rows.filter(per_slice=side)["hit"].mean() for side in (True, False)]
        paired = " less " in what
        cells = " | ".join("-" if share is None else f"{1 - share if paired else share:.1%}" for share in shares)
        print(f"| {target} | {what}: {'test rejects' if paired else 'interval covers'} | {cells} |")


if __name__ == "__main__":
    main()
