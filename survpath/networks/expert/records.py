"""Tables whose columns are named after a network's nodes, and the table of answers that a prediction gives."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort.cells.words import MISSING, as_text, distinct, fold, translate
from survpath.cohort.sources.opening import open_table
from survpath.cohort.study.data import Source
from survpath.errors import DataError, StudyError, SurvpathWarning
from survpath.networks.core import tables
from survpath.networks.core.batch import Codes, posterior
from survpath.networks.core.network import UNKNOWN, Network, Node
from survpath.networks.risk.findings import to_codes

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
    named = [network[target]] if target else [node for node in network.nodes if node.role == "survival"]
    if not named:
        raise StudyError(f"Say which node to predict with --target. Choose from: {', '.join(network.names[:30])}.")
    patients, codes, strange = read(network, data)
    start = min((node.months for node in named if node.months), default=np.inf)
    codes = {name: states for name, states in codes.items() if name != named[0].name and network[name].months < start}
    return answers(network, patients, codes, named, {name: strange[name] for name in codes if name in strange}, {})


def answers(
    network: Network,
    patients: pl.Series,
    codes: Codes,
    targets: Sequence[Node],
    strange: Mapping[str, pl.Series],
    remarks: Mapping[str, np.ndarray],
) -> pl.DataFrame:
    """`strange` has the values that fit no state, and `remarks` the patients to whom each further note applies."""
    columns = {"patient": patients}
    for node in targets:
        chances = posterior(network, codes, [node.name], len(patients)).round(10)
        if node.role == "survival" or (node.role == "outcome" and node.states == ["no", "yes"]):
            columns[node.name] = pl.Series(chances[:, int(node.role == "outcome")])
        else:
            columns |= {f"{node.name}={state}": pl.Series(chances[:, i]) for i, state in enumerate(node.states)}

    def where(holds: np.ndarray, text: str) -> pl.Expr:
        return pl.when(pl.Series(holds)).then(pl.lit(text))

    notes = [where(np.isnan(chances[:, 0]), "these findings cannot occur together")]
    notes += [where(holds, text) for text, holds in remarks.items()]
    for name, values in strange.items():
        notes.append(pl.concat_str(pl.lit(f"{name} '"), values, pl.lit("' is not a value the network knows")))
        warnings.warn(
            f"{name}: {values.count():,} of {len(patients):,} patients have a value that the network does not know "
            f"(it has {', '.join(network[name].states)}). It counts as blank; the notes name it.",
            SurvpathWarning,
            stacklevel=4,
        )
    blanks = [where(states == UNKNOWN, name) for name, states in codes.items() if (states == UNKNOWN).any()]
    if blanks:
        notes.append("not known: " + pl.concat_str(blanks, separator=", ", ignore_nulls=True).replace("", None))
    note = pl.concat_str(notes, separator="; ", ignore_nulls=True).replace("", None)
    return pl.DataFrame(columns).fill_nan(None).with_columns(note=note)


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
    codes, strange = {}, {}
    for name, column in columns.items():
        texts = as_text(cells[column])
        codes[name] = to_codes(network[name], texts)  # first, as a state may well be called "-" or "unknown"
        unknown = texts.set(pl.Series(codes[name] != UNKNOWN), None)
        if words := {text: text for text in distinct(unknown) if fold(text) not in MISSING}:
            strange[name] = translate(unknown, words, pl.String)
    identifier = next(filter(None, map(table.find, _ID_HEADERS)), None)
    return as_text(cells[identifier] if identifier else pl.int_range(1, cells.height + 1, eager=True)), codes, strange
