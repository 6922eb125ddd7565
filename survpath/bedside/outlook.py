"""Re-staging on the page."""

from typing import Any

import numpy as np

from survpath import staging
from survpath.bedside.panel import Answer, Cells, Panel, Patients, Tabulator
from survpath.bedside.prefill import patients_in
from survpath.bedside.rendering import templates
from survpath.bedside.visits import TREATMENT, VisitForm
from survpath.charts.map_layout import Place, lay_out
from survpath.charts.plot import Line, Plot
from survpath.charts.theme import BLUE, INK
from survpath.cohort import Names
from survpath.cohort.sources.table import Upload
from survpath.maps.map import OFF_MAP, ROOT, Node
from survpath.model.notes import worded
from survpath.prognosis.individual import Outlook
from survpath.prognosis.model import Model

_SAID_ABOVE = ("median not reached", "net survival")


class OutlookPanel(Panel):
    title = "Outlook"
    verb = "restage"

    def __init__(self, model: Model) -> None:
        self.model, study = model, model.study
        names = Names(study, model.schema.columns)
        own = [
            name
            for text in study.staging.expressions()
            for name in ([text] if text in model.schema.columns else names.read_by(text))
        ]
        groups = {
            "Findings": [name for read in names.features.values() for name in read],
            "For staging": [
                name for name in map(names.spell, [*staging.inputs(study), *own]) if name in model.schema.columns
            ],
            TREATMENT: names.treatment_columns if study.data.time else [],
        }
        self.visits = VisitForm(model.schema, groups)
        self.form = self.visits.form
        self.layout = lay_out(model.map, width=700, height=300)
        macros: Any = templates.get_template("map.html").module
        self.backdrop = macros.backdrop(self.layout, study.slices.months)

    def answer(self, cells: Cells) -> Answer:
        cohort, doubts = self.visits.read(cells)
        found = self.model.assess(cohort, np.arange(cohort.visits.height))
        rows = found.table.to_dicts()
        position = int(found.nodes[-1])
        node = None if position == OFF_MAP else self.model.map.nodes[position]
        systems = list(staging.stage(cohort).values())
        lines = _lines(node, found.outlook)
        labelled = self.visits.labelled
        context = {
            "now": rows[-1],
            "rows": rows,
            "node": node,
            "plot": Plot.of(lines) if lines else None,
            "notes": [*worded(self.model.cautions), *map(labelled, found.notes.of_row(-1, without=_SAID_ABOVE))],
            "steps": list(map(labelled, found.steps.of_row(-1))),
            "flags": self.model.map.keys_of(position),
            "systems": [(system, system.label.to_list(), system.why_not(len(rows) - 1)) for system in systems],
            "layout": self.layout,
            "backdrop": self.backdrop,
            "places": self._path(cohort.slice, found.nodes),
            "drawn": position in self.layout.places,
            "findings": self.visits.findings(cohort),
            "individual": self.model.individual is not None,
            "when": self.visits.when,
            "labelled": labelled,
        }
        return Answer("outlook.html", context, doubts)

    def tabulator(self, history: bool | None = None, as_of: str | None = None) -> Tabulator:
        """The rows of `survpath restage`. `history` is on by default for visits sent as JSON, and off for a file."""
        return lambda source: self.model.restage(
            source, history=not isinstance(source, Upload) if history is None else history, as_of=as_of
        )

    def patients(self, upload: Upload) -> Patients:
        return patients_in(self.visits, upload)

    def _path(self, slices: np.ndarray, visited: np.ndarray) -> list[Place]:
        """From the root. A cascade's path also runs through the slices that the patient missed."""
        nodes = self.model.map.nodes
        newest = {slice_: node for slice_, node in zip(slices, visited.tolist(), strict=True) if node != OFF_MAP}
        path = list(newest.values())
        if path and self.model.map.method == "cascade":
            path = path[-1:]
            while parent := nodes[path[0]].parent:
                path.insert(0, parent)
        return [self.layout.places[node] for node in dict.fromkeys([ROOT, *path]) if node in self.layout.places]


def _lines(node: Node | None, outlook: Outlook | None) -> list[Line]:
    lines = [Line.of(node, BLUE)] if node else []
    if outlook and np.isfinite(outlook.risk[-1]):
        lines.append(Line("Individual estimate", INK, *outlook.curve(-1), dashed=True))
    return lines
