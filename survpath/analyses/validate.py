"""External validation: how a saved model does on other patients, without refitting, and what to do about it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from survpath.analyses.applied import AnyModel, horizons_for, opened, predictions_of, read_for, schema_of
from survpath.cohort import StudyLike
from survpath.cohort.cohort import FlowStep
from survpath.durations import Length, horizons_in
from survpath.model.case_mix import case_mix_of
from survpath.model.notes import Note, warn_of
from survpath.model.vocabulary import Vocabulary
from survpath.networks.model import NetworkModel
from survpath.prognosis.model import Model
from survpath.validation.agreement import require_risk
from survpath.validation.case_mix import case_mix_table
from survpath.validation.groups import ALL, labels_by, named
from survpath.validation.judgement import Judgement, judge
from survpath.validation.landmark import COX, CoxPredictor, encoder_of
from survpath.validation.parts import by_group
from survpath.validation.predictors import FOLDS, Predicted, deal_patients, no_answer
from survpath.validation.scored import Prediction
from survpath.validation.scoring import score
from survpath.validation.verdict import with_outcomes

_COHORT = "validation"
_FIRST = ["system", "by", "group", "verdict", "patients", "visits", "events_by_horizon", "months"]


@dataclass(frozen=True, eq=False)
class Validation:
    """Aggregates only. A figure that is not estimable is null, and `note` says why."""

    groups: pl.DataFrame  # per system: everyone, then each group
    scores: pl.DataFrame  # per system and slice
    horizons: pl.DataFrame  # at each horizon, and for a competing event
    calibration: pl.DataFrame
    calibration_curves: pl.DataFrame
    decision_curves: pl.DataFrame
    against_cox: pl.DataFrame  # each system's lead in C over a Cox model that is cross-validated on these patients
    baseline: pl.DataFrame  # these patients beside the training ones
    patients: int
    events: int
    left_out: list[FlowStep]
    doubts: list[str]  # on whether these data mean what the training data did
    asked: list[float]
    vocabulary: Vocabulary

    def __repr__(self) -> str:
        return f"Validation({', '.join(f'{system}: {said}' for system, said in self.verdicts.items())})"

    @property
    def overall(self) -> pl.DataFrame:
        return self.groups.filter(pl.col("by").is_null(), group=ALL)

    @property
    def verdicts(self) -> dict[str, Judgement]:
        return dict(self.overall.select("system", "verdict").rows())

    def tables(self) -> dict[str, pl.DataFrame]:
        return {f.name: table for f in fields(self) if isinstance(table := getattr(self, f.name), pl.DataFrame)}


def validate(model: AnyModel | str | os.PathLike[str], data: Any, **settings: Any) -> pl.DataFrame:
    """A saved model's accuracy on other patients, per system and group. `run_validation` has the settings."""
    return run_validation(model, data, **settings).groups


def run_validation(
    model: AnyModel | str | os.PathLike[str],
    data: Any,
    *,
    study: StudyLike | None = None,
    by: str | Iterable[str] | None = None,
    horizon: Length | Iterable[Length] | None = None,
    threshold: float | None = None,
) -> Validation:
    """`data` is a file or frame with outcomes, read by the model's own study unless `study` gives its layout.

    `by` names columns to group by, or "year". `threshold` is the risk at which net benefit is given.
    """
    model, by = opened(model), named(by)
    require_risk(threshold)
    schema, horizons = schema_of(model), horizons_for(model, None if horizon is None else horizons_in(horizon))
    cohort = read_for(model, data, study, by)
    _ = [labels_by(cohort, column) for column in by]  # to fail before the work
    predicted = predictions_of(model, cohort, horizons)
    warn_of(doubts := [*_overlap(model, predicted), *schema.doubts_about(cohort)])
    systems = list(predicted.systems)
    scores = score({_COHORT: predicted}, systems, horizons=horizons, threshold=threshold)
    groups = by_group({_COHORT: predicted}, scores.overall, by, horizons=horizons[:1], threshold=threshold)
    groups = groups.with_columns(verdict=pl.Series(map(judge, groups.to_dicts()), dtype=pl.String), months=horizons[0])
    groups = groups.rename({"lower": "c_index_lower", "upper": "c_index_upper"})
    tables = scores._asdict() | {"groups": groups.select(*_FIRST, pl.exclude(_FIRST))}
    wanted = "groups", "scores", "horizons", "calibration", "calibration_curves", "decision_curves"
    return Validation(
        **{name: tables[name].drop("cohort") for name in wanted},
        against_cox=_against_cox(predicted.until(horizons[0])),
        baseline=case_mix_table(schema, cohort),
        patients=len(cohort),
        events=cohort.fates["events"],
        left_out=[step for step in cohort.flow if step.kind == "left out" and step.patients],
        doubts=doubts,
        asked=horizons,
        vocabulary=replace(schema.vocabulary, study=cohort.study),
    )


def _against_cox(predicted: Predicted) -> pl.DataFrame:
    """Both are ranked within the same folds."""
    cohort, rows = predicted.cohort, predicted.rows
    folds = deal_patients(cohort, FOLDS, seed=0)[cohort.patient[rows]]
    outcome, x = predicted.scored(COX).outcome, encoder_of(cohort, rows)(cohort.visits[rows])
    risk = no_answer(len(rows), 1).risk
    for among in predicted.slices.values():
        for fold in range(folds.count):
            tested, taught = among[folds.of_row[among] == fold], among[folds.of_row[among] != fold]
            if len(tested) and len(taught):
                risk[tested] = CoxPredictor.learn(outcome[taught], x[taught]).predict(x[tested], np.zeros(1)).risk
    months = len(predicted.months)
    ranks = {name: Prediction.ranks(found.risk, months) for name, found in predicted.systems.items()}
    both = replace(predicted, fold=folds.of_row, systems=ranks | {COX: Prediction.ranks(risk, months)})
    found = score({_COHORT: both}, list(both.systems), [(name, COX) for name in ranks], brief=True)
    return with_outcomes(found.overall_differences, {COX: "reference"}).drop("cohort")


def _overlap(model: AnyModel, predicted: Predicted) -> Iterator[str]:
    """A model keeps no ID, so its own patients are known only by their numbers."""
    cohort, notes = predicted.cohort, model.trained.notes if isinstance(model, NetworkModel) else []
    moved_on = [(each.patients, each.events) for each in model.recalibrations] if isinstance(model, Model) else []
    if (len(cohort), cohort.fates["events"]) in moved_on or Note.of(
        "recalibrated", patients=len(predicted.rows)
    ) in notes:
        yield "These seem to be the patients that the model was recalibrated on, so its calibration is flattered."
    then, here = schema_of(model).case_mix, case_mix_of(cohort)
    same_size = isinstance(model, Model) and (model.patients, model.deaths) == (len(cohort), cohort.fates["events"])
    if then == here or (same_size and not then):
        yield "These seem to be the model's own training patients, so every figure flatters it. Use other patients."
