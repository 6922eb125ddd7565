"""Re-staging: the one route from visits to answers, for the library, the command and the clinic page."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from survpath.cohort import Cohort
from survpath.maps.map import OFF_MAP, SurvivalMap
from survpath.maps.routing import node_risks, route
from survpath.maps.table import node_table
from survpath.maps.wording import next_steps, paths_so_far
from survpath.model.notes import Note, RowNotes
from survpath.prognosis.individual import Individual, Outlook
from survpath.prognosis.notes import notes_on


@dataclass(frozen=True, eq=False)
class Restaged:
    """The answers for some visits, in order. `table` also gives a reason for each patient who has none of them."""

    table: pl.DataFrame
    nodes: np.ndarray
    outlook: Outlook | None
    steps: RowNotes  # what would move the patient
    notes: RowNotes


def restage(survival_map: SurvivalMap, individual: Individual | None, cohort: Cohort, rows: np.ndarray) -> Restaged:
    prepared = survival_map.schema.prepare(cohort)
    routes = route(survival_map, cohort)
    nodes = routes.by_visit[rows]
    outlook = individual.predict(prepared, rows) if individual else None
    steps = next_steps(survival_map, prepared, routes, rows)
    notes = notes_on(survival_map, individual, cohort, rows, nodes)
    figures = node_table(survival_map).select("node", pl.col("^.*_12m$"), "median_months", "key_node")
    by_node = figures.select(pl.all().gather(pl.Series(nodes).replace(OFF_MAP, None)))
    answers = pl.DataFrame(
        {
            "_patient": cohort.patient[rows].astype(int),
            "visit": cohort.visits["_when"].gather(rows),
            "slice": pl.Series(cohort.slice[rows], dtype=pl.Int64).replace(0, None),
            **(_individual_columns(outlook) if outlook else {}),
            **by_node.drop("key_node").to_dict(),
            "risk": node_risks(survival_map, nodes, cohort.slice[rows]),
            "key_node": by_node["key_node"],
            "path": paths_so_far(survival_map, prepared, routes, rows),
            "next": steps.column(),
            "note": notes.column(),
        },
        nan_to_null=True,
    )
    everyone = cohort.patients.select("patient", _patient=pl.int_range(pl.len(), dtype=pl.Int64))
    table = everyone.join(answers, on="_patient", how="left", maintain_order="left_right").drop("_patient")
    no_visit = pl.when(pl.all_horizontal(pl.col("visit", "slice", "note").is_null()))
    table = table.with_columns(note=no_visit.then(pl.lit(str(Note("no visit by then")))).otherwise("note"))
    return Restaged(table, nodes, outlook, steps, notes)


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
