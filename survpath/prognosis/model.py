"""The model: a map and, by default, an individual estimator."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import Cohort, Study, columns_of
from survpath.errors import expect
from survpath.maps.map import SurvivalMap
from survpath.maps.table import node_table
from survpath.model.notes import Note
from survpath.model.saved import Saved
from survpath.model.schema import Schema
from survpath.prognosis.individual import Individual
from survpath.prognosis.restage import Restaged, answered_rows, restage


class HeldOut(msgspec.Struct, frozen=True):
    """One system's cross-validated Harrell's C, averaged over slices, with its 95% interval."""

    system: str
    c_index: float
    lower: float
    upper: float


class Model(Saved, frozen=True, eq=False):
    KIND = "model"

    patients: int
    deaths: int
    competing: int
    map: SurvivalMap
    individual: Individual | None = None
    held_out: list[HeldOut] = []  # empty unless measured

    def __repr__(self) -> str:
        estimator = "with" if self.individual else "without"
        return f"Model({self.map.method} map of {len(self.map.nodes) - 1} nodes, {estimator} an individual estimator)"

    @property
    def schema(self) -> Schema:
        return self.map.schema

    @property
    def study(self) -> Study:
        return self.schema.study

    @property
    def cautions(self) -> list[Note]:
        return [Note("refit")] if self.map.looks_ahead else []

    def read(self, visits: Any, *, as_of: Any = None, study: Any = None, extra: Iterable[str] = ()) -> Cohort:
        """New visits, parsed and sliced as the training cohort was."""
        include = columns_of(self.study.data.include) if self.study.data.include else []
        return self.schema.visits(visits, as_of=as_of, layout=study, extra=[*extra, *include])

    def restage(self, visits: Any, *, history: bool = False, as_of: Any = None, study: Any = None) -> pl.DataFrame:
        """One row per patient for the latest visit or, with `history`, one per patient and slice that has a visit.

        `visits` is a file, a Polars or pandas frame, a list of dicts or a `Cohort`, and needs no outcomes.
        `as_of`, a date or a number on the study's clock, ignores later visits. `study` gives the layout of
        visits that come in several tables, or differ from the training file's.
        """
        cohort = self.read(visits, as_of=as_of, study=study)
        return self.assess(cohort, answered_rows(cohort, history=history)).table

    def assess(self, cohort: Cohort, rows: np.ndarray) -> Restaged:
        """The same for chosen visits, with the curves and notes behind the table."""
        return restage(self.map, self.individual, cohort, rows)

    def nodes(self) -> pl.DataFrame:
        """The map as a table, with one row per node."""
        return node_table(self.map)

    def chart(self) -> Any:
        """The map as an Altair chart: slices across, median survival up, one colour a path."""
        from survpath.charts.map_chart import map_chart

        return map_chart(self.map)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.chart()._repr_mimebundle_(**options)


def map_of(model: Model | SurvivalMap) -> SurvivalMap:
    """Whatever takes a map takes its model too."""
    expect(model, Model | SurvivalMap, "a model from fit or survpath.load, or its map")
    return model.map if isinstance(model, Model) else model
