"""The whole comparison: survpath's models, a Cox reference and the staging systems, on patients they have not seen."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from survpath import staging
from survpath.analyses.splits import split_ratios
from survpath.analyses.stability import card_stability
from survpath.cohort import Cohort, StudyLike
from survpath.durations import Length, horizons_in, span
from survpath.errors import StudyError
from survpath.model.case_mix import baseline_rows
from survpath.model.horizons import horizons_of
from survpath.model.reading import read_with_tests
from survpath.model.schema import Schema
from survpath.model.vocabulary import Vocabulary
from survpath.networks.predictors import NETWORK, learn_network
from survpath.prognosis.fitting import completed, learn_models
from survpath.prognosis.model import Model
from survpath.validation.agreement import require_risk
from survpath.validation.baseline import baseline_table
from survpath.validation.external import like_training
from survpath.validation.groups import labels_by, named
from survpath.validation.landmark import COX, learn_landmark_cox
from survpath.validation.landmarks import landmarks_in, learn_with, visits_for
from survpath.validation.parts import by_group, by_landmark, row_by_row
from survpath.validation.predictors import FOLDS, HELD_OUT, TRAINING, Learner, months_for, predict_all, scored_visits
from survpath.validation.rivals import learn_rivals, risks_of
from survpath.validation.scoring import score
from survpath.validation.splits import Split
from survpath.validation.stages import learn_stage_curves, with_stages
from survpath.validation.verdict import MODELS, Verdict, give_verdict, with_groups, with_outcomes

LABELS = {
    "cascade": "Cascade",
    "fused": "Fused map",
    "individual": "Individual estimate",
    COX: "Landmark Cox",
    NETWORK: "Risk network",
}
MOST_FOLDS = 100
_EITHER_EVENT = "It predicts either event, and is scored on the event alone."


@dataclass(frozen=True, eq=False)
class Comparison:
    """Aggregates only, but for `predictions`. A figure that is not estimable is null, and `note` says why."""

    scores: pl.DataFrame  # per cohort, system and slice
    differences: pl.DataFrame  # each model's C less each other system's, on the patients whom both score
    overall: pl.DataFrame  # means over slices, with errors that allow for patients recurring
    overall_differences: pl.DataFrame
    calibration: pl.DataFrame  # at each horizon, with the slices pooled
    horizons: pl.DataFrame  # the figures of `overall` at each horizon, and for a competing event
    calibration_curves: pl.DataFrame  # observed risk as a smooth function of the predicted one, at the main horizon
    decision_curves: pl.DataFrame  # net benefit by threshold
    split_ratios: pl.DataFrame
    card_lines: pl.DataFrame  # how many of the folds' points cards have each line of the fused map's
    baseline: pl.DataFrame
    verdict: Verdict
    models: dict[str, Model]  # by method, fitted on all patients; none if the cohort is too small
    labels: dict[str, str]
    kinds: dict[str, str]  # "model", "reference", "staging" or "rival"
    notes: dict[str, list[str]]  # what each system assumes or lacks
    asked: list[float]  # the horizons, of which the first is the main one
    folds: int
    seed: int
    vocabulary: Vocabulary
    design: str = ""  # how patients were held out, in words
    groups: pl.DataFrame | None = None  # each of these three only if it was asked for
    landmarks: pl.DataFrame | None = None
    predictions: pl.DataFrame | None = None

    @property
    def horizon(self) -> float:
        return self.asked[0]

    def __repr__(self) -> str:
        return "\n".join(self.verdict.sentences)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Those that hold no patient's row."""
        found = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "predictions"}
        return {name: table for name, table in found.items() if isinstance(table, pl.DataFrame)}

    def table(self) -> pl.DataFrame:
        """One row per cohort, system and slice, with each model's lead over that system and what it assumes."""
        table, keys = self.scores, ["cohort", "system", "slice"]
        for model in (name for name, kind in self.kinds.items() if kind == "model"):
            lead = f"{model}_minus_this"
            limits = pl.col("lower", "upper", "p_value", "patients").name.prefix(f"{lead}_")
            leads = (
                self.differences.filter(system=model).drop("system").rename({"versus": "system", "difference": lead})
            )
            table = table.join(leads.select(*keys, lead, limits), on=keys, how="left", maintain_order="left")
        assumed = {name: " ".join(notes) or None for name, notes in self.notes.items()}
        return table.select(pl.exclude("note"), "note", assumptions=pl.col("system").replace_strict(assumed))


def compare(cohort: Any, study: StudyLike | None = None, **settings: Any) -> pl.DataFrame:
    """Accuracy per cohort, system and slice; or per landmark or group, if `landmarks` or `by` is given.

    `run_comparison` has the settings, the overall tests and the verdict.
    """
    found = run_comparison(cohort, study, **settings)
    return (found.tables() | {"scores": found.table()})[usual_table(settings.get("landmarks"), settings.get("by"))]


def usual_table(landmarks: object, by: object) -> str:
    return "landmarks" if landmarks is not None else "groups" if by else "scores"


def run_comparison(
    cohort: Any,
    study: StudyLike | None = None,
    *,
    tests: Mapping[str, Any] | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    horizon: Length | Iterable[Length] | None = None,
    models: Collection[str] = tuple(MODELS),
    network: bool = False,
    scheduler: str | None = None,
    by: str | Iterable[str] | None = None,
    split_by: str | None = None,
    split_at: object = None,
    landmarks: Length | Iterable[Length] | None = None,
    threshold: float | None = None,
    predictions: bool = False,
) -> Comparison:
    """Cross-validate by patient, then score a fit on everyone on its own patients and on each cohort of `tests`.

    Each cohort is a `Cohort`, or a file or frame that `study` reads. `network` adds a risk network as a reference.
    `horizon` is one or several; by default the study's. In place of random folds, `split_by` holds out each value of
    a column in turn, and `split_at` the patients whose time zero is later. `by`, `landmarks` and `predictions` each
    add the table of that name, `groups` for the first. `threshold` is the risk at which net benefit is given.
    """
    by = named(by) or named(split_by)
    cohort, tests = read_with_tests(cohort, study, tests, [*by, *named(split_by)])
    _check(cohort, folds, models, threshold)
    rivals, times = cohort.study.rivals, landmarks_in(landmarks)
    horizons = horizons_of(cohort) if horizon is None else horizons_in(horizon)
    horizons = horizons_in([*horizons, *(rival.months for rival in rivals.values())])
    cohorts = {TRAINING: cohort} | {name: like_training(cohort, name, test) for name, test in tests.items()}
    for each in cohorts.values():  # to fail before the fits, not after them
        _ = [labels_by(each, column) for column in by], [risks_of(name, rival, each) for name, rival in rivals.items()]
    split = Split.of(cohort, folds, seed, split_by, split_at)
    staged = {name: staging.stage(each) for name, each in cohorts.items()}
    cohorts = dict(zip(cohorts, with_stages(list(cohorts.values()), list(staged.values())), strict=True))
    models, systems = [name for name in MODELS if name in models], list(staged[TRAINING])
    references: dict[str, Learner] = {COX: learn_landmark_cox}
    if network:
        references[NETWORK] = partial(learn_network, horizons, seed)
    learners: list[Learner] = [partial(learn_models, models), *references.values()]
    learners += [partial(learn_stage_curves, systems), learn_rivals]
    found = predict_all(
        cohorts[TRAINING],
        [partial(learn_with, times, learner) for learner in learners],
        split.folds,
        months_for(horizons),
        tests={name: each for name, each in cohorts.items() if name != TRAINING},
        scored=partial(visits_for, times),
        scheduler=scheduler,
        known=split.known,
    )
    asked = found.cohorts | {HELD_OUT: split.as_scored(found.cohorts[HELD_OUT])}
    visits = {
        name: each.among(np.isin(each.rows, scored_visits(each.cohort))) if times else each
        for name, each in asked.items()
    }

    kinds = dict.fromkeys(models, "model") | dict.fromkeys(references, "reference") | dict.fromkeys(systems, "staging")
    kinds |= dict.fromkeys(rivals, "rival")
    titles = {name: each.title for name, each in staged[TRAINING].items()}
    labels = {name: (cohort.study.labels | titles | LABELS).get(name, name) for name in kinds}
    reasons = {
        (name, system): _why_unscored(staged.get(name, staged[TRAINING]).get(system), system in predicted.systems)
        for name, predicted in visits.items()
        for system in kinds
    }
    pairs = [(model, other) for model in models for other in kinds if other != model]
    scores = score(visits, list(kinds), pairs, reasons, horizons, threshold=threshold)
    scores = scores._replace(overall_differences=with_outcomes(scores.overall_differences, kinds))
    elsewhere = {
        name: f"its probabilities are at {span(rival.months)} from the visit; see the table of horizons"
        for name, rival in rivals.items()
        if rival.months != horizons[0]
    }
    note = pl.col("system").replace_strict(elsewhere, default=pl.col("note"), return_dtype=pl.String)
    scores = scores._replace(overall=scores.overall.with_columns(note=note))
    cards = [fitted["fused"].map.card for fitted in found.fold_models if "fused" in fitted]
    scoring = {"reasons": reasons, "horizons": horizons[:1], "threshold": threshold}
    asked, visits = ({name: each for name, each in of.items() if name != TRAINING} for of in (asked, visits))
    groups = by_group(visits, scores.overall, by, **scoring) if by else None
    verdict = give_verdict(scores.overall, scores.overall_differences, labels, kinds)
    return Comparison(
        **scores._asdict(),
        split_ratios=split_ratios(found.models.get("cascade"), cohorts),
        card_lines=card_stability(found.models["fused"].map.card if "fused" in found.models else None, cards),
        baseline=baseline_table({name: baseline_rows(each) for name, each in cohorts.items()}),
        verdict=verdict if groups is None else with_groups(verdict, groups),
        models={method: completed(model, cohort, scores.overall) for method, model in found.models.items()},
        labels=labels,
        kinds=kinds,
        notes={
            name: [_EITHER_EVENT] if name == NETWORK and cohort.study.competes else _notes(name, staged)
            for name in kinds
        },
        asked=horizons,
        folds=split.folds.count,
        seed=seed,
        vocabulary=Schema.of(cohort).vocabulary,
        design=split.design,
        groups=groups,
        landmarks=by_landmark(asked, list(kinds), [*models, *references], times, **scoring) if times else None,
        predictions=row_by_row(visits[HELD_OUT], list(kinds), horizons) if predictions else None,
    )


def _check(cohort: Cohort, folds: int, models: Collection[str], threshold: float | None) -> None:
    require_risk(threshold)
    if not models or not set(models) <= set(MODELS):
        raise StudyError(f"`models` is a list of one or more of {', '.join(MODELS)}, not {models!r}.")
    if not 2 <= folds <= MOST_FOLDS:
        raise StudyError(f"Cross-validation takes 2 to {MOST_FOLDS} folds, not {folds}.")
    if taken := [name for name in cohort.study.staging.custom if name in LABELS]:
        raise StudyError(f"staging.custom.{taken[0]}: the comparison uses that name for a model. Choose another.")
    reserved = {*LABELS, *staging.stage(cohort)} if cohort.study.rivals else set()
    if taken := [name for name in cohort.study.rivals if name in reserved]:
        raise StudyError(f"rivals.{taken[0]}: the comparison has a system of that name. Choose another.")


def _why_unscored(system: staging.Staged | None, fitted: bool) -> str:
    if system is None:
        return "no patient could be scored" if fitted else "too few patients or events to fit the model"
    if system.missing:
        return f"the data lack {', '.join(system.missing)}"
    return f"no visit could be staged ({system.only or 'an input is unknown at each'})"


def _notes(system: str, staged: Mapping[str, Mapping[str, staging.Staged]]) -> list[str]:
    notes: list[str] = []
    for name, systems in staged.items():
        if found := systems.get(system):
            new = [note for note in ([found.problem] if found.problem else found.assumptions) if note not in notes]
            notes += new if name == TRAINING else [f"In {name}: {note}" for note in new]
    return notes
