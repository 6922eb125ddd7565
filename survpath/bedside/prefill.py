"""An opened file as cells of the flow sheet: in a plain spelling or, if they cannot be read, as they stand."""

import warnings
from collections import defaultdict

import polars as pl

from survpath.bedside.cells import UNSURE
from survpath.bedside.export import Export
from survpath.bedside.panel import Field, Patients
from survpath.cohort.cells.numbers import open_to_doubt
from survpath.cohort.cells.words import fold, tidy
from survpath.errors import SurvpathWarning
from survpath.model.notes import Note
from survpath.words import counted, sentence

Visits = dict[int, dict[str, str | None]]  # by their row in the file


def patients_in(export: Export) -> Patients:
    form = export.record.form
    fields = {field.name: field for field in filter(None, [*form.fields, form.zero])}
    visits = _spelt(export)
    owners = dict(zip(export.rows["_row"], export.ids.gather(export.rows["_patient"]), strict=True))
    texts = {header: export.texts(header) for header in fields}

    def as_it_stands(field: Field, row: int, *, doubtful: bool) -> str | None:
        text, cells = tidy(texts[field.name][row - export.table.first_row] or ""), export.record.cells
        if fold(text) in cells.missing:
            return None
        return text + UNSURE * (doubtful and field.kind != "text" and not cells.fault(field, text))

    for row, patient in _dropped(export, set(owners.values())).items():
        if row not in visits:
            owners[row], at = patient, row - export.table.first_row
            unsure = {header: open_to_doubt(own[at : at + 1])[0] for header, own in texts.items()}
            visits[row] = {name: as_it_stands(field, row, doubtful=unsure[name]) for name, field in fields.items()}
    unread = export.refused["row", "column"].rows()
    for row, header in unread:
        if row in visits and header in fields:
            visits[row][header] = as_it_stands(fields[header], row, doubtful=True)
    if len(export.ids) > 1:
        _warn_of({owners[row] for row in (*(row for row, _ in unread), *export.future) if row in owners})

    by_patient = defaultdict(list)
    for row, visit in visits.items():
        by_patient[owners[row]].append((row, [visit[header] for header in fields]))
    mixed = set(export.refused["patient"])  # their rows may lack a time to be put in order by
    patients = [
        (patient, [cells for _, cells in (sorted(own) if patient in mixed else own)])
        for patient in export.ids
        if (own := by_patient.get(patient))
    ]
    if export.parts[0].source.name and form.time:
        patients = [(patient, _by_day(rows)) for patient, rows in patients]
    return Patients(list(fields), patients, _outcomes(export))


def _by_day(rows: list[list[str | None]]) -> list[list[str | None]]:
    """Name-value rows of one time, which is their first cell, as one visit. Two values of a finding stay apart."""
    visits: list[list[str | None]] = []
    for row in rows:
        pairs = list(zip(visits[-1], row, strict=True)) if visits and visits[-1][0] == row[0] else []
        if pairs and all(held == new or not (held and new) for held, new in pairs):
            visits[-1] = [held or new for held, new in pairs]
        else:
            visits.append(row)
    return visits


def _spelt(export: Export) -> Visits:
    record, rows = export.record, export.rows
    columns = {field.name: record.first.spelt(rows, name) for name, field in record.fields.items()}
    for reader in record.readers:
        for name, unused in reader.unused(rows).items():
            if name in record.fields:  # a 1 among codes of 1 and 2 would pass for yes in one patient's sheet
                header = record.fields[name].name
                marked = zip(columns[header], unused, strict=True)
                columns[header] = [f"1{UNSURE}" if cell == "1" and is_unused else cell for cell, is_unused in marked]
    for days, field in (("_time", record.first.time), ("_zero", record.first.zero)):
        if field:
            columns[field.name] = list(map(record.first.cell, export.clock.as_given(rows[days].to_numpy())))
    return {
        row: dict(zip(columns, own, strict=True)) for row, *own in zip(rows["_row"], *columns.values(), strict=True)
    }


def _dropped(export: Export, read: set[str]) -> dict[int, str]:
    """The rows of each patient of whom reading may have dropped some, as for want of a time."""
    part = export.parts[0]
    if "patient" not in part.roles or not (patients := {*export.refused["patient"], *(set(export.ids) - read)}):
        return {}
    ids = export.texts(part.names.header(part.roles["patient"])).str.strip_chars()
    own = ids.is_in(list(patients - {None}))
    return dict(zip(own.arg_true() + export.table.first_row, ids.filter(own), strict=True))


def _outcomes(export: Export) -> dict[str, str]:
    vocabulary, patients = export.record.first.vocabulary, export.outcomes
    return {
        patient: sentence(str(Note.of("recorded outcome", had=what)))
        for column, what in (("_event", vocabulary.had), ("_competing", vocabulary.had_competing))
        if column in patients
        for patient in patients.filter(pl.col(column))["patient"]
    }


def _warn_of(patients: set[str]) -> None:
    if patients:
        some = ", ".join(sorted(patients)[:5]) + ", …" * (len(patients) > 5)
        message = f"A cell cannot be read for {counted(len(patients), 'patient')}: {some}. It is marked in their sheet."
        warnings.warn(message, SurvpathWarning, stacklevel=3)
