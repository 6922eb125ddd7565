"""Re-staging: the one route from visits to answers, for the library, the command and the clinic page."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from survpath.cohort import Cohort
from survpath.cohort.series import chosen, taken
from survpath.durations import DAYS, MONTHS
from survpath.maps.map import Routes, SurvivalMap
from survpath.maps.routing import curves_in, node_medians, node_risks, route
from survpath.maps.table import by_horizon, median_columns
from survpath.maps.wording import next_steps, paths_so_far
from survpath.model.curves import Curves
from survpath.model.notes import RowNotes
from survpath.prognosis.individual import Individual
from survpath.prognosis.notes import notes_on
from survpath.prognosis.outlook import Outlook
from survpath.prognosis.question import Question

_INDIVIDUAL = "individual_"


@dataclass(frozen=True, eq=False)
class Restaged:
    """The answers for some visits of a cohort, in order."""

    map: SurvivalMap
    estimator: Individual | None
    cohort: Cohort
    rows: np.ndarray
    question: Question

    @cached_property
    def nodes(self) -> np.ndarray:
        return self._routes.by_visit[self.rows]

    @cached_property
    def outlook(self) -> Outlook | None:
        return Outlook.of(self.estimator, self._prepared, self.rows) if self.estimator else None

    @cached_property
    def since(self) -> np.ndarray:
        """The months after each visit from which its figures count."""
        if self.question.alive_on is None:
            return np.zeros(len(self.rows))
        return self.question.months_since(self.cohort, self.rows)

    @cached_property
    def steps(self) -> RowNotes:
        """What would move the patient."""
        return next_steps(self.map, self._prepared, self._routes, self.rows)

    @cached_property
    def notes(self) -> RowNotes:
        asked = self.cohort, self.rows, self.nodes, self.question, self.since
        return notes_on(self.map, self.estimator, *asked, self._node_figures.survival)

    def node_curves(self, months: np.ndarray) -> Curves:
        return curves_in(self.map, self.nodes, months, self.since)

    def best_curves(self, months: np.ndarray) -> Curves:
        """The individual estimate's or, in a model without one, the node's."""
        return self.outlook.curves(months, self.since) if self.outlook else self.node_curves(months)

    @cached_property
    def node_names(self) -> pl.Series:
        return chosen([node.name for node in self.map.nodes], self.nodes)

    @cached_property
    def absences(self) -> pl.DataFrame:
        """Every patient and their number, with why they have no visit, if so."""
        absent, refusals = RowNotes(len(self.cohort)), self.cohort.refusals
        absent.add(refusals.is_not_null(), "unreadable", reason=refusals)
        absent.add(refusals.is_null().to_numpy() & (np.diff(self.cohort.first_visit) == 0), "no visit by then")
        number = pl.int_range(pl.len(), dtype=pl.Int64)
        return self.cohort.patients.select(
            "patient", _patient=number, _absent=absent.column(), _refused=refusals.is_not_null()
        )

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row a visit, and one with the reason for each patient who has none."""
        vocabulary, months = self.map.vocabulary, np.array(self.question.horizons)
        say, slices = partial(vocabulary.say, label_columns=False), self.cohort.slice[self.rows]
        patients, elapsed = self.cohort.patient[self.rows], self.question.months_since(self.cohort, self.rows)
        columns = {
            "patient": taken(self.cohort.patients["patient"], patients),
            "visit": taken(self.cohort.visits["_when"], self.rows),
            "slice": pl.Series(slices, dtype=pl.Int64).set(pl.Series(slices == 0), None),
            **(self._individual_columns(self.outlook, months) if self.outlook else {}),
            "node": self.node_names,
            **by_horizon(self._node_figures[:, 1:], months),
            **median_columns(node_medians(self.map, self.nodes, self.since), vocabulary.unit),
            "risk": node_risks(self.map, self.nodes, slices),
            "key_node": chosen(self.map.flags, self.nodes),
            "path": paths_so_far(self.map, self._prepared, self._routes, self.rows),
            "next": self.steps.column(say),
            **{f"{unit}_since_visit": (elapsed * unit.per_month).round(3) for unit in (MONTHS, vocabulary.unit)},
            "note": self.notes.column(say),
        }
        answers = pl.DataFrame(columns, nan_to_null=True)
        if np.count_nonzero(np.bincount(patients)) == len(self.cohort) and (np.diff(patients) >= 0).all():
            return answers  # nobody is absent
        answers = answers.drop("patient").with_columns(_patient=patients.astype(int))
        table = self.absences.join(answers, on="_patient", how="left", maintain_order="left_right")
        return table.with_columns(note=pl.coalesce("_absent", "note")).drop("_patient", "_absent", "_refused")

    @property
    def months(self) -> np.ndarray:
        """The times at which the model keeps its curves, and the horizons that lie among them."""
        grids = [node.prognosis.months for node in self.map.nodes] + ([self.outlook.months] if self.outlook else [])
        grid = max(grids, key=len)
        others = [each for each in self.question.horizons if each < grid[-1] and not np.isclose(grid, each).any()]
        return np.union1d(grid, others)

    def curve_table(self) -> pl.DataFrame:
        """A row for each visit and time, as far as the individual estimate or the node reaches."""
        months, figures = self.months, {}
        if self.outlook:
            own = self.outlook.curves(months, self.since).figures
            figures = {_INDIVIDUAL + name: values.round(6) for name, values in own.items()}
        figures |= self.node_curves(months).figures
        survival = [values for name, values in figures.items() if name.endswith("survival")]
        visit, time = np.nonzero(~np.isnan(survival).all(axis=0))
        columns = {
            "patient": self.cohort.patients["patient"].gather(self.cohort.patient[self.rows][visit]),
            "visit": self.cohort.visits["_when"].gather(self.rows[visit]),
            "node": self.node_names.gather(visit),
            "months": months[time],
            **({"days": (months[time] * DAYS.per_month).round(6)} if self.map.vocabulary.unit == DAYS else {}),
            **{name: values[visit, time] for name, values in figures.items()},
        }
        return pl.DataFrame(columns, nan_to_null=True)

    @cached_property
    def _prepared(self) -> Cohort:
        return self.map.schema.prepare(self.cohort)

    @cached_property
    def _node_figures(self) -> Curves:
        """At month 0, where a blank means that nobody got so far, and then at each horizon."""
        return self.node_curves(np.array([0, *self.question.horizons]))

    @cached_property
    def _routes(self) -> Routes:
        return route(self.map, self._prepared)

    def _individual_columns(self, outlook: Outlook, months: np.ndarray) -> dict[str, np.ndarray | pl.Series]:
        vocabulary = self.map.vocabulary
        curves = outlook.curves(months, self.since).each(lambda values: values.round(6))
        medians = median_columns(outlook.median(self.since), vocabulary.unit, _INDIVIDUAL)
        visits = self.cohort.patient[self.rows], self.cohort.day[self.rows]
        untreated = {
            f"earlier {name}": self.cohort.treatments_before(name, *visits) == 0
            for name in self.cohort.study.treatments
        }
        ways = ("better", "worse"), ("less likely", "more likely")  # a competing event may be welcome
        drivers = (
            cause.drivers(vocabulary.label, untreated, way) for cause, way in zip(outlook.causes, ways, strict=False)
        )
        return {
            **by_horizon(curves, months, _INDIVIDUAL),
            **{name: values.round(3) for name, values in medians.items()},
            "individual_risk": outlook.risk.round(7),
            **dict(zip(("drivers", "competing_drivers"), drivers, strict=False)),
        }


def answered_rows(cohort: Cohort, *, history: bool, every_visit: bool) -> np.ndarray:
    """Each patient's latest visit and, for a history, the newest visit of each earlier slice."""
    latest = np.diff(cohort.patient, append=-1) != 0
    return np.flatnonzero(latest | every_visit | (cohort.newest & (cohort.slice >= 1) & history))
