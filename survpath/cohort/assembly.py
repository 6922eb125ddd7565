"""Tables become a cohort, a batch of patients at a time. The same steps serve fitting, re-staging and checking."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from survpath.cohort.batches import Batches
from survpath.cohort.cells.words import as_text
from survpath.cohort.cohort import Cohort, Column
from survpath.cohort.expressions import decide
from survpath.cohort.findings import DOUBTFUL, NOTED, Findings
from survpath.cohort.kinds import declared_kinds, refuse_free_text, settle_levels
from survpath.cohort.layout import Part
from survpath.cohort.outcomes import with_outcomes
from survpath.cohort.parsing import Parser
from survpath.cohort.rows import Rows, gather_rows
from survpath.cohort.slicing import derive, slice_rows, verdicts, with_rules
from survpath.cohort.study.names import Names


@dataclass
class Assembly:
    parts: list[Part]
    names: Names
    wanted: list[str]  # the value columns of the cohort
    findings: Findings
    saved: Mapping[str, Column] | None = None  # a model's columns; given these, there are no outcomes
    as_of: object = None
    newest_only: bool = False
    inspect: Callable[[Rows], None] | None = None
    kinds: dict[str, str] = field(init=False)

    def cohort(self) -> Cohort:
        self.kinds = declared_kinds(self.names, self.saved or {})
        ids, visits, treatments = [], [], []
        for patients, frames in Batches(self.parts):
            self.findings.patients = patients
            rows = self._rows(frames)
            del frames[:]
            seen, given = self._visits(rows)
            kept = np.ones(len(patients), bool) if self.saved is not None else rows.any(rows["_visit"])
            numbers = pl.Series("_patient", np.cumsum(kept, dtype=np.int32) + (sum(map(len, ids)) - 1))
            ids.append(patients.filter(kept))
            visits.append(seen.with_columns(numbers.gather(seen["_patient"])))
            treatments.append(given.with_columns(numbers.gather(given["_patient"])))
            del rows, seen
        table, columns = settle_levels(_joined(visits), self.names, self.wanted, self.kinds, self.saved)
        if self.saved is None:
            self.findings.count("Analysed", sum(map(len, ids)), 0)
            self.findings.steps["Analysed"] = self.findings.steps.pop("Analysed")
        return Cohort(
            study=self.names.study,
            patients=pl.concat(ids, rechunk=True).to_frame("patient"),
            visits=table,
            treatments=pl.concat(treatments, rechunk=True),
            columns=columns,
            feature_columns=self.names.features,
            rule_columns=self.names.rules,
            flow=self.findings.flow(),
        )

    def _rows(self, frames: list[pl.DataFrame]) -> Rows:
        findings, data = self.findings, self.names.study.data
        parsers = [Parser(part, raw, self.kinds, findings) for part, raw in zip(self.parts, frames, strict=True)]
        findings.count("Read", len(findings.patients), sum(parser.raw.height for parser in parsers))
        rows = gather_rows(parsers, self.kinds, self.saved or {}, findings, self.as_of)
        blank = [name for name in self.names.inputs(self.wanted) if name not in rows.frame]
        if blank:
            types = {name: pl.Float64 if self.kinds.get(name, "number") == "number" else pl.String for name in blank}
            rows = rows.having(
                rows.frame.hstack([pl.Series(n, [], t).clear(rows.frame.height) for n, t in types.items()])
            )
        if self.saved is None:
            rows = rows.leave_out(~rows.any(rows["_visit"]), "no visit", findings)
            rows = with_outcomes(self._included(rows, data.include) if data.include else rows, data, findings)
            refuse_free_text(rows, self.names, self.kinds, findings)
        if self.inspect:
            self.inspect(rows)
        return rows

    def _included(self, rows: Rows, condition: str) -> Rows:
        """The condition is asked of the baseline visit: the newest in slice 1, or else the one nearest to it."""
        read = self.names.read_by(condition)
        if not rows.timed and len(self.parts) == 1:  # here it may also choose among a patient's rows
            answers = decide(derive(rows.frame, self.names, read), condition)
            passes, unknown = rows.any(answers == 1), rows.any(answers < 0)
            spare = (answers != 1) & passes[rows["_patient"]]
            self.findings.count("Rows that data.include sets aside", rows.any(spare).sum(), spare.sum())
            rows = rows.where(~spare)
        else:
            visits = slice_rows(rows.where(rows["_visit"]).frame, self.names, self.names.inputs(read), ())
            early = visits.filter(pl.col("_slice") <= 1).unique("_patient", keep="last")
            baseline = pl.concat([early, visits]).unique("_patient", keep="first")
            answers = np.zeros(rows.patients, np.int8)
            answers[baseline["_patient"].to_numpy()] = decide(derive(baseline, self.names, read), condition)
            passes, unknown = answers == 1, answers < 0
        rows = rows.leave_out(~passes & ~unknown, "data.include is not met", self.findings, NOTED)
        return rows.leave_out(~passes, "data.include cannot be decided", self.findings)

    def _visits(self, rows: Rows) -> tuple[pl.DataFrame, pl.DataFrame]:
        patient, day = rows["_patient"], rows["_day"]
        new_day = (np.diff(patient, prepend=-1) != 0) | (np.diff(day, prepend=np.nan) != 0)
        rows = rows.having(rows.frame.with_columns(_group=pl.Series(np.cumsum(new_day, dtype=np.int32) - 1)))
        treated, treatments = self._treatments(rows, np.flatnonzero(new_day))
        seen = rows.where(rows["_visit"])
        inputs = self.names.inputs(self.wanted)
        outcome = ["_months_left", "_event", "_competing"] if self.saved is None else []
        visits = slice_rows(seen.frame, self.names, inputs, ["_time", "_group", *outcome])
        if visits.height < seen.frame.height:
            self._report_conflicts(seen, inputs)
        if self.saved is None:
            self.findings.count("Analysed", 0, visits.height)
        if self.newest_only:
            visits = visits.filter("_newest")
        group = visits["_group"].to_numpy()
        when = rows.as_given(visits["_time"].to_numpy() if rows.timed else np.full(visits.height, np.nan))
        visits = visits.drop("_time", "_group").hstack(
            [when.alias("_when"), *(verdicts(f"_treated:{name}", answers[group]) for name, answers in treated.items())]
        )
        return with_rules(derive(visits, self.names, self.wanted), self.names), treatments

    def _treatments(self, rows: Rows, starts: np.ndarray) -> tuple[dict[str, np.ndarray], pl.DataFrame]:
        """Each treatment's answer for each patient-day, from that day's own cells; and those that were given."""
        names = self.names
        frame = derive(rows.frame, names, [name for read in names.treatments.values() for name in read])
        treated = {}
        for name, sql in names.study.treatments.items():
            answers, inputs = decide(frame, sql), set(names.inputs(names.treatments[name]))
            holders = [n for n, part in enumerate(self.parts) if part.timed and inputs.intersection(part.values)]
            if holders and len(self.parts) > 1:
                # A table of treatments lists all that were given, so a day without a row in it had none.
                listed = not any(self.parts[n].holds_visits for n in holders)
                answers = np.where(np.isin(rows["_table"], holders), answers, np.int8(0 if listed else -1))
            treated[name] = np.maximum.reduceat(answers, starts) if len(starts) < len(answers) else answers
        days, which = np.nonzero(np.array(list(treated.values()), np.int8).reshape(len(treated), len(starts)).T == 1)
        given = {
            "_patient": rows["_patient"][starts[days]],
            "_day": rows["_day"][starts[days]],
            "treatment": pl.Series(list(treated), dtype=pl.String).gather(which),
        }
        return treated, pl.DataFrame(given)

    def _report_conflicts(self, rows: Rows, inputs: list[str]) -> None:
        group = rows["_group"]
        shared = rows.frame.filter((np.diff(group, prepend=-1) == 0) | (np.diff(group, append=-1) == 0))
        group = shared["_group"].to_numpy()
        merged = np.diff(group, append=-1) == 0
        self.findings.count(
            "Rows merged with a later one of that day", len(np.unique(shared["_patient"])), merged.sum()
        )
        treatment_inputs = self.names.inputs(name for read in self.names.treatments.values() for name in read)
        for name in inputs:
            if name not in treatment_inputs:
                filled = shared.select("_patient", "_table", "_row", "_group", name).drop_nulls(name)
                cells = filled[name].str.to_lowercase() if filled[name].dtype == pl.String else filled[name]
                differs = ((filled["_group"] == filled["_group"].shift(-1)) & (cells != cells.shift(-1))).fill_null(
                    False
                )
                if differs.any():
                    earlier, later = filled.filter(differs), filled.shift(-1).filter(differs)
                    detail = as_text(earlier[name]) + " gives way to " + as_text(later[name]) + " in row " + as_text(later["_row"])  # fmt: skip
                    check = "Rows of one day that conflict; the later one is used"
                    self.findings.add(DOUBTFUL, check, earlier, detail, self.names.header(name))


def _joined(batches: list[pl.DataFrame]) -> pl.DataFrame:
    """The batches as one frame. Columns are joined one by one, so that there are never two copies of the whole."""
    if len(batches) == 1:
        return batches[0]
    carried = {name for batch in batches for name in batch.columns if name.startswith("_carried:")}
    for number, batch in enumerate(batches):
        fresh = {name: pl.when(pl.col(name.partition(":")[2]).is_not_null()).then(0.0) for name in carried if name not in batch}  # fmt: skip
        batches[number] = batch.with_columns(**fresh)
    joined = pl.concat(batches, how="diagonal_relaxed", rechunk=False)
    del batches[:], batch
    return pl.DataFrame([joined.drop_in_place(name).rechunk() for name in joined.columns])
