"""An opened file, read once for the sheet, the worklist and the downloads, so that they agree on every cell."""

import warnings
from functools import cached_property

import polars as pl

from survpath.bedside.cells import last_possible_day
from survpath.bedside.headers import fitted_table, parts_of, with_cells
from survpath.bedside.record import Record
from survpath.cohort.cells.dates import EPOCH
from survpath.cohort.cells.words import as_text
from survpath.cohort.reading.assembly import Assembly
from survpath.cohort.reading.findings import REFUSED, Findings
from survpath.cohort.reading.layout import assign_values
from survpath.cohort.reading.recorded import with_recorded_outcomes
from survpath.cohort.reading.rows import Rows
from survpath.cohort.sources.table import Table, Upload
from survpath.errors import DataError, SurvpathWarning


class Export:
    """Cells are found by `_row`, the number that a user sees beside them."""

    def __init__(self, record: Record, upload: Upload) -> None:
        """Dates and decimals are read by the whole file's conventions. No cell stops the reading."""
        self.record = record
        self.table, self.cells = fitted_table(record, upload)
        self.parts = parts = parts_of(record, self.table)
        names, seen = parts[0].names, list[Rows]()
        findings = Findings([part.table for part in parts], stop_at_refusal=False, to_author=False)
        wanted = list(dict.fromkeys([*record.first.columns, *record.fields]))
        assign_values(parts, names.inputs(wanted))
        self._assembly = Assembly(parts, names, wanted, findings, record.columns, outcomes=False, inspect=seen.append)
        self._cohort = self._assembly.cohort()
        self.ids = self._cohort.patients["patient"]
        if not len(self.ids):
            raise DataError(f"{upload}: there are no visits under its header.")
        self.clock = seen[0]
        if record.form.time and len(self.clock) and self.clock.dated != record.form.dated:
            expected = "dates" if record.form.dated else f"numbers of {record.study.data.unit}"
            raise DataError(f"{upload}, column '{record.form.time}': give the times as {expected}, as in training.")
        before = [sum(earlier.patients for earlier in seen[:batch]) for batch in range(len(seen))]
        frames = [rows.frame.with_columns(pl.col("_patient") + n) for rows, n in zip(seen, before, strict=True)]
        self.rows = pl.concat(frames, how="diagonal_relaxed")
        self.refused = findings.listing().filter(severity=REFUSED)
        self._nameless = self.refused.filter(pl.col("patient").is_null())["row"].drop_nulls().unique().sort()
        if len(self._nameless):
            rows = ", ".join(map(str, self._nameless.head(10)))
            warnings.warn(f"Left out, for want of a patient’s ID: row {rows}.", SurvpathWarning, stacklevel=2)

    @cached_property
    def outcomes(self) -> pl.DataFrame:
        """By patient, whatever the file records of them."""
        return with_recorded_outcomes(self._cohort, self.parts, self._assembly.batches).patients

    @cached_property
    def future(self) -> pl.Series:
        latest = (last_possible_day() - EPOCH).days
        return self.rows.filter(pl.col("_time") > latest if self.record.form.dated else pl.lit(False))["_row"]

    def texts(self, header: str) -> pl.Series:
        """A column as the file has it."""
        return as_text(self.cells.select(self.parts[0].cells(header)).to_series())

    def screened(self) -> Table:
        """With each future date, which the sheet would not use, changed so that the library will not either."""
        cells = self.cells.clone()
        if len(self.future):
            position = self.parts[0].cells(self.record.form.time or "").meta.output_name()
            own, at = as_text(cells[position]).clone(), self.future.cast(pl.Int64) - self.table.first_row
            cells.replace_column(int(position), own.scatter(at, own.gather(at) + " (in the future)").alias(position))
        is_named = ~(pl.int_range(pl.len()) + self.table.first_row).is_in(self._nameless.implode())
        return with_cells(self.table, cells.select(pl.when(is_named).then(pl.all()).name.keep()))
