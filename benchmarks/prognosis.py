"""How the maps and the individual interval behave where the truth is known, and the cascade's speed."""

import argparse
import timeit
import tomllib
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import survpath
from survpath.maps.cascade import find_splits
from survpath.parallel import run_jobs
from survpath.stats.concordance import concordance
from tests.maps import reference


def cascade_speed(cohorts: Path) -> None:
    data, study = cohorts / "hcc.csv", tomllib.loads((cohorts / "hcc-paper.toml").read_text())
    study["slices"]["origin"] = "visit"
    cohort, fit = survpath.read(data, study), partial(survpath.fit, method="cascade", individual=False)
    jobs = {
        "The same cascade on lifelines": (lambda: reference.cascade(cohort), 2),
        "`fit`, the map alone": (lambda: fit(cohort), 15),
        "`read` from CSV, then `fit`": (lambda: fit(survpath.read(data, study)), 15),
    }
    seconds = {name: min(timeit.repeat(job, number=1, repeat=repeats)) for name, (job, repeats) in jobs.items()}
    print("| HCC cohort, the paper's rules | Seconds | Times as fast |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.3f} | {max(seconds.values()) / taken:.0f} |")


def splits_when_shuffled(cohort: survpath.Cohort, patients: int, seed: int) -> bool:
    """Of some patients, with the features dealt out afresh among their visits."""
    rng = np.random.default_rng(seed)
    some = cohort.take(rng.choice(len(cohort), patients, replace=False))
    features = some.visits.select(*some.feature_inputs, "^_rule:.*$")[rng.permutation(some.visits.height)]
    return bool(find_splits(replace(some, visits=some.visits.with_columns(features))))


def shuffled_features(cohorts: Path, repeats: int) -> None:
    cohort = survpath.read(cohorts / "hcc.csv", cohorts / "hcc.toml")
    print(f"\n| HCC with shuffled features, {repeats} cohorts | Cascade splits |\n|---|---|")
    for patients in (150, len(cohort)):
        found = run_jobs(partial(splits_when_shuffled, cohort, patients), range(repeats), label="Shuffled")
        print(f"| {patients:,} patients | {np.mean(found):.1%} |")


def without_signal(job: tuple[int, int]) -> tuple[bool, bool, float]:
    patients, seed = job
    train, test = (survpath.simulate(size, seed=2 * seed + i, kind="null") for i, size in enumerate((patients, 1000)))
    cohort, new = survpath.read(train.visits, train.study), survpath.read(test.visits, test.study)
    model, rows = survpath.fit(cohort, method="fused"), new.visits_in(2)
    c_index = concordance(new.outcome(rows), model.assess(new, rows).outlook.risk).value
    return bool(find_splits(cohort)), bool(model.map.card.lines), c_index


def known_survival(patients: int, bent: bool, rng: np.random.Generator) -> tuple[survpath.Cohort, np.ndarray]:
    """Five findings that stay as they are, a constant hazard, and a visit every three months for a year."""
    x = rng.normal(size=(patients, 5))
    rate = np.exp(0.7 * x[:, 0] + 0.4 * x[:, 1] + bent * 0.8 * (x[:, 2] > 0) * x[:, 3].clip(-1, 1)) / 35
    death, censoring = rng.exponential(1 / rate), rng.uniform(6, 90, patients)
    rows = pl.DataFrame(x, schema=list("abcde")).with_columns(
        id=np.arange(patients), end=np.minimum(death, censoring), dead=death < censoring
    )
    visits = rows.join(pl.DataFrame({"month": [0, 3, 6, 9]}), how="cross").filter(pl.col("month") < pl.col("end"))
    data = {"patient": "id", "time": "month", "end": "end", "event": "dead", "unit": "months"}
    cohort = survpath.read(visits, {"data": data, "features": dict.fromkeys("abcde", "auto")})
    return cohort, np.exp(-12 * rate[cohort.patients["patient"].cast(int).to_numpy()[cohort.patient]])


def interval(job: tuple[int, bool, int]) -> tuple[float, ...]:
    patients, bent, seed = job
    rng = np.random.default_rng(seed)
    (cohort, _), (new, truth) = known_survival(patients, bent, rng), known_survival(500, bent, rng)
    found = survpath.fit(cohort).restage(new, every_visit=True)
    survival, lower, upper = (found[f"individual_{name}_12m"].to_numpy() for name in ("survival", "lower", "upper"))
    error = np.abs(survival - truth).mean()
    covers = ((lower <= truth) & (truth <= upper))[survival.argsort()]
    tail = len(covers) // 20
    return covers.mean(), covers[:tail].mean(), covers[-tail:].mean(), (upper - lower).mean(), error


def rare_finding(job: tuple[int, int]) -> tuple[float, float, float, bool]:
    """2% carry a finding with a hazard ratio of 15. A carrier's true risk, the two estimates, and whether covered."""
    patients, rng = job[0], np.random.default_rng(job)
    rare = rng.random(patients) < 0.02
    death, censoring = rng.exponential(1 / (0.015 * 15.0**rare)), rng.uniform(12, 60, patients)
    rows = pl.DataFrame(rng.normal(size=(patients, 6)), schema=list("abcdef"))
    rows = rows.with_columns(rare=rare, months=np.minimum(death, censoring), dead=death < censoring)
    data = {"follow_up": "months", "event": "dead", "unit": "months"}
    model = survpath.fit(rows, {"data": data, "features": dict.fromkeys(["rare", *"abcdef"], "auto")})
    found, truth = model.restage([dict.fromkeys("abcdef", 0) | {"rare": 1}]).row(0, named=True), np.exp(-12 * 0.225)
    covered = found["individual_lower_12m"] <= truth <= found["individual_upper_12m"]
    return 1 - truth, 1 - found["individual_survival_12m"], 1 - found["survival_12m"], covered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=Path, help="the folder with hcc.csv, hcc.toml and hcc-paper.toml")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    repeats = 10 if args.quick else 100
    if args.cohorts:
        cascade_speed(args.cohorts)
        shuffled_features(args.cohorts, 5 * repeats)
    print(
        f"\n| No signal, {repeats} cohorts | Cascade splits | Fused map splits | Individual C (SD) |\n|---|---|---|---|"
    )
    for patients in (150, 1000):
        cascade, fused, c = np.array(
            run_jobs(without_signal, [(patients, s) for s in range(repeats)], label="No signal")
        ).T
        print(f"| {patients:,} patients | {cascade.mean():.0%} | {fused.mean():.0%} | {c.mean():.3f} ({c.std():.3f}) |")
    print("\n| Individual 12-month survival | Covered | Worst 5% | Best 5% | Mean width | Mean error |")
    print("|---" * 6 + "|")
    for bent in (False, True):
        for patients in (200, 2000):
            jobs = [(patients, bent, seed) for seed in range(max(8, repeats // 3))]
            *covers, width, error = np.mean(run_jobs(interval, jobs, label="Intervals"), axis=0)
            truth = "with an interaction" if bent else "additive"
            shares = " | ".join(f"{share:.0%}" for share in covers)
            print(f"| {patients:,} patients, {truth} | {shares} | {width:.3f} | {error:.3f} |")
    print("\n| A rare, strong finding | True risk | Individual | Node | Covered |" + "\n" + "|---" * 5 + "|")
    for patients in (600, 2000):
        jobs = [(patients, seed) for seed in range(repeats)]
        truth, own, of_node, covered = np.mean(run_jobs(rare_finding, jobs, label="Rare finding"), axis=0)
        print(f"| {patients:,} patients | {truth:.2f} | {own:.2f} | {of_node:.2f} | {covered:.0%} |")


if __name__ == "__main__":
    main()
