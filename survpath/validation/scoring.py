"""From predictions to accuracy: per slice and overall, for each system and for pairs of systems."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from survpath.durations import span
from survpath.parallel import run_jobs
from survpath.stats.concordance import Concordance
from survpath.stats.outcome import Outcome
from survpath.validation.agreement import CALIBRATED, FEWEST_EVENTS, Agreement, thresholds_for
from survpath.validation.figures import Figure, MeanFigure
from survpath.validation.predictors import TRAINING, Predicted
from survpath.validation.scored import Scored

_FEWEST_PAIRS = 45  # as ten deaths in one fold give
_MOST_WITHOUT_CURVE = 0.1  # beyond this share, the rest are a selected group
_AT_HORIZON = ("uno_c", "auc", "brier", "integrated_brier")
_BY_HORIZON = ("calibration", "horizons")
_ENDS = ("", "_lower", "_upper")
_TEXT = ("cohort", "system", "versus", "figure", "note")
_COUNTS = (
    "slice",
    "slices",
    "patients",
    "deaths",
    "visits",
    "concordant",
    "discordant",
    "tied",
    "group",
    "rows",
    "events_by_horizon",
)
_LIMITED = [f"{name}{end}" for name in _AT_HORIZON for end in _ENDS]
_CALIBRATED = [f"{name}{end}" for name in CALIBRATED for end in _ENDS]
_POOLED = ["visits", "events_by_horizon", "predicted_risk", "observed_risk", *_CALIBRATED, "null_brier"]
_DECISION = ["threshold", *(f"net_benefit{end}" for end in _ENDS), "net_benefit_of_all"]
_DECISION += [f"net_benefit_lead{end}" for end in _ENDS]
_COLUMNS = {
    "scores": [
        *("slice", "patients", "deaths", "visits", "c_index", "lower", "upper", "standard_error"),
        *("concordant", "discordant", "tied", *_LIMITED),
        *("predicted_survival", "observed_survival", "calibration_error", *_CALIBRATED, "note"),
    ],
    "differences": ["versus", "slice", "patients", "deaths", "difference", "lower", "upper", "p_value", "note"],
    "overall": [
        "slices",
        "patients",
        "c_index",
        "lower",
        "upper",
        *_LIMITED,
        "calibration_error",
        *_POOLED,
        *_DECISION,
        "note",
    ],
    "overall_differences": [
        *("versus", "slices", "patients", "c_index", "c_index_versus", "difference", "lower", "upper", "p_value"),
    ],
    "calibration": ["group", "rows", "predicted", "observed", "lower", "upper", "months", "figure"],
    "horizons": ["months", "figure", *_LIMITED, "calibration_error", *_POOLED, "note"],
    "calibration_curves": ["predicted_risk", "smoothed_risk", "lower", "upper"],
    "decision_curves": _DECISION,
}
Row = dict[str, Any]


class Scores(NamedTuple):
    """Tables with a row per cohort and system. A figure that is not estimable is null, and `note` says why."""

    scores: pl.DataFrame
    differences: pl.DataFrame
    overall: pl.DataFrame
    overall_differences: pl.DataFrame
    calibration: pl.DataFrame
    horizons: pl.DataFrame
    calibration_curves: pl.DataFrame
    decision_curves: pl.DataFrame


def score(
    cohorts: Mapping[str, Predicted],
    systems: Sequence[str],
    pairs: Sequence[tuple[str, str]] = (),
    reasons: Mapping[tuple[str, str], str] | None = None,
    horizons: Sequence[float] = (),
    *,
    threshold: float | None = None,
    brief: bool = False,
) -> Scores:
    """Score each system, and each pair on the patients whom both score.

    `reasons` says why a (cohort, system) may have no predictions. The first of `horizons` is the main one, by default
    the last predicted month. The others, and a competing event, get rows in `horizons` and `calibration` alone.
    Net benefit is at `threshold`, by default the observed risk. With `brief`, only `overall` is wanted in full.
    """
    job = partial(_rows_of, systems, pairs, reasons or {}, horizons, threshold, brief)
    scored = run_jobs(job, cohorts.items()) if len(cohorts) > 1 else map(job, cohorts.items())
    tables: dict[str, list[Row]] = {name: [] for name in _COLUMNS}
    for table, row in chain.from_iterable(scored):
        tables[table].append(row)
    found = Scores(**{name: _frame(rows, ["cohort", "system", *_COLUMNS[name]]) for name, rows in tables.items()})
    if not any(predicted.competes for predicted in cohorts.values()):
        return found
    ratio = pl.col(f"observed_expected{end}" for end in _ENDS).name.prefix("competing_")
    competing = found.horizons.filter(pl.col("months") == pl.col("months").first(), figure="competing_incidence")
    overall = found.overall.join(
        competing.select("cohort", "system", ratio), ["cohort", "system"], "left", maintain_order="left"
    )
    scores = found.scores.rename(lambda name: name.replace("_survival", "_incidence"))
    return found._replace(scores=scores, overall=overall.select(pl.exclude("note"), "note"))


def _rows_of(
    systems: Sequence[str],
    pairs: Sequence[tuple[str, str]],
    reasons: Mapping[tuple[str, str], str],
    horizons: Sequence[float],
    threshold: float | None,
    brief: bool,
    cohort: tuple[str, Predicted],
) -> list[tuple[str, Row]]:
    """One cohort's rows, each with the name of its table."""
    name, predicted = cohort
    scorer, *others = _scorers(predicted, horizons)
    scorer.threshold, scorer.in_full = threshold, not brief and name != TRAINING
    rows = []
    for system in systems:
        reason, about = reasons.get((name, system), "no patient could be scored"), {"cohort": name, "system": system}
        further = (pair for other in others if name != TRAINING for pair in other.system_rows(system, reason))
        found = [*scorer.system_rows(system, reason), *(pair for pair in further if pair[0] in _BY_HORIZON)]
        rows += [(table, about | row) for table, row in found]
    for system, versus in pairs:
        about = {"cohort": name, "system": system, "versus": versus}
        rows += [(table, about | row) for table, row in scorer.pair_rows(system, versus)]
    return rows


def _scorers(predicted: Predicted, horizons: Sequence[float]) -> Iterator["_Scorer"]:
    for part in [predicted.until(horizon) for horizon in horizons] or [predicted]:
        if part.competes:
            yield from (_Scorer(part, "incidence"), _Scorer(part.of_competing(), "competing_incidence"))
        else:
            yield _Scorer(part, "survival")


class _Scorer:
    def __init__(self, predicted: Predicted, figure: str) -> None:
        self.scored = cache(predicted.scored)
        self.months = predicted.months
        self.horizon = float(predicted.months[-1])
        self.about = {"months": self.horizon, "figure": figure}
        self.patients = len(predicted.cohort)
        self.slices = predicted.slices
        self.threshold: float | None = None
        self.in_full = False  # with curves, and each slice's agreement
        self._concordances: dict[tuple[str, int], tuple[Concordance, Figure]] = {}

    def system_rows(self, system: str, reason: str) -> Iterator[tuple[str, Row]]:
        scored = self.scored(system)
        means = {name: MeanFigure(self.patients) for name in ("c_index", *_AT_HORIZON)}
        slice_of = np.zeros(len(scored.outcome), dtype=int)  # of the rows that have a risk at the horizon
        for number, everyone in self.slices.items():
            rows = everyone[scored.answered[everyone]]
            part = scored[rows]
            outcome = part.outcome
            c, figure = self._concordances[system, number] = part.concordance()
            row: Row = {"slice": number, **_counts(outcome), "visits": len(rows), "c_index": c.value}
            row |= {"concordant": round(c.concordant), "discordant": round(c.discordant), "tied": round(c.tied)}
            notes = [_shortfall(c, outcome) if len(rows) else f"not estimable: {reason}" if len(everyone) else _NOBODY]
            if enough := _enough(c, outcome):
                row |= _limits(figure.estimate.share_interval) | {"standard_error": figure.estimate.error}
                means["c_index"].add(figure)
            if len(rows):
                figures, calibrated, note = self._at_horizon(part)
                slice_of[rows[self._has_curve(part)]] = number
                early_deaths = outcome.until(self.horizon).deaths
                for name, figure in figures.items():
                    row[name] = figure.own.value
                    if enough and early_deaths >= FEWEST_EVENTS:
                        row |= _limits(figure.estimate.share_interval, f"{name}_")
                        means[name].add(figure)
                few = enough and early_deaths < FEWEST_EVENTS and figures["brier"].own.estimable
                row |= calibrated
                notes += [note, f"too few events by {span(self.horizon)} for intervals there" if few else None]
            yield "scores", row | {"note": "; ".join(filter(None, notes)) or None}

        calibration = self._with_curves(scored[scored.answered]).calibration(self.horizon)
        for group, values in enumerate(calibration.groups(), start=1):
            yield "calibration", {"group": group, **values, **self.about}
        row = means["c_index"].counts | {"calibration_error": calibration.error}
        agreement = scored[slice_of > 0].agreement(self.horizon, slice_of[slice_of > 0])
        # Where nothing is estimable, the counts are still those of everyone who got an answer.
        counted = scored.outcome[slice_of > 0 if slice_of.any() else scored.answered]
        row |= agreement.figures() | {"visits": len(counted), "events_by_horizon": counted.until(self.horizon).deaths}
        row["patients"] = row["patients"] or scored.outcome[scored.answered].patients
        if 0 < row.get("observed_risk", 0) < 1:
            row |= agreement.decision(self.threshold or min(float(f"{row['observed_risk']:.2g}"), 0.99))
            yield from self._curves(agreement) if self.in_full else ()
        for name, mean in means.items():
            estimate = mean.figure.estimate
            row |= {name: estimate.value}
            row |= _limits(estimate.share_interval, "" if name == "c_index" else f"{name}_")
        if not scored.answered.any():
            row["note"] = f"not estimable: {reason}"
        elif not row["slices"]:
            row["note"] = f"not estimable: no slice has {FEWEST_EVENTS} events and {_FEWEST_PAIRS} comparable pairs"
        elif not means["brier"].count:
            row["note"] = f"not estimable at {span(self.horizon)}: too little follow-up or too few events"
        yield "overall", row
        yield "horizons", row | self.about

    def _curves(self, agreement: Agreement) -> Iterator[tuple[str, Row]]:
        yield from (("calibration_curves", point) for point in agreement.curve())
        for threshold in thresholds_for(agreement.found.observed().value):
            yield "decision_curves", agreement.decision(threshold)

    def pair_rows(self, system: str, versus: str) -> Iterator[tuple[str, Row]]:
        ours, theirs = MeanFigure(self.patients), MeanFigure(self.patients)
        both = self.scored(system).answered & self.scored(versus).answered
        for number, everyone in self.slices.items():
            rows = everyone[both[everyone]]
            outcome = self.scored(system).outcome[rows]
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

    def _concordance_on(self, system: str, slice_: int, rows: np.ndarray) -> tuple[Concordance, Figure]:
        """On some of the visits that the system scores in a slice, which are mostly all of them."""
        known = self._concordances[system, slice_]
        return known if len(known[0].influence) == len(rows) else self.scored(system)[rows].concordance()

    def _at_horizon(self, ranked: Scored) -> tuple[dict[str, Figure], Row, str | None]:
        """Each figure, the calibration columns, and a note of what is missing."""
        horizon = self.horizon
        curves = self._with_curves(ranked)
        figures = {
            "uno_c": ranked.uno(horizon),
            "auc": ranked.auc(horizon),
            "brier": curves.brier(horizon),
            "integrated_brier": curves.integrated_brier(self.months),
        }
        if not ranked.outcome.reaches(horizon):
            return figures, {}, f"not estimable at {span(horizon)}: beyond follow-up"
        if not len(curves.outcome):
            note = f"Brier score and calibration not estimable: too many curves end before {span(horizon)}"
            return figures, {}, note
        whole = curves.calibration(horizon, most_groups=1, limits=False)
        calibrated = {
            "calibration_error": curves.calibration(horizon, limits=False).error,
            "predicted_survival": whole.predicted[0],
            "observed_survival": whole.observed[0],
            **(curves.agreement(horizon).figures() if self.in_full else {}),
        }
        if without := len(ranked.outcome) - len(curves.outcome):
            note = f"Brier score and calibration leave out {without:,} with no curve to the horizon"
            return figures, calibrated, note
        if ranked.outcome.event.any() and not figures["auc"].own.estimable:
            return (
                figures,
                calibrated,
                f"AUC not estimable: it needs patients with and without the event at {span(horizon)}",
            )
        return figures, calibrated, None

    def _with_curves(self, scored: Scored) -> Scored:
        return scored[self._has_curve(scored)]

    def _has_curve(self, scored: Scored) -> np.ndarray:
        """The rows whose predicted curve reaches the horizon, or none if those are not nearly all."""
        complete = ~np.isnan(scored.spared(scored.own)[:, -1])
        return complete & (scored.outcome.reaches(self.horizon) and 1 - complete.mean() <= _MOST_WITHOUT_CURVE)


_NOBODY = "not estimable: no patient in this slice"


def _counts(outcome: Outcome) -> Row:
    return {"patients": outcome.patients, "deaths": outcome.deaths}


def _enough(estimate: Concordance, outcome: Outcome) -> bool:
    return outcome.deaths >= FEWEST_EVENTS and estimate.pairs >= _FEWEST_PAIRS


def _shortfall(estimate: Concordance, outcome: Outcome) -> str | None:
    if not estimate.estimable:
        return "not estimable: no comparable pairs" if outcome.deaths else "not estimable: no events"
    if not _enough(estimate, outcome):
        few = f"{FEWEST_EVENTS} events" if outcome.deaths < FEWEST_EVENTS else f"{_FEWEST_PAIRS} pairs"
        return f"fewer than {few}: no interval, and left out of the overall figure"
    return "no interval: every pair agrees" if math.isnan(estimate.interval[0]) and estimate.value != 0.5 else None


def _limits(interval: tuple[float, float], prefix: str = "") -> Row:
    return {f"{prefix}lower": interval[0], f"{prefix}upper": interval[1]}


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    schema = {name: pl.String if name in _TEXT else pl.Int64 if name in _COUNTS else pl.Float64 for name in columns}
    return pl.DataFrame(rows, schema=schema).fill_nan(None)
