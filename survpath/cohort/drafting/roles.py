"""Guessing from its header and its cells what each column of a table is for."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from survpath.cohort.cells.dates import DateCells, serial_days
from survpath.cohort.cells.numbers import NumberCells
from survpath.cohort.cells.words import MISSING, code, distinct
from survpath.cohort.reading.status import DEATHS

# Each pattern is matched against a header's words, in lower case, with a space before and after each.
PATIENT = r" (id|pid|ptid|patid|patient|patientid|subject|u?subjid|mrn|person|participant|record|case) "
VISIT = r" (visit|date|days?|months?|weeks?|years?|time|start|tstart|time 0|adt|ady|dt) |visit|date"
ZERO = r" (diagnosis|diagnosed|dx|index|enrol\w*|randomi\w*|baseline) "
STATUS = r"死亡|death|dead|died|deceased|alive|vital|event|censor| cnsr |outcome|mortality|surviv|^ (os )?status $"
SPAN = r"生存|surviv|follow| (os|fu|(fu|os|surv|[pdr]fs|[a-z])?time|duration|days|months) "
END = r"death|died|contact|follow| (last|end|stop|tstop|time 1|dod|exit|seen|fu|lfu|censor\w*) "
LATER = (
    r"relapse|recur|progress|cause|benefit|responder|shrink|discharge"
    r"| (\w*[pdre]fs|os|dss|ttp|\w*orr|etype|state|[pdrf]stat(us)?) "
)
TREATMENT = r"resect|surg|treat|therap|chemo|embol|ablat|transplant| (trt|rx|tx|arm|tace|radio|hormon|systemic|drug) "
_NAME, _VALUE = r" (test|param|paramcd|analyte|name|concept|lbtestcd) ", r" (value|aval|result|lbstresn) "


def words(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header).lower()
    return " " + " ".join(re.findall(r"[^\W_]+", spaced)) + " "


def says(header: str, pattern: str) -> bool:
    return bool(re.search(pattern, words(header)))


@dataclass
class Roles:
    """`data` holds the keys of `[data]` that could be guessed, and `parsed` each column as numbers, days or text."""

    frame: pl.DataFrame
    data: dict = field(default_factory=dict)
    parsed: dict[str, pl.Series] = field(default_factory=dict)
    dates: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for cells in self.frame:
            self._parse(cells)
        columns = self.frame.columns
        repeats = [c for c in columns if says(c, PATIENT) and not self.frame[c].has_nulls() and self._levels(c) > 1]
        self._take("patient", sorted(repeats, key=lambda c: len(words(c).split()) > 2))
        self.patient = self.frame[self.data["patient"]] if "patient" in self.data else pl.Series(range(len(self.frame)))
        times = [c for c in columns if c in self.dates or self.parsed[c].dtype.is_numeric()]
        times.sort(key=lambda c: c not in self.dates)
        varying = [c for c in times if self._varies(c)]
        self._take("time", [c for c in varying if (c in self.dates or says(c, VISIT)) and not self._is_outcome(c)])
        if "time" in self.data:
            self._take("name", [c for c in columns if says(c, _NAME) and self.parsed[c].dtype == pl.String])
            self._take("value", [c for c in columns if says(c, _VALUE) and "name" in self.data])
            if "value" not in self.data:
                self.data.pop("name", None)
        self._guess_status()
        self._guess_follow_up(times, varying)

    def by_patient(self, cells: pl.Series, end: str) -> pl.Series:
        """Each patient's "first" or "last" value."""
        rows = pl.DataFrame(
            {"patient": self.patient, "value": cells, "time": self.parsed.get(self.data.get("time", ""))}
        )
        value = getattr(pl.col("value").sort_by("time", maintain_order=True).drop_nulls(), end)()
        return rows.group_by("patient", maintain_order=True).agg(value)["value"]

    def counts_down(self, cells: pl.Series) -> bool:
        """Whether a column is the time left: added to the time, it stays the same for each patient."""
        if "time" not in self.data or not cells.dtype.is_numeric():
            return False
        rows = pl.DataFrame({"patient": self.patient, "time": self.parsed[self.data["time"]], "left": cells})
        each = rows.group_by("patient").agg(slope=pl.corr("time", "left"), visits=pl.len()).filter(pl.col("visits") > 2)
        return each.height > 0 and float((each["slope"].fill_nan(0) < -0.999).sum()) > 0.8 * each.height

    def _parse(self, cells: pl.Series) -> None:
        numbers = NumberCells(cells, MISSING)
        dates = DateCells.of(numbers)
        self.parsed[cells.name] = cells
        if dates.iso.count() + cells.is_in([t for t, found in dates.others.items() if found]).sum() > cells.count() / 2:
            self.dates.add(cells.name)
            self.parsed[cells.name] = pl.Series(dates.parse([min(dates.orders)])[0], nan_to_null=True)
        elif not numbers.is_text:
            self.parsed[cells.name] = values = numbers.parse(min(numbers.marks, default="."))[0]
            if says(cells.name, "date") and not np.isnan(serial_days(values.drop_nulls().to_numpy())).any():
                self.dates.add(cells.name)

    def _take(self, key: str, candidates: list[str]) -> bool:
        free = [column for column in candidates if column not in self.data.values()]
        self.data.update({key: free[0]} if free else {})
        return bool(free)

    def _levels(self, column: str) -> int:
        return self.frame[column].drop_nulls().n_unique()

    def _varies(self, column: str) -> bool:
        pairs = pl.DataFrame({"patient": self.patient, "value": self.frame[column]}).drop_nulls()
        return pairs.n_unique() > 1.05 * pairs["patient"].n_unique()

    def _is_outcome(self, column: str) -> bool:
        return says(column, f"{END}|surviv|futime|left|birth| os ")

    def _guess_status(self) -> None:
        coded = [c for c in self.frame.columns if says(c, STATUS) and 1 <= self._levels(c) <= 5 and c not in self.dates]
        coded.sort(key=lambda c: (says(c, LATER) and not says(c, " os "), not says(c, DEATHS)))
        if not self._take("event", coded):
            return
        column = self.data["event"]
        found = sorted(distinct(self.frame[column]))
        if deaths := [text for text in found if re.search(DEATHS, text.lower())]:
            self.data["event_values"] = deaths
        elif not {code(text) for text in found} <= {"0", "1"} or says(column, "censor|cnsr|alive|surviv"):
            self.data["event_values"] = []

    def _guess_follow_up(self, times: list[str], varying: list[str]) -> None:
        time = self.data.get("time")
        free = [c for c in times if c not in self.data.values() and (self._levels(c) > 5 or c in self.dates)]
        free.sort(
            key=lambda c: (says(c, LATER) and not says(c, " os "), not says(c, "surviv|follow|futime|dtime| os "))
        )
        dates, numbers = [c for c in free if c in self.dates], [c for c in free if c not in self.dates]
        ends = [c for c in dates if says(c, END) and c not in varying]
        deaths = [c for c in ends if says(c, DEATHS + "| dod ") and self.frame[c].has_nulls()]
        if time in self.dates or not time:
            self._take("zero", [c for c in dates if says(c, ZERO) and c not in varying])
        if (time or "zero" in self.data) and self._take("end", [c for c in ends if c not in deaths]):
            self._take("death", deaths)
        elif not self._take("time_left", [c for c in numbers if c in varying and self.counts_down(self.parsed[c])]):
            spans = [c for c in numbers if c not in varying and says(c, f"{SPAN}|{END}")]
            if not (time and self._take("stop", [c for c in varying if says(c, " (stop|tstop|end|time 1) ")])):
                self._take("end" if time and time not in self.dates else "follow_up", spans)
