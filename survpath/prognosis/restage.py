"""Re-staging: the one route from visits to answers, for the library, the command and the clinic page."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.maps.map import OFF_MAP
from survpath.maps.routing import node_risks, route
from survpath.maps.table import node_table
from survpath.maps.wording import next_steps, paths_so_far
from survpath.prognosis.individual import Outlook
from survpath.prognosis.notes import notes, without_unseen_levels

if TYPE_CHECKING:
    from survpath.prognosis.model import Model


def restage(model: "Model", cohort: Cohort, rows: np.ndarray) -> pl.DataFrame:
    """The answers for some visits, in order, and a reason for each patient who has none of them."""
    usable = without_unseen_levels(cohort, model.columns)
    routes = route(model.map, usable)
    nodes, slices = routes.by_visit[rows], cohort.slice[rows]
    figures = node_table(model.map).select("node", pl.col("^.*_12m$"), "median_months", "key_node")
    by_node = figures.select(pl.all().gather(pl.Series(nodes).replace(OFF_MAP, None)))
    answers = pl.DataFrame(
        {
            "_patient": cohort.patient[rows].astype(int),
            "visit": cohort.visits["_when"].gather(rows),
            "slice": pl.Series(slices, dtype=pl.Int64).replace(0, None),
            **(_individual_columns(model.individual.predict(usable, rows)) if model.individual else {}),
            **by_node.drop("key_node").to_dict(),
            "risk": node_risks(model.map, nodes, slices),
            "key_node": by_node["key_node"],
            "path": paths_so_far(model.map, usable, routes, rows),
            "next": next_steps(model.map, usable, routes, rows),
            "note": notes(model, cohort, routes, rows),
        },
        nan_to_null=True,
    )
    everyone = cohort.patients.select("patient", _patient=pl.int_range(pl.len(), dtype=pl.Int64))
    no_visit = pl.when(pl.col("visit").is_null() & pl.col("slice").is_null() & pl.col("note").is_null())
    return (
        everyone.join(answers, on="_patient", how="left", maintain_order="left_right")
        .with_columns(note=no_visit.then(pl.lit("no visit on or before the date asked for")).otherwise("note"))
        .drop("_patient")
    )


def answered_rows(cohort: Cohort, *, history: bool) -> np.ndarray:
    """Each patient's latest visit and, for a history, the newest visit of each earlier slice."""
    latest = np.diff(cohort.patient, append=-1) != 0
    return np.flatnonzero(latest | (cohort.newest & (cohort.slice >= 1) & history))


def _individual_columns(outlook: Outlook) -> dict[str, np.ndarray | pl.Series]:
    lower, upper = outlook.band(12)
    return {
        "individual_survival_12m": outlook.survival(12)[:, 0].round(6),
        "individual_lower_12m": lower[:, 0].round(6),
        "individual_upper_12m": upper[:, 0].round(6),
        "individual_median_months": outlook.median().round(3),
        "individual_risk": outlook.risk.round(7),
        "drivers": outlook.drivers(),
    }
