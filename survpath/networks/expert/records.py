"""Tables whose columns are named after a network's nodes: to update its tables from, or to predict for."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort import fold
from survpath.cohort.cells.words import MISSING, as_text, distinct, translate
from survpath.cohort.sources.opening import open_table
from survpath.cohort.study.data import Source
from survpath.errors import DataError, StudyError, SurvpathWarning
from survpath.model.notes import RowNotes
from survpath.networks.core import tables
from survpath.networks.core.answers import answers, refuse_misspelt
from survpath.networks.core.network import UNKNOWN, Network

_ID_HEADERS = ("patient", "patient_id", "id")


def update(network: Network, data: Any, em_steps: int = 0) -> Network:
    _, codes, strange = read(network, data)
    for name, values in strange.items():
        row = values.is_not_null().arg_true()[0]
        raise DataError(
            f"Data row {row + 1}, column '{name}': '{values[row]}' is not a state of that node. Correct it, or add it "
            f"to the states ({', '.join(network[name].states)})."
        )
    if absent := [name for name in network.names if name not in codes]:
        warnings.warn(f"The data have no column for: {', '.join(absent)}.", SurvpathWarning, stacklevel=3)
    return tables.update(network, codes, em_steps)


def predict(network: Network, data: Any, target: str | None) -> pl.DataFrame:
    named = [network[target]] if target else network.survival_nodes
    if not named:
        raise StudyError(f"Say which node to predict with --target. Choose from: {', '.join(network.names[:30])}.")
    patients, codes, strange = read(network, data)
    start = min((node.months for node in named if node.months), default=np.inf)
    codes = {name: states for name, states in codes.items() if name != named[0].name and network[name].months < start}
    if not codes:
        raise DataError(f"No column names a node that is known before '{named[0].name}'. Check the headers.")
    strange = {name: strange[name] for name in codes if name in strange}
    return answers(network, patients, codes, named, strange, RowNotes(len(patients)))


def read(network: Network, data: Any) -> tuple[pl.Series, dict[str, np.ndarray], dict[str, pl.Series]]:
    """The patients' IDs (or else row numbers), their states, and the values that fit no state."""
    table = open_table(data, Source(), network.names)
    found = {node.name: table.find(node.name) or (node.label and table.find(node.label)) for node in network.nodes}
    columns = {name: column for name, column in found.items() if column}
    cells = table.collect(table.scan())
    if columns and table.first_row > 1:  # in a file, an empty line is not a patient
        cells = cells.filter(pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars() != ""))
    if not columns or not cells.height:
        raise DataError(
            f"{table.name}: it needs rows, and columns named after nodes ({', '.join(network.names[:30])})."
        )
    identifier = next(filter(None, map(table.find, _ID_HEADERS)), None)
    unread = [header for at, header in enumerate(table.headers) if str(at) not in (identifier, *columns.values())]
    refuse_misspelt(table.name, [name for name in found if name not in columns], unread)
    codes, strange = {}, {}
    for name, column in columns.items():
        texts = as_text(cells[column])
        codes[name] = network[name].codes_of(texts)  # first, as a state may well be called "-" or "unknown"
        unknown = texts.set(pl.Series(codes[name] != UNKNOWN), None)
        if words := {text: text for text in distinct(unknown) if fold(text) not in MISSING}:
            strange[name] = translate(unknown, words, pl.String)
    return as_text(cells[identifier] if identifier else pl.int_range(1, cells.height + 1, eager=True)), codes, strange
