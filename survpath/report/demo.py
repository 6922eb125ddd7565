"""The demonstration: a simulated cohort, taken from its visits to a model, a map and a report."""

from pathlib import Path

from survpath.analyses.cohort_report import analyse_cohort
from survpath.cohort.simulate import simulate
from survpath.errors import FileError
from survpath.files.atomic import PathLike
from survpath.report.charts import chart
from survpath.report.cohort import present
from survpath.report.figures import save_chart
from survpath.report.frame import Report

_PREFIXES = {"cascade": "", "fused": "fused-"}
_RESULTS = ("model.json", "map.svg", "map.png")
_REFITS = 50  # enough to show the idea, and a quarter of the wait


def demo(folder: PathLike = "survpath-demo", *, patients: int = 1000, seed: int = 0) -> Report:
    """Write the visits, the study, each map's model and picture, and the report. Only an earlier demo is replaced."""
    page = Path(folder, "report.html")
    files = {method: [Path(folder, prefix + name) for name in _RESULTS] for method, prefix in _PREFIXES.items()}
    # Simulation.write refuses to replace a study file that is not its own, so one that is there vouches for the rest.
    taken = [path for path in (page, *files["cascade"], *files["fused"]) if path.exists()]
    if taken and not Path(folder, "study.toml").exists():
        raise FileError(f"{taken[0]}: is not from an earlier demo, and would be replaced. Choose another folder.")
    analysis = analyse_cohort(*simulate(patients, seed=seed).write(folder), refits=_REFITS, seed=seed)
    for method, model in analysis.comparison.models.items():
        saved, *pictures = files[method]
        model.save(saved)
        drawn = chart(model)
        for picture in pictures:
            save_chart(drawn, picture, ppi=150)
    report = present(analysis, "Survival paths in a simulated liver cancer cohort")
    report.save(page)
    return report
