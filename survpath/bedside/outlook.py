"""Re-staging on the page. Every figure comes from the model's own `restage`, or from the curves behind it."""

from typing import Any

import numpy as np

from survpath import staging, words
from survpath.bedside.panel import Answer, Cells, Panel, Patients, Tabulator
from survpath.bedside.plot import Line, Plot
from survpath.bedside.prefill import patients_in
from survpath.bedside.rendering import templates
from survpath.bedside.visits import TREATMENT, VisitForm
from survpath.cohort.cohort import Cohort
from survpath.cohort.sources.table import Upload
from survpath.cohort.study.names import Names
from survpath.maps.map import ROOT, Node
from survpath.prognosis.model import REFIT, Model
from survpath.prognosis.notes import without_unseen_levels
from survpath.prognosis.restage import restage
from survpath.report import map_words
from survpath.report.map_layout import Place, lay_out
from survpath.report.theme import BLUE, INK
from survpath.staging.systems import built_in

_SAID_ABOVE = ("the node's median was not reached", "survival is as if")


class OutlookPanel(Panel):
    title = "Outlook"
    verb = "restage"

    def __init__(self, model: Model) -> None:
        self.model, study = model, model.study
        names = Names(study, model.columns)
        treatments = [name for read in names.treatments.values() for name in read]
        own = [
            name
            for text in study.staging.expressions()
            for name in ([text] if text in model.columns else names.read_by(text))
        ]
        groups = {
            "Findings": [name for read in names.features.values() for name in read],
            "For staging": [name for name in map(names.spell, [*staging.inputs(study), *own]) if name in model.columns],
            TREATMENT: treatments if study.data.time else [],
        }
        self.visits = VisitForm(study, model.columns, groups, ranges=model.ranges, flags=model.flags, dated=model.dated)
        self.form = self.visits.form
        self.layout = lay_out(model.map, width=700, height=300)
        macros: Any = templates.get_template("map.html").module
        self.backdrop = macros.backdrop(self.layout, study.slices.months)
        self.positions = {node.name: position for position, node in enumerate(model.map.nodes)}

    def about(self) -> list[str]:
        model, slices = self.model, self.model.study.slices
        cohort = (
            f"A {map_words.METHODS[model.map.method].removesuffix(' map')} map of {model.patients:,} patients, of whom "
            f"{model.deaths:,} died. It covers visits up to month {(slices.count - 1) * slices.months:g}."
        )
        titles = {name: system.title for name, system in built_in(model.study.staging).items()}
        titles |= map_words.METHODS | {"cox": "Cox model"}
        scores = [
            f"{titles.get(score.system, score.system)} {words.interval(score.c_index, score.lower, score.upper)}"
            for score in model.held_out
        ]
        if not scores:
            return [f"{cohort} Its accuracy on held-out patients has not been measured (fit --validate does that)."]
        return [f"{cohort} C-index on held-out patients (0.5 is chance, 1 is perfect): {'; '.join(scores)}."]

    def answer(self, cells: Cells) -> Answer:
        cohort, doubts = self.visits.read(cells)
        rows = restage(self.model, cohort, np.arange(cohort.visits.height)).to_dicts()
        now, nodes, labelled = rows[-1], self.model.map.nodes, self.visits.labelled
        position = self.positions.get(now["node"])
        node = None if position is None else nodes[position]
        systems = list(staging.stage(cohort).values())
        lines = self._lines(cohort, node)
        notes = [
            labelled(note) for note in (now["note"] or "").split("; ") if note and not note.startswith(_SAID_ABOVE)
        ]
        context = {
            "now": now,
            "rows": rows,
            "node": node,
            "plot": Plot.of(lines) if lines else None,
            "notes": [REFIT, *notes] if self.model.map.looks_ahead else notes,
            "flags": [key for key in self.model.map.key_nodes if key.node == position and not key.lacks],
            "systems": [(system, system.label.to_list(), system.why_not(len(rows) - 1)) for system in systems],
            "layout": self.layout,
            "backdrop": self.backdrop,
            "places": self._path(rows),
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

    def _lines(self, cohort: Cohort, node: Node | None) -> list[Line]:
        lines = []
        if node:
            curve = node.prognosis
            lines.append(Line(f"Node {node.name}", BLUE, curve.months, curve.survival, curve.lower, curve.upper))
        if individual := self.model.individual:
            outlook = individual.predict(without_unseen_levels(cohort, self.model.columns), cohort.first_visit[1:] - 1)
            months = individual.months
            survival, (lower, upper) = outlook.survival(months)[0], outlook.band(months)
            if np.isfinite(survival).any():
                lines.append(Line("Individual estimate", INK, months, survival, lower[0], upper[0], dashed=True))
        return lines

    def _path(self, rows: list[dict[str, Any]]) -> list[Place]:
        """From the root. A cascade's path also runs through the slices that the patient missed."""
        nodes = self.model.map.nodes
        path = list({row["slice"]: self.positions[row["node"]] for row in rows if row["node"]}.values())
        if path and self.model.map.method == "cascade":
            path = path[-1:]
            while parent := nodes[path[0]].parent:
                path.insert(0, parent)
        return [self.layout.places[node] for node in dict.fromkeys([ROOT, *path]) if node in self.layout.places]
