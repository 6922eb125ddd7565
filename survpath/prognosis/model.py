"""The model: a map and, by default, an individual estimator."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import Cohort, Study, columns_of
from survpath.durations import Length
from survpath.errors import expect
from survpath.maps.map import SurvivalMap
from survpath.maps.table import node_table
from survpath.model.notes import Note
from survpath.model.saved import Saved
from survpath.model.schema import Schema
from survpath.prognosis.individual import Individual
from survpath.prognosis.question import Question
from survpath.prognosis.restage import Restaged, answered_rows


class HeldOut(msgspec.Struct, frozen=True):
    """One system's cross-validated Harrell's C, averaged over slices, with its 95% interval."""

    system: str
    c_index: float
    lower: float
    upper: float
    observed_expected: float | None = None  # at the first horizon
    calibration_slope: float | None = None


class Moved(msgspec.Struct, frozen=True):
    system: str
    observed_expected: float  # before
    slope: float | None  # before; None if it was left as it was


class Recalibration(msgspec.Struct, frozen=True):
    patients: int
    events: int
    horizon: float
    systems: list[Moved]
    doubts: list[str] = []  # about those patients' columns


class Model(Saved, frozen=True, eq=False):
    KIND = "model"

    patients: int
    deaths: int
    competing: int
    map: SurvivalMap
    individual: Individual | None = None
    held_out: list[HeldOut] = []  # empty unless measured
    recalibrations: list[Recalibration] = []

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
        return [Note("refit")] * self.map.looks_ahead + self.schema.cautions

    def read(
        self, visits: Any, *, as_of: Any = None, alive_on: Any = None, study: Any = None, extra: Iterable[str] = ()
    ) -> Cohort:
        """New visits, parsed and sliced as the training cohort was."""
        include = columns_of(self.study.data.include) if self.study.data.include else []
        extra = [*extra, *include]
        return self.schema.visits(visits, as_of=as_of, alive_on=alive_on, layout=study, extra=extra, recorded=True)

    def restage(self, visits: Any, **settings: Any) -> pl.DataFrame:
        """One row per patient, for the latest visit. The settings are those of `ask`."""
        return self.ask(visits, **settings).table

    def curves(self, visits: Any, **settings: Any) -> pl.DataFrame:
        """The whole curves behind those rows, with their bands: one row per visit and time."""
        return self.ask(visits, **settings).curve_table()

    def ask(
        self,
        visits: Any,
        *,
        horizons: Length | Iterable[Length] | None = None,
        history: bool = False,
        every_visit: bool = False,
        as_of: Any = None,
        alive_on: Any = None,
        study: Any = None,
    ) -> Restaged:
        """`visits` is a file, a Polars or pandas frame, a list of dicts or a `Cohort`, and needs no outcomes.

        `horizons` are months, or text such as "28d". `history` answers for each slice that has a visit, and
        `every_visit` for each visit. `as_of` (a date, "today" or a time as the file counts it) ignores later visits.
        So does `alive_on`, and the figures then count from it, given that the patient was free of the outcome.
        `study` gives the layout of visits that come in several tables, or differ from the training file's.
        """
        question = Question(self.schema.horizons_for(horizons), as_of, alive_on)
        cohort = self.read(visits, as_of=as_of, alive_on=alive_on, study=study)
        return self.assess(cohort, answered_rows(cohort, history=history, every_visit=every_visit), question)

    def assess(self, cohort: Cohort, rows: np.ndarray, question: Question | None = None) -> Restaged:
        """The same for chosen visits of a cohort that has been read."""
        return Restaged(self.map, self.individual, cohort, rows, question or Question(self.schema.horizons_for(None)))

    def nodes(self, horizons: Length | Iterable[Length] | None = None) -> pl.DataFrame:
        """The map as a table, with one row per node."""
        return node_table(self.map, horizons)

    def chart(self) -> Any:
        """The map as an Altair chart: slices across, median survival up, one colour a path."""
        from survpath.charts.map_chart import map_chart

        return map_chart(self.map)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.chart()._repr_mimebundle_(**options)


def restage(model: Model | str | os.PathLike[str], visits: Any, **settings: Any) -> pl.DataFrame:
    """`Model.restage`, for a model or its file."""
    return as_model(model).restage(visits, **settings)


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    expect(model, Model | str | os.PathLike, "a model from fit, or its file")
    return model if isinstance(model, Model) else Model.load(model)


def map_of(model: Model | SurvivalMap) -> SurvivalMap:
    """Whatever takes a map takes its model too."""
    expect(model, Model | SurvivalMap, "a model from fit or survpath.load, or its map")
    return model.map if isinstance(model, Model) else model
