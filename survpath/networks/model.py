"""What `network fit` saves and every other network command opens: a network and, if learned, how it reads patients."""

from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from survpath.cohort.cohort import Column
from survpath.cohort.study import Study
from survpath.errors import StudyError
from survpath.files.atomic import PathLike
from survpath.networks.core.network import Given, Network, Node, as_number
from survpath.networks.core.query import Answer, counterfactual, outlook, query
from survpath.networks.expert import records
from survpath.networks.guidelines.guideline import Guideline
from survpath.networks.risk.findings import Source

KIND = "network"


class Choice(msgspec.Struct, frozen=True):
    """The settings of the search."""

    bins: int
    penalty: float
    entry: float
    score: Literal["bic", "aic"]


class Training(msgspec.Struct, frozen=True):
    """How a risk network was learned. It holds no patient's row."""

    study: Study
    columns: dict[str, Column]
    sources: dict[str, Source]  # for each node that is read from the starting visit
    patients: int
    events: int  # up to the last horizon
    choice: Choice
    ranges: dict[str, tuple[float, float]] = {}  # of the numbers behind the findings
    landmark: float = 0.0  # every answer is for those alive at this month
    notes: list[str] = []
    guideline: Guideline | None = None
    advised_as: dict[str, list[str]] = {}  # the states of `treatment` that each of the guideline's options stands for


class NetworkModel(msgspec.Struct, frozen=True):
    """A Bayesian network to question and to predict with. Get one from `fit_network` or `load_network`."""

    network: Network
    training: Training | None = None  # None for a network that was written or imported

    def __repr__(self) -> str:
        learned = f", learned from {self.training.patients:,} patients" if self.training else ""
        return f"NetworkModel({len(self.network.nodes)} nodes, {len(self.network.arcs)} arcs{learned})"

    @property
    def horizons(self) -> list[float]:
        return [node.months for node in self.survival_nodes]

    @property
    def survival_nodes(self) -> list[Node]:
        return [node for node in self.network.nodes if node.role == "survival"]

    def query(self, target: str, given: Given | None = None, do: Given | None = None) -> Answer:
        """The target's probabilities on observing `given` and imposing `do`."""
        return query(self.network, target, given, do)

    def counterfactual(self, target: str, given: Given, do: Given) -> Answer:
        """For someone to whom `given` happened, the target's probabilities had `do` been imposed instead."""
        return counterfactual(self.network, target, given, do)

    def answer(self, given: Given | None = None, do: Given | None = None) -> dict[str, np.ndarray]:
        """For one patient, the probabilities of every node that is still open and may be predicted from `given`."""
        return outlook(self.network, given, do)

    def advised(self, given: Given) -> list[str]:
        """For a guideline's network, the states of `treatment` that it advises; none if `given` does not decide it."""
        if not self.training or not self.training.guideline:
            return []
        typed, values = {self.network[name].name: str(value) for name, value in given.items()}, dict[str, object]()
        for name, state in self.network.states_of(given).items():
            node, column = self.network[name], self.training.columns.get(name)
            if column and column.kind == "number":  # a band of values may lie on both sides of the guideline's limit
                values[name] = as_number(typed[name] if node.cuts else node.states[state])
            else:
                values[name] = node.states[state]
        return [name for option in self.training.guideline.advice(values) for name in self.training.advised_as[option]]

    def predict(
        self, patients: Any, *, alive_at: float | None = None, target: str | None = None, study: Any = None
    ) -> pl.DataFrame:
        """One row for each patient in a file, a frame or a list of dicts, from whatever is known about them.

        `alive_at` is a horizon that they have lived to, and `target` the one node to predict, which an expert network
        needs. `study` says how the data are laid out, if in several tables.
        """
        from survpath.networks.risk.prediction import predict

        if self.training:
            return predict(self, patients, alive_at, target, study)
        if alive_at or study:
            raise StudyError("Only a learned network takes --alive-at or --study. Name the columns after the nodes.")
        return records.predict(self.network, patients, target)

    def evidence(self, patients: Any) -> tuple[pl.Series, dict[str, np.ndarray]]:
        """The patients' IDs, and for each node that the table informs the position of their state (-1 if blank)."""
        from survpath.networks.risk.prediction import evidence

        return evidence(self, patients) if self.training else records.read(self.network, patients)[:2]

    def update(self, patients: Any, *, em_steps: int = 0) -> "NetworkModel":
        """The network after these patients, with its present tables as priors."""
        if self.training:
            raise StudyError("A learned network is not updated. Fit it again on all the patients, or recalibrate it.")
        return NetworkModel(records.update(self.network, patients, em_steps))

    def recalibrate(self, patients: Any) -> "NetworkModel":
        """The network with its death rates moved to those of another cohort."""
        from survpath.networks.risk.prediction import read_cohort, recalibrate

        return recalibrate(self, read_cohort(self, patients))

    def save(self, path: PathLike) -> None:
        """Write .json (everything), or the network alone as readable .toml or as .bif, .xmlbif or .net."""
        from survpath.networks.files import save_network

        save_network(self, path)
