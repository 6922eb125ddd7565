"""From predictions to accuracy: per slice and overall, for each system and for pairs of systems."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from survpath.stats import accuracy
from survpath.stats.concordance import Concordance, Estimate, concordance
from survpath.validation.predictors import Predicted, Prediction, no_answer

FEWEST_DEATHS = 10  # with fewer, simulated intervals fall well short of their 95%
_FEWEST_PAIRS = 45  # as ten deaths in one fold give
_MOST_WITHOUT_CURVE = 0.1  # beyond this share, the rest are a selected group
_ROWS_PER_GROUP = 50
_AT_HORIZON = ("uno_c", "auc", "brier", "integrated_brier")
_TEXT = ("cohort", "system", "versus", "note")
_COUNTS = ("slice", "slices", "patients", "deaths", "concordant", "discordant", "tied", "group", "rows")
_LIMITED = [f"{name}{end}" for name in _AT_HORIZON for end in ("", "_lower", "_upper")]
_COLUMNS = {
    "scores": [
        *("slice", "patients", "deaths", "c_index", "lower", "upper", "standard_error", "concordant", "discordant"),
        *("tied", *_LIMITED, "predicted_survival", "observed_survival", "calibration_error", "note"),
    ],
    "differences": ["versus", "slice", "patients", "deaths", "difference", "lower", "upper", "p_value", "note"],
    "overall": ["slices", "patients", "c_index", "lower", "upper", *_LIMITED, "calibration_error", "note"],
    "overall_differences": [
        *("versus", "slices", "patients", "c_index", "c_index_versus", "difference", "lower", "upper", "p_value"),
    ],
    "calibration": ["group", "rows", "predicted", "observed", "lower", "upper"],
}
Row = dict[str, Any]


class Scores(NamedTuple):
    """Tables with a row per cohort and system. A figure that is not estimable is null, and `note` says why."""

    scores: pl.DataFrame
    differences: pl.DataFrame
    overall: pl.DataFrame
    overall_differences: pl.DataFrame
    calibration: pl.DataFrame


def score(
    cohorts: Mapping[str, Predicted],
    systems: Sequence[str],
    pairs: Sequence[tuple[str, str]] = (),
    reasons: Mapping[tuple[str, str], str] | None = None,
) -> Scores:
    """Score each system, and each pair on the patients whom both score. The horizon is the last predicted month.

    `reasons` says why a (cohort, system) may have no predictions.
    """
    tables: dict[str, list[Row]] = {name: [] for name in _COLUMNS}
    for name, predicted in cohorts.items():
        scorer = _Scorer(predicted)
        for system in systems:
            reason = (reasons or {}).get((name, system), "no patient could be scored")
            for table, row in scorer.system_rows(system, reason):
                tables[table].append({"cohort": name, "system": system} | row)
        for system, versus in pairs:
            for table, row in scorer.pair_rows(system, versus):
                tables[table].append({"cohort": name, "system": system, "versus": versus} | row)
    return Scores(**{name: _frame(rows, ["cohort", "system", *_COLUMNS[name]]) for name, rows in tables.items()})


class _MeanOverSlices:
    """A running mean whose influence is summed by patient, since the same patients recur from slice to slice."""

    def __init__(self, patients: int) -> None:
        self.values: list[float] = []
        self.influence, self.seen = np.zeros(patients), np.zeros(patients, dtype=bool)

    def add(self, estimate: Estimate, patient: np.ndarray) -> None:
        if estimate.estimable:
            self.values.append(estimate.value)
            self.influence += estimate.by_patient(patient, len(self.seen)).influence
            self.seen[patient] = True

    @property
    def estimate(self) -> Estimate:
        count = len(self.values)
        return Estimate(sum(self.values) / count, self.influence / count) if count else Estimate.missing(0)

    @property
    def counts(self) -> Row:
        return {"slices": len(self.values), "patients": int(self.seen.sum())}


class _Scorer:
    def __init__(self, predicted: Predicted) -> None:
        cohort, rows = predicted.cohort, predicted.rows
        self.systems = defaultdict(lambda: no_answer(len(rows), len(predicted.months)), predicted.systems)
        self.months, self.horizon, self.fold = predicted.months, float(predicted.months[-1]), predicted.fold
        self.time = cohort.months_left[rows].round(9)  # rounding noise must not break a tie
        self.event, self.patient, self.patients = cohort.event[rows], cohort.patient[rows], len(cohort)
        slices = cohort.slice[rows]
        self.slices = {number: np.flatnonzero(slices == number) for number in range(1, cohort.study.slices.count + 1)}
        self._concordances: dict[tuple[str, int], Concordance] = {}

    def system_rows(self, system: str, reason: str) -> Iterator[tuple[str, Row]]:
        prediction = self.systems[system]
        means = {name: _MeanOverSlices(self.patients) for name in ("c_index", *_AT_HORIZON)}
        for number, everyone in self.slices.items():
            rows = everyone[~np.isnan(prediction.risk[everyone])]
            c = self._concordances[system, number] = self._concordance(prediction, rows)
            deaths = int(self.event[rows].sum())
            row: Row = {"slice": number, "patients": len(rows), "deaths": deaths, "c_index": c.value}
            row |= {"concordant": round(c.concordant), "discordant": round(c.discordant), "tied": round(c.tied)}
            notes = [_shortfall(c, deaths) if len(rows) else f"not estimable: {reason}" if len(everyone) else _NOBODY]
            if enough := _enough(c, deaths):
                row |= _limits(c.share_interval) | {"standard_error": c.error}
                means["c_index"].add(c, self.patient[rows])
            if len(rows):
                estimates, calibrated, note = self._at_horizon(prediction, rows)
                early_deaths = (self.event[rows] & (self.time[rows] <= self.horizon)).sum()
                for name, (estimate, used) in estimates.items():
                    row[name] = estimate.value
                    if enough and early_deaths >= FEWEST_DEATHS:
                        row |= _limits(estimate.share_interval, f"{name}_")
                        means[name].add(estimate, self.patient[used])
                few = enough and early_deaths < FEWEST_DEATHS and estimates["brier"][0].estimable
                row |= calibrated
                notes += [note, f"too few deaths by {self.horizon:g} months for intervals there" if few else None]
            yield "scores", row | {"note": "; ".join(filter(None, notes)) or None}

        calibration = self._calibration(prediction, self._with_curves(prediction, np.arange(len(self.time))))
        for group, values in enumerate(zip(*vars(calibration).values(), strict=True), start=1):
            yield "calibration", {"group": group, **dict(zip(vars(calibration), values, strict=True))}
        row = means["c_index"].counts | {"calibration_error": calibration.error}
        for name, mean in means.items():
            row |= {name: mean.estimate.value}
            row |= _limits(mean.estimate.share_interval, "" if name == "c_index" else f"{name}_")
        if np.isnan(prediction.risk).all():
            row["note"] = f"not estimable: {reason}"
        elif not row["slices"]:
            row["note"] = f"not estimable: no slice has {FEWEST_DEATHS} deaths and {_FEWEST_PAIRS} comparable pairs"
        elif not means["brier"].values:
            row["note"] = f"not estimable at {self.horizon:g} months: too little follow-up or too few deaths"
        yield "overall", row

    def pair_rows(self, system: str, versus: str) -> Iterator[tuple[str, Row]]:
        means = [_MeanOverSlices(self.patients) for _ in range(2)]
        both = ~np.isnan(self.systems[system].risk + self.systems[versus].risk)
        for number, everyone in self.slices.items():
            rows = everyone[both[everyone]]
            sides = [self._concordances[name, number] for name in (system, versus)]
            for side, name in enumerate((system, versus)):
                if len(sides[side].influence) != len(rows):
                    sides[side] = self._concordance(self.systems[name], rows)
            gap, deaths = sides[0] - sides[1], int(self.event[rows].sum())
            note = _shortfall(sides[0], deaths) if len(rows) else "not estimable: no patient is scored by both"
            row = {"slice": number, "patients": len(rows), "deaths": deaths, "difference": gap.value, "note": note}
            if _enough(sides[0], deaths):
                row |= _limits(gap.interval) | {"p_value": gap.p_value}
                for mean, estimate in zip(means, sides, strict=True):
                    mean.add(estimate, self.patient[rows])
            yield "differences", row
        ours, theirs = (mean.estimate for mean in means)
        gap = ours - theirs
        row = {"c_index": ours.value, "c_index_versus": theirs.value, "difference": gap.value, "p_value": gap.p_value}
        yield "overall_differences", means[0].counts | row | _limits(gap.interval)

    def _concordance(self, prediction: Prediction, rows: np.ndarray) -> Concordance:
        return concordance(self.time[rows], self.event[rows], prediction.risk[rows], strata=self.fold[rows])

    def _at_horizon(
        self, prediction: Prediction, rows: np.ndarray
    ) -> tuple[dict[str, tuple[Estimate, np.ndarray]], Row, str | None]:
        """Each figure with the rows that it rests on, the calibration columns, and a note of what is missing."""
        ranked = self.time[rows], self.event[rows], prediction.risk[rows], self.horizon
        curves = self._with_curves(prediction, rows)
        time, event, survival = self.time[curves], self.event[curves], prediction.survival[curves]
        estimates = {
            "uno_c": (accuracy.uno(*ranked, strata=self.fold[rows]), rows),
            "auc": (accuracy.auc(*ranked, strata=self.fold[rows]), rows),
            "brier": (accuracy.brier(time, event, survival[:, -1], self.horizon), curves),
            "integrated_brier": (accuracy.integrated_brier(time, event, survival, self.months), curves),
        }
        if not accuracy.reaches(self.time[rows], self.event[rows], self.horizon):
            return estimates, {}, f"not estimable at {self.horizon:g} months: beyond follow-up"
        calibrated = {"calibration_error": self._calibration(prediction, curves).error}
        if len(curves):
            whole = accuracy.calibration(time, event, survival[:, -1], self.horizon, groups=1)
            calibrated |= {"predicted_survival": whole.predicted[0], "observed_survival": whole.observed[0]}
        note = None
        if not len(curves):
            note = f"Brier score and calibration not estimable: too many curves end before {self.horizon:g} months"
        elif len(curves) < len(rows):
            note = f"Brier score and calibration leave out {len(rows) - len(curves):,} with no curve to the horizon"
        elif self.event[rows].any() and not estimates["auc"][0].estimable:
            note = f"AUC not estimable: it needs deaths and survivors at {self.horizon:g} months"
        return estimates, calibrated, note

    def _with_curves(self, prediction: Prediction, rows: np.ndarray) -> np.ndarray:
        """The scored rows whose predicted curve reaches the horizon, or none if those are not nearly all."""
        rows = rows[~np.isnan(prediction.risk[rows])]
        complete = ~np.isnan(prediction.survival[rows]).any(axis=1)
        reached = accuracy.reaches(self.time[rows], self.event[rows], self.horizon)
        return rows[complete] if reached and 1 - complete.mean() <= _MOST_WITHOUT_CURVE else rows[:0]

    def _calibration(self, prediction: Prediction, rows: np.ndarray) -> accuracy.Calibration:
        survival = prediction.survival[rows, -1]
        groups = min(max(len(rows) // _ROWS_PER_GROUP, 1), 10)
        outcome = self.time[rows], self.event[rows]
        return accuracy.calibration(*outcome, survival, self.horizon, groups=groups, patient=self.patient[rows])


_NOBODY = "not estimable: no patient in this slice"


def _enough(estimate: Concordance, deaths: int) -> bool:
    return deaths >= FEWEST_DEATHS and estimate.pairs >= _FEWEST_PAIRS


def _shortfall(estimate: Concordance, deaths: int) -> str | None:
    if not estimate.estimable:
        return "not estimable: no comparable pairs" if deaths else "not estimable: no deaths"
    if not _enough(estimate, deaths):
        few = f"{FEWEST_DEATHS} deaths" if deaths < FEWEST_DEATHS else f"{_FEWEST_PAIRS} pairs"
        return f"fewer than {few}: no interval, and left out of the overall figure"
    return "no interval: every pair agrees" if math.isnan(estimate.interval[0]) and estimate.value != 0.5 else None


def _limits(interval: tuple[float, float], prefix: str = "") -> Row:
    return {f"{prefix}lower": interval[0], f"{prefix}upper": interval[1]}


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    schema = {name: pl.String if name in _TEXT else pl.Int64 if name in _COUNTS else pl.Float64 for name in columns}
    return pl.DataFrame(rows, schema=schema).fill_nan(None)
