"""The whole comparison: survpath's models, a Cox reference and the staging systems, on patients they have not seen."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import polars as pl

from survpath import staging
from survpath.cohort.cohort import Cohort
from survpath.errors import StudyError
from survpath.prognosis.model import HeldOut, Model
from survpath.validation.baseline import baseline_rows, baseline_table
from survpath.validation.external import like_training, require_outcomes
from survpath.validation.landmark import COX, learn_landmark_cox
from survpath.validation.models import learn_models, predictors_of
from survpath.validation.predictors import HELD_OUT, TRAINING, Learned, Learner, deal_patients, predict_all
from survpath.validation.scoring import score
from survpath.validation.splits import split_ratios
from survpath.validation.stability import card_stability
from survpath.validation.stages import learn_stage_curves, with_stages
from survpath.validation.verdict import MODELS, Verdict, give_verdict, with_outcomes

LABELS = {"cascade": "Cascade", "fused": "Fused map", "individual": "Individual estimate", COX: "Landmark Cox"}
FOLDS, MOST_FOLDS = 5, 100
HORIZON = 12.0
_STEPS = 6  # of the integrated Brier score, from the visit to the horizon


@dataclass(frozen=True, eq=False)
class Comparison:
    """Aggregates only. In the tables, a figure that is not estimable is null, and `note` says why."""

    scores: pl.DataFrame  # per cohort, system and slice
    differences: pl.DataFrame  # each model's C less each other system's, on the patients whom both score
    overall: pl.DataFrame  # means over slices, with errors that allow for patients recurring
    overall_differences: pl.DataFrame
    calibration: pl.DataFrame  # at the horizon, with the slices pooled
    split_ratios: pl.DataFrame
    card_lines: pl.DataFrame  # how many of the folds' points cards have each line of the fused map's
    baseline: pl.DataFrame
    verdict: Verdict
    models: dict[str, Model]  # by method, fitted on all patients; none if the cohort is too small
    labels: dict[str, str]
    kinds: dict[str, str]  # "model", "reference" or "staging"
    notes: dict[str, list[str]]  # what each system assumes or lacks
    horizon: float
    folds: int
    seed: int

    def __repr__(self) -> str:
        return "\n".join(self.verdict.sentences)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {f.name: table for f in fields(self) if isinstance(table := getattr(self, f.name), pl.DataFrame)}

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


def compare(
    cohort: Cohort,
    *,
    tests: Mapping[str, Cohort] | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    horizon: float = HORIZON,
    models: Collection[str] = tuple(MODELS),
    scheduler: str | None = None,
) -> pl.DataFrame:
    """Accuracy per cohort, system and slice. `run_comparison` also gives the overall tests and the verdict."""
    return run_comparison(
        cohort, tests=tests, folds=folds, seed=seed, horizon=horizon, models=models, scheduler=scheduler
    ).table()


def run_comparison(
    cohort: Cohort,
    *,
    tests: Mapping[str, Cohort] | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    horizon: float = HORIZON,
    models: Collection[str] = tuple(MODELS),
    scheduler: str | None = None,
) -> Comparison:
    """Cross-validate by patient, then score a fit on everyone on its own patients and on each cohort of `tests`."""
    require_outcomes(cohort)
    _check(cohort, folds, horizon, models)
    cohorts = {TRAINING: cohort} | {name: like_training(cohort, name, test) for name, test in (tests or {}).items()}
    staged = {name: staging.stage(each) for name, each in cohorts.items()}
    cohorts = dict(zip(cohorts, with_stages(list(cohorts.values()), list(staged.values())), strict=True))
    models, systems = [name for name in MODELS if name in models], list(staged[TRAINING])
    learners: list[Learner] = [
        partial(learn_models, models),
        learn_landmark_cox,
        partial(learn_stage_curves, systems),
    ]
    fold_of, months = deal_patients(cohort, folds, seed), np.linspace(0, horizon, _STEPS + 1)
    external = {name: each for name, each in cohorts.items() if name != TRAINING}
    found = predict_all(cohorts[TRAINING], learners, fold_of, months, tests=external, scheduler=scheduler)

    kinds = dict.fromkeys(models, "model") | {COX: "reference"} | dict.fromkeys(systems, "staging")
    labels = {name: LABELS.get(name) or staged[TRAINING][name].title for name in kinds}
    reasons = {
        (name, system): _why_unscored(staged.get(name, staged[TRAINING]).get(system), system in predicted.systems)
        for name, predicted in found.cohorts.items()
        for system in kinds
    }
    pairs = [(model, other) for model in models for other in kinds if other != model]
    scores = score(found.cohorts, list(kinds), pairs, reasons)
    scores = scores._replace(overall_differences=with_outcomes(scores.overall_differences, kinds))
    cards = [fitted["fused"].map.card for fitted in found.fold_models if "fused" in fitted]
    return Comparison(
        **scores._asdict(),
        split_ratios=split_ratios(found.models.get("cascade"), cohorts),
        card_lines=card_stability(found.models["fused"].map.card if "fused" in found.models else None, cards),
        baseline=baseline_table({name: baseline_rows(each) for name, each in cohorts.items()}),
        verdict=give_verdict(scores.overall, scores.overall_differences, labels, kinds),
        models=found.models,
        labels=labels,
        kinds=kinds,
        notes={name: _notes(name, staged) for name in kinds},
        horizon=horizon,
        folds=len(np.unique(fold_of)),
        seed=seed,
    )


def held_out_accuracy(model: Model, cohort: Cohort, *, seed: int = 0, scheduler: str | None = None) -> list[HeldOut]:
    """For the card of a model fitted to this cohort: the mean C of its map and individual estimate, where estimable."""
    fitted = Learned(predictors_of(model))
    systems = list(fitted.predictors)
    fold_of, months = deal_patients(cohort, FOLDS, seed), np.array([HORIZON])
    found = predict_all(cohort, [partial(learn_models, systems)], fold_of, months, fitted=fitted, scheduler=scheduler)
    overall = score({HELD_OUT: found.cohorts[HELD_OUT]}, systems).overall
    return [HeldOut(*row) for row in overall.select("system", "c_index", "lower", "upper").drop_nulls().rows()]


def _check(cohort: Cohort, folds: int, horizon: float, models: Collection[str]) -> None:
    if not models or not set(models) <= set(MODELS):
        raise StudyError(f"`models` is a list of one or more of {', '.join(MODELS)}, not {models!r}.")
    if not 2 <= folds <= MOST_FOLDS:
        raise StudyError(f"Cross-validation takes 2 to {MOST_FOLDS} folds, not {folds}.")
    if not 0 < horizon < np.inf:
        raise StudyError(f"The horizon is a number of months above 0, not {horizon}.")
    if taken := [name for name in cohort.study.staging.custom if name in LABELS]:
        raise StudyError(f"staging.custom.{taken[0]}: the comparison uses that name for a model. Choose another.")


def _why_unscored(system: staging.Staged | None, fitted: bool) -> str:
    if system is None:
        return "no patient could be scored" if fitted else "too few patients or deaths to fit the model"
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
