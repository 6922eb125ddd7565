"""Tables whose columns are named after a network's nodes, and the table of answers that a prediction gives."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort.cells.words import name_key
from survpath.cohort.reading import read_table
from survpath.errors import DataError, StudyError, SurvpathWarning
from survpath.networks import tables
from survpath.networks.batch import Codes, posterior
from survpath.networks.findings import to_codes
from survpath.networks.network import UNKNOWN, Network, Node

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
    table = read_table(data, expected=network.names)
    headers = {name_key(name): name for name in table.columns}
    codes, strange = {}, {}
    for node in network.nodes:
        header = (
            node.name if node.name in table else headers.get(name_key(node.name), headers.get(name_key(node.label)))
        )
        if header:
            codes[node.name] = to_codes(node, table[header])
            if (unknown := table[header].set(pl.Series(codes[node.name] != UNKNOWN), None)).count():
                strange[node.name] = unknown
    if not codes or not table.height:
        raise DataError(f"The table needs rows, and columns named after nodes ({', '.join(network.names[:30])}).")
    header = next((name for name in table.columns if name_key(name) in _ID_HEADERS), None)
    return table[header] if header else pl.int_range(1, table.height + 1, eager=True).cast(pl.String), codes, strange
