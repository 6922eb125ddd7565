"""The demonstration: a simulated cohort, taken from its visits to a model, a map and a report."""

from pathlib import Path

import msgspec
import polars as pl

from survpath.cohort.simulate import simulate
from survpath.errors import FileError
from survpath.files.atomic import PathLike
from survpath.prognosis.model import HeldOut
from survpath.report.charts import chart
from survpath.report.cohort import present
from survpath.report.figures import save_chart
from survpath.report.frame import Report
from survpath.validation.predictors import HELD_OUT
from survpath.workflows.cohort_report import analyse_cohort

_RESULTS = ("model.json", "map.svg", "map.png", "report.html")


def demo(folder: PathLike = "survpath-demo", *, patients: int = 1500, seed: int = 0) -> Report:
    """Write visits.csv, study.toml, model.json, map.svg, map.png and report.html. Only an earlier demo is replaced."""
    model, *pictures, page = results = [Path(folder, name) for name in _RESULTS]
    # Simulation.write refuses to replace a study file that is not its own, so one that is there vouches for the rest.
    if not Path(folder, "study.toml").exists() and (taken := [path for path in results if path.exists()]):
        raise FileError(f"{taken[0]}: is not from an earlier demo, and would be replaced. Choose another folder.")
    visits, study = simulate(patients, seed=seed).write(folder)
    analysis = analyse_cohort(visits, study, seed=seed)
    report = present(analysis, "Survival paths in a simulated liver cancer cohort")
    scores = analysis.comparison.overall.filter(pl.col("system").is_in(["cascade", "individual"]), cohort=HELD_OUT)
    held_out = [HeldOut(*row) for row in scores.select("system", "c_index", "lower", "upper").drop_nulls().rows()]
    fitted = msgspec.structs.replace(analysis.comparison.models["cascade"], held_out=held_out)
    fitted.save(model)
    for picture in pictures:
        save_chart(chart(fitted), picture, ppi=150)
    report.save(page)
    return report
