"""Bayesian networks on the page: learned, written by experts, or behind a guideline. Any finding can be blank."""

from functools import partial

import numpy as np

from survpath.bedside.panel import Answer, CellError, Cells, Field, Form, Panel, Patients, Remark, Tabulator
from survpath.bedside.plot import Line, Plot
from survpath.cohort.sources.table import Upload
from survpath.cohort.study.names import Names
from survpath.errors import StudyError
from survpath.networks.core.network import ALIVE, DEAD, UNKNOWN, Node, show
from survpath.networks.model import NetworkModel
from survpath.report.theme import BLUE, VERMILION

_SET = "do:"  # before a node's name: the state is imposed, not observed
_GROUPS = {"finding": "Findings", "treatment": "Treatment received", "later": "What has happened since"}
_TOO_RARE = 0.01  # of such patients given a treatment, for the data to say what it would do


class NetworkPanel(Panel):
    verb = "predict"

    def __init__(self, model: NetworkModel) -> None:
        self.model, network = model, model.network
        self.title = network.title or "Network"
        self._is_guideline = bool(model.training and model.training.guideline)
        observed = sorted(network.nodes, key=lambda node: list(_GROUPS).index(_group(node)))
        causes = {parent for parent, _ in network.arcs}
        settable = [node for node in network.nodes if node.settable and node.name in causes and not node.months]
        fields = [_field(node, node.name, _GROUPS[_group(node)]) for node in observed]
        fields += [_field(node, _SET + node.name, "What if this were set") for node in settable]
        legend = "Leave blank whatever is not known: the answer averages over it."
        columns = [node.name for node in observed if not node.months]
        if training := model.training:  # its files are read as its cohort's was
            data, names = training.study.data, Names(training.study, training.columns)
            columns = [
                names.header(name) for name in (data.patient, data.time, *names.inputs(training.columns)) if name
            ]
        targets = [] if model.survival_nodes else network.names
        self.form = Form(f"network {id(self)}", fields, columns, legend, answers_blank=True, targets=targets)

    def about(self) -> list[str]:
        network, training = self.model.network, self.model.training
        size = f"A Bayesian network of {len(network.nodes)} nodes"
        if training is None:
            return [f"{size}, written or imported. Its answers are as good as its author’s tables."]
        learned = f"{size}, learned from {training.patients:,} patients with {training.events:,} deaths."
        return [" ".join([learned, *training.notes])]

    def answer(self, cells: Cells) -> Answer:
        network, survival = self.model.network, self.model.survival_nodes
        given, do = self._entered(cells[-1])
        typed = {name: value for name, value in cells[-1].items() if not name.startswith(_SET)}
        now = self.model.answer(given)
        instead, bounds, notes = self._what_if(given, do) if do else ({}, {}, [])
        columns = [now, instead] if instead else [now]
        shown = [node for node in network.nodes if any(node.name in column for column in columns)]
        start = max([0, *(node.months for node in survival if node.name in given)])
        died = any(given.get(node.name) == node.states[DEAD] for node in survival)
        landmark = self.model.training.landmark if self.model.training else 0
        entered = [] if died else self._curve("As entered", BLUE, start or landmark, now)
        lines = entered + self._curve("What if", VERMILION, landmark, instead)
        context = {
            "survival": [node for node in shown if node.role == "survival"],
            "outcomes": [node for node in shown if node.role == "outcome"],
            "others": [node for node in reversed(shown) if node.role in ("finding", "treatment")],
            "columns": columns,
            "bounds": bounds,
            "imposed": do,
            "plot": Plot.of(lines, survival[-1].months) if lines else None,
            "died": died,
            "advised": self.model.advised(typed) if self._is_guideline else None,
            "since": start or landmark,
            "given": [(_label(network[name]), _said(network[name], state)) for name, state in given.items()],
            "do": [(_label(network[name]), _said(network[name], state)) for name, state in do.items()],
            "blank": sum(node.role == "finding" and node.name not in given for node in network.nodes),
            "learned": bool(survival),
            "notes": notes,
            "label": _label,
            "said": _said,
        }
        return Answer("network.html", context)

    def tabulator(self, target: str | None = None, alive_at: float | None = None) -> Tabulator:
        """The rows of `survpath network predict`: one for each patient, from whatever is known."""
        return partial(self.model.predict, target=target, alive_at=alive_at)

    def patients(self, upload: Upload) -> Patients:
        ids, codes = self.model.evidence(upload)
        states = [
            [None if code == UNKNOWN else node.states[code] for code in codes[node.name].tolist()]
            for node in map(self.model.network.__getitem__, codes)
        ]
        return Patients(list(codes), [(patient, [row]) for patient, *row in zip(ids, *states, strict=True)])

    def _curve(self, label: str, colour: str, since: float, chances: dict[str, np.ndarray]) -> list[Line]:
        """Empty if `chances` say nothing of survival."""
        alive = {node.months: chances[node.name][ALIVE] for node in self.model.survival_nodes if node.name in chances}
        months, survival = np.array([since, *alive]), np.array([1, *alive.values()])
        return [Line(label, colour, months, survival, dashed=colour != BLUE)] if alive else []

    def _entered(self, cells: dict[str, str | None]) -> tuple[dict[str, str], dict[str, str]]:
        """The states observed and those imposed."""
        given: dict[str, str] = {}
        do: dict[str, str] = {}
        network = self.model.network
        for column, value in cells.items():
            try:
                states = network.states_of({column.removeprefix(_SET): value})
            except StudyError as error:
                raise CellError(Remark(0, column, str(error))) from None
            for name, state in states.items():
                (do if column.startswith(_SET) else given)[name] = network[name].states[state]
        return given, do

    def _what_if(
        self, given: dict[str, str], do: dict[str, str]
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], list[str]]:
        """Probabilities under `do`, their bounds if it is a counterfactual, and what to bear in mind."""
        model, network = self.model, self.model.network
        affected = network.descendants(do) - do.keys()
        earlier = {name: state for name, state in given.items() if name not in affected and name not in do}
        notes = []
        if model.training:
            usual = model.answer(earlier)
            for name, state in do.items():
                share = usual[name][network[name].states.index(state)]
                if share < _TOO_RARE:
                    return {}, {}, [f"almost no patient like this had {state}, so the data cannot say what it would do"]
                notes.append(f"in the cohort, about {share:.0%} of patients like this had {state}")
        if earlier == given:
            return {name: chances for name, chances in model.answer(given, do).items() if name in affected}, {}, notes
        tables = {name: model.counterfactual(name, given, do).table for name in affected}
        return (
            {name: table["probability"].to_numpy() for name, table in tables.items()},
            {name: table.select("lower_bound", "upper_bound").to_numpy() for name, table in tables.items()},
            notes,
        )


def _group(node: Node) -> str:
    return "later" if node.months else node.role if node.role in _GROUPS else "finding"


def _label(node: Node) -> str:
    return f"At {show(node.months)} months" if node.role == "survival" else node.label or node.name


def _said(node: Node, state: str) -> str:
    return {"0": "no", "1": "yes"}[state] if node.states == ["0", "1"] else state


def _field(node: Node, name: str, group: str) -> Field:
    if node.cuts and node.role == "finding":
        return Field(name, _label(node), group, "number", hint=f"cut at {', '.join(map(show, node.cuts))}")
    return Field(name, _label(node), group, choices=[(state, _said(node, state)) for state in node.states])
