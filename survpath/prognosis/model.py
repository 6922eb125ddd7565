"""The model: a map, the study that made it and, by default, an individual estimator."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, get_args

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort, Column
from survpath.cohort.expressions import columns_of
from survpath.cohort.reading import read_visits
from survpath.cohort.study import Study
from survpath.errors import NotEstimableError, StudyError, SurvpathWarning, suggest
from survpath.files import saved
from survpath.files.atomic import PathLike
from survpath.maps.growing import grow, require_basics
from survpath.maps.map import Method, SurvivalMap
from survpath.maps.table import node_table
from survpath.prognosis.design import rounded_outwards
from survpath.prognosis.individual import Individual
from survpath.prognosis.restage import answered_rows, restage
from survpath.prognosis.training import as_teacher, fit_individual

if TYPE_CHECKING:
    import altair

REFIT = (
    "This cascade should be refitted. An earlier survpath counted its survival from each slice's newest visit, which "
    "is often the newest because the patient then died. Its nodes' figures may be too low, and its splits spurious."
)


class HeldOut(msgspec.Struct, frozen=True):
    """One system's cross-validated Harrell's C, averaged over slices, with its 95% interval."""

    system: str
    c_index: float
    lower: float
    upper: float


class Model(msgspec.Struct, frozen=True, eq=False):
    study: Study
    columns: dict[str, Column]
    ranges: dict[str, tuple[float, float]]  # of each numeric column in training
    flags: list[str]  # the numeric columns that held only 0 and 1
    dated: bool  # whether visits have dates, not numbers
    patients: int
    deaths: int
    competing: int
    map: SurvivalMap
    individual: Individual | None = None
    held_out: list[HeldOut] = []  # empty unless measured

    def __repr__(self) -> str:
        estimator = "with" if self.individual else "without"
        return f"Model({self.map.method} map of {len(self.map.nodes) - 1} nodes, {estimator} an individual estimator)"

    def read(self, visits: Any, *, as_of: Any = None, study: Any = None, extra: Iterable[str] = ()) -> Cohort:
        """New visits, parsed and sliced as the training cohort was."""
        include = columns_of(self.study.data.include) if self.study.data.include else []
        return read_visits(visits, self.study, self.columns, as_of=as_of, extra=[*extra, *include], layout=study)

    def require_same_study(self, cohort: Cohort) -> None:
        """Refuse a cohort that was read in a way that gives this model's nodes another meaning."""
        for table in ("slices", "features", "derived", "treatments"):
            if self.study.meaning_of(table) != cohort.study.meaning_of(table):
                raise StudyError(
                    f"The model was fitted with another [{table}] than these data were read with. "
                    "Read them with the model's own study."
                )
        for name in cohort.feature_inputs:
            ours, theirs = self.columns[name], cohort.columns[name]
            spellings = {*ours.levels, *theirs.levels}
            if ours.kind != theirs.kind or len({level.casefold() for level in spellings}) < len(spellings):
                raise StudyError(f"'{name}' is written otherwise than in training. Read the data with `model.read`.")

    def restage(self, visits: Any, *, history: bool = False, as_of: Any = None, study: Any = None) -> pl.DataFrame:
        """One row per patient for the latest visit or, with `history`, one per patient and slice that has a visit.

        `visits` is a file, a Polars or pandas frame, a list of dicts or a `Cohort`, and needs no outcomes.
        `as_of`, a date or a number on the study's clock, ignores later visits. `study` gives the layout of
        visits that come in several tables, or differ from the training file's.
        """
        if isinstance(visits, Cohort) and as_of is not None:
            raise TypeError("as_of applies while visits are read: pass the file or frame, not a Cohort")
        cohort = visits if isinstance(visits, Cohort) else self.read(visits, as_of=as_of, study=study)
        self.require_same_study(cohort)
        return restage(self, cohort, answered_rows(cohort, history=history))

    def nodes(self) -> pl.DataFrame:
        """The map as a table, with one row per node."""
        return node_table(self.map)

    def save(self, path: PathLike) -> None:
        saved.save(self, "model", path)

    def chart(self) -> "altair.TopLevelMixin":
        """The map as an Altair chart: slices across, median survival up, one colour a path."""
        from survpath.report.map_chart import map_chart

        return map_chart(self.map, slice_months=self.study.slices.months)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.chart()._repr_mimebundle_(**options)


def fit(cohort: Cohort, *, method: Method | None = None, individual: bool | Individual = True) -> Model:
    """Grow a map and, unless `individual` is False, fit the individual estimator (or keep one fitted on it before).

    Without a `method` the map is fused or, if deaths are too few for the estimator that it learns from, a cascade.
    """
    if method is not None and method not in get_args(Method):
        raise StudyError(f"Unknown method '{method}'. {suggest(method, get_args(Method))}")
    require_basics(cohort)
    estimator = individual if isinstance(individual, Individual) else None
    if estimator is None and (individual or method != "cascade"):
        try:
            estimator = fit_individual(cohort)
        except NotEstimableError as error:
            if method == "fused":
                raise NotEstimableError(f"{error} A fused map learns from it, so use the cascade.") from None
            instead = "The model has the map alone." if method else "A fused map learns from it, so this is a cascade."
            warnings.warn(f"{error} {instead}", SurvpathWarning, stacklevel=2)
    survival_map = grow(cohort, as_teacher(estimator, cohort) if estimator and method != "cascade" else None)
    measured = [cohort.visits[name] for name, column in cohort.columns.items() if column.kind == "number"]
    ranges = {values.name: rounded_outwards(*_extremes(values)) for values in measured if values.count()}
    within_unit = [cohort.visits[name] for name, (low, high) in ranges.items() if {low, high} <= {0, 1}]
    return Model(
        study=cohort.study.for_saving(),
        columns=cohort.columns,
        ranges=ranges,
        flags=[values.name for values in within_unit if ((values == 0) | (values == 1)).all()],
        dated=cohort.visits["_when"].dtype == pl.Date,
        patients=len(cohort),
        deaths=int(cohort.event[cohort.first_visit[1:] - 1].sum()),
        competing=int(cohort.competing[cohort.first_visit[1:] - 1].sum()),
        map=survival_map,
        individual=estimator if individual else None,
    )


def load(path: PathLike) -> Model:
    """Open a saved model."""
    model = saved.load(Model, "model", path)
    if model.map.looks_ahead:
        warnings.warn(f"{path}: {REFIT}", SurvpathWarning, stacklevel=2)
    return model


def _extremes(values: pl.Series) -> list[float]:
    return np.array([values.min(), values.max()], dtype=float).tolist()
