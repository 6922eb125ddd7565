"""From predictions to accuracy: per slice and overall, for each system and for pairs of systems."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from survpath.stats import accuracy
from survpath.stats.concordance import Concordance, Estimate, concordance
from survpath.stats.outcome import Outcome
from survpath.validation.figures import Figure, MeanOverSlices
from survpath.validation.predictors import Predicted, Prediction, no_answer

FEWEST_DEATHS = 10  # with fewer, simulated intervals fall well short of their 95%
_FEWEST_PAIRS = 45  # as ten deaths in one fold give
_MOST_WITHOUT_CURVE = 0.1  # beyond this share, the rest are a selected group
_PATIENTS_PER_GROUP = 50
_AT_HORIZON = ("uno_c", "auc", "brier", "integrated_brier")
_TEXT = ("cohort", "system", "versus", "note")
_COUNTS = ("slice", "slices", "patients", "deaths", "visits", "concordant", "discordant", "tied", "group", "rows")
_LIMITED = [f"{name}{end}" for name in _AT_HORIZON for end in ("", "_lower", "_upper")]
_COLUMNS = {
    "scores": [
        *("slice", "patients", "deaths", "visits", "c_index", "lower", "upper", "standard_error"),
        *("concordant", "discordant", "tied", *_LIMITED),
        *("predicted_survival", "observed_survival", "calibration_error", "note"),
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


class _Scorer:
    def __init__(self, predicted: Predicted) -> None:
        cohort, rows = predicted.cohort, predicted.rows
        self.systems = defaultdict(lambda: no_answer(len(rows), len(predicted.months)), predicted.systems)
        self.whole_fit = {
            name: _where_both_answer(whole, self.systems[name]) for name, whole in predicted.whole_fit.items()
        }
        self.months, self.horizon = predicted.months, float(predicted.months[-1])
        self.fold = predicted.fold
        self.outcome = replace(cohort.outcome(rows), time=cohort.months_left[rows].round(9))  # noise must break no tie
        self.patient, self.patients = cohort.patient[rows], len(cohort)
        slices = cohort.slice[rows]
        self.slices = {number: np.flatnonzero(slices == number) for number in range(1, cohort.study.slices.count + 1)}
        self._concordances: dict[tuple[str, int], tuple[Concordance, Figure]] = {}

    def system_rows(self, system: str, reason: str) -> Iterator[tuple[str, Row]]:
        prediction = self.systems[system]
        means = {name: MeanOverSlices(self.patients) for name in ("c_index", *_AT_HORIZON)}
        for number, everyone in self.slices.items():
            rows = everyone[~np.isnan(prediction.risk[everyone])]
            outcome = self.outcome[rows]
            c, figure = self._concordances[system, number] = self._concordance(system, rows)
            row: Row = {"slice": number, **_counts(outcome), "visits": len(rows), "c_index": c.value}
            row |= {"concordant": round(c.concordant), "discordant": round(c.discordant), "tied": round(c.tied)}
            notes = [_shortfall(c, outcome) if len(rows) else f"not estimable: {reason}" if len(everyone) else _NOBODY]
            if enough := _enough(c, outcome):
                row |= _limits(figure.estimate.share_interval) | {"standard_error": figure.estimate.error}
                means["c_index"].add(figure)
            if len(rows):
                figures, calibrated, note = self._at_horizon(system, rows)
                early_deaths = outcome.until(self.horizon).deaths
                for name, figure in figures.items():
                    row[name] = figure.own.value
                    if enough and early_deaths >= FEWEST_DEATHS:
                        row |= _limits(figure.estimate.share_interval, f"{name}_")
                        means[name].add(figure)
                few = enough and early_deaths < FEWEST_DEATHS and figures["brier"].own.estimable
                row |= calibrated
                notes += [note, f"too few deaths by {self.horizon:g} months for intervals there" if few else None]
            yield "scores", row | {"note": "; ".join(filter(None, notes)) or None}

        calibration = self._calibration(prediction, self._with_curves(prediction, np.arange(len(self.outcome))))
        for group, values in enumerate(zip(*vars(calibration).values(), strict=True), start=1):
            yield "calibration", {"group": group, **dict(zip(vars(calibration), values, strict=True))}
        row = means["c_index"].counts | {"calibration_error": calibration.error}
        for name, mean in means.items():
            estimate = mean.figure.estimate
            row |= {name: estimate.value}
            row |= _limits(estimate.share_interval, "" if name == "c_index" else f"{name}_")
        if np.isnan(prediction.risk).all():
            row["note"] = f"not estimable: {reason}"
        elif not row["slices"]:
            row["note"] = f"not estimable: no slice has {FEWEST_DEATHS} deaths and {_FEWEST_PAIRS} comparable pairs"
        elif not means["brier"].slices:
            row["note"] = f"not estimable at {self.horizon:g} months: too little follow-up or too few deaths"
        yield "overall", row

    def pair_rows(self, system: str, versus: str) -> Iterator[tuple[str, Row]]:
        ours, theirs = MeanOverSlices(self.patients), MeanOverSlices(self.patients)
        both = ~np.isnan(self.systems[system].risk + self.systems[versus].risk)
        for number, everyone in self.slices.items():
            rows = everyone[both[everyone]]
            outcome = self.outcome[rows]
            (c, our_figure), (_, their_figure) = (self._concordance_on(name, number, rows) for name in (system, versus))
            gap = (our_figure - their_figure).estimate
            note = _shortfall(c, outcome) if len(rows) else "not estimable: no patient is scored by both"
            row = {"slice": number, **_counts(outcome), "difference": gap.value, "note": note}
            if _enough(c, outcome):
                row |= _limits(gap.interval) | {"p_value": gap.p_value}
                ours.add(our_figure)
                theirs.add(their_figure)
            yield "differences", row
        gap = (ours.figure - theirs.figure).estimate
        row = {"c_index": ours.figure.own.value, "c_index_versus": theirs.figure.own.value}
        row |= {"difference": gap.value, "p_value": gap.p_value}
        yield "overall_differences", ours.counts | row | _limits(gap.interval)

    def _figure(self, system: str, rows: np.ndarray, measure: Callable[[Prediction], Estimate]) -> Figure:
        """`measure` is given the predictions of just these rows."""
        own = self.systems[system].of(rows)
        whole = self.whole_fit[system].of(rows) if system in self.whole_fit else own
        estimate = measure(own)
        return Figure.of(estimate, estimate if whole is own else measure(whole), self.patient[rows])

    def _concordance(self, system: str, rows: np.ndarray) -> tuple[Concordance, Figure]:
        found = []

        def measure(prediction: Prediction) -> Concordance:
            found.append(concordance(self.outcome[rows], prediction.risk, strata=self.fold[rows]))
            return found[-1]

        figure = self._figure(system, rows, measure)
        return found[0], figure

    def _concordance_on(self, system: str, slice_: int, rows: np.ndarray) -> tuple[Concordance, Figure]:
        """On some of the visits that the system scores in a slice, which are mostly all of them."""
        known = self._concordances[system, slice_]
        return known if len(known[0].influence) == len(rows) else self._concordance(system, rows)

    def _at_horizon(self, system: str, rows: np.ndarray) -> tuple[dict[str, Figure], Row, str | None]:
        """Each figure, the calibration columns, and a note of what is missing."""
        prediction, horizon, fold = self.systems[system], self.horizon, self.fold[rows]
        curves = self._with_curves(prediction, rows)
        ranked, followed = self.outcome[rows], self.outcome[curves]
        figures = {
            "uno_c": self._figure(system, rows, lambda p: accuracy.uno(ranked, p.risk, horizon, strata=fold)),
            "auc": self._figure(system, rows, lambda p: accuracy.auc(ranked, p.risk, horizon, strata=fold)),
            "brier": self._figure(system, curves, lambda p: accuracy.brier(followed, p.survival[:, -1], horizon)),
            "integrated_brier": self._figure(
                system, curves, lambda p: accuracy.integrated_brier(followed, p.survival, self.months)
            ),
        }
        if not ranked.reaches(horizon):
            return figures, {}, f"not estimable at {horizon:g} months: beyond follow-up"
        calibrated = {"calibration_error": self._calibration(prediction, curves).error}
        if len(curves):
            whole = accuracy.calibration(followed, prediction.survival[curves, -1], horizon, groups=1)
            calibrated |= {"predicted_survival": whole.predicted[0], "observed_survival": whole.observed[0]}
        note = None
        if not len(curves):
            note = f"Brier score and calibration not estimable: too many curves end before {self.horizon:g} months"
        elif len(curves) < len(rows):
            note = f"Brier score and calibration leave out {len(rows) - len(curves):,} with no curve to the horizon"
        elif ranked.event.any() and not figures["auc"].own.estimable:
            note = f"AUC not estimable: it needs deaths and survivors at {self.horizon:g} months"
        return figures, calibrated, note

    def _with_curves(self, prediction: Prediction, rows: np.ndarray) -> np.ndarray:
        """The scored rows whose predicted curve reaches the horizon, or none if those are not nearly all."""
        rows = rows[~np.isnan(prediction.risk[rows])]
        complete = ~np.isnan(prediction.survival[rows]).any(axis=1)
        reached = self.outcome[rows].reaches(self.horizon)
        return rows[complete] if reached and 1 - complete.mean() <= _MOST_WITHOUT_CURVE else rows[:0]

    def _calibration(self, prediction: Prediction, rows: np.ndarray) -> accuracy.Calibration:
        outcome = self.outcome[rows]
        groups = min(max(outcome.patients // _PATIENTS_PER_GROUP, 1), 10)
        return accuracy.calibration(outcome, prediction.survival[rows, -1], self.horizon, groups=groups)


_NOBODY = "not estimable: no patient in this slice"


def _where_both_answer(whole: Prediction, own: Prediction) -> Prediction:
    """The whole fit's predictions, or the folds' own where it has none."""
    return Prediction(*(np.where(np.isnan(theirs), ours, theirs) for theirs, ours in zip(whole, own, strict=True)))


def _counts(outcome: Outcome) -> Row:
    return {"patients": outcome.patients, "deaths": outcome.deaths}


def _enough(estimate: Concordance, outcome: Outcome) -> bool:
    return outcome.deaths >= FEWEST_DEATHS and estimate.pairs >= _FEWEST_PAIRS


def _shortfall(estimate: Concordance, outcome: Outcome) -> str | None:
    if not estimate.estimable:
        return "not estimable: no comparable pairs" if outcome.deaths else "not estimable: no deaths"
    if not _enough(estimate, outcome):
        few = f"{FEWEST_DEATHS} deaths" if outcome.deaths < FEWEST_DEATHS else f"{_FEWEST_PAIRS} pairs"
        return f"fewer than {few}: no interval, and left out of the overall figure"
    return "no interval: every pair agrees" if math.isnan(estimate.interval[0]) and estimate.value != 0.5 else None


def _limits(interval: tuple[float, float], prefix: str = "") -> Row:
    return {f"{prefix}lower": interval[0], f"{prefix}upper": interval[1]}


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    schema = {name: pl.String if name in _TEXT else pl.Int64 if name in _COUNTS else pl.Float64 for name in columns}
    return pl.DataFrame(rows, schema=schema).fill_nan(None)
