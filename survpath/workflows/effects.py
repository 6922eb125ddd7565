"""The whole analysis of one treatment: average effects, effects by node, and individual effects tested held-out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError, StudyError
from survpath.maps.growing import grow
from survpath.maps.map import SurvivalMap
from survpath.treatment import evaluation
from survpath.treatment.adjustment import describe_visits
from survpath.treatment.average import Averages, averages, subgroups
from survpath.treatment.evaluation import Evaluation, evaluate
from survpath.treatment.model import EffectsModel, check_learner, fit_trial
from survpath.treatment.nodes import NodeEffect, node_effects
from survpath.treatment.robust import Adjusted
from survpath.treatment.trial import Trial, emulate

HELD_OUT = "held-out"


@dataclass(frozen=True, eq=False)
class EffectsAnalysis:
    trial: Trial
    model: EffectsModel  # fitted to everyone
    averages: Averages
    survival_map: SurvivalMap | None  # of visit histories only
    nodes: list[NodeEffect]
    evaluations: dict[str, Evaluation]  # "held-out", then each external cohort
    learners: dict[str, Evaluation]  # held-out, of each learner that was asked for
    drivers: pl.DataFrame
    importance: pl.DataFrame
    importance_over_time: pl.DataFrame
    seed: int


def analyse_effects(
    cohort: Cohort,
    treatment: str,
    *,
    horizon: float | None = None,
    learner: str | Sequence[str] = "auto",
    tests: Mapping[str, Cohort] | None = None,
    survival_map: SurvivalMap | None = None,
    seed: int = 0,
) -> EffectsAnalysis:
    """Of several learners the first is reported in full, and the others beside it. By default the map is a cascade."""
    learners = [learner] if isinstance(learner, str) else list(dict.fromkeys(learner)) or ["auto"]
    for name in learners:
        check_learner(name)
    if HELD_OUT in (tests or {}):
        raise StudyError(f"A test cohort cannot be called '{HELD_OUT}'. Give it another name.")
    trial = emulate(cohort, treatment, horizon)
    external = {name: _test_trial(name, test, trial) for name, test in (tests or {}).items()}
    advice, explanations = evaluation.held_out_advice(cohort, trial, learners, seed)
    model, adjusted = fit_trial(cohort, trial, learners[0], seed), Adjusted.of(trial, seed)
    by_learner = {name: evaluate(trial, adjusted, given) for name, given in advice.items()}
    evaluations = {HELD_OUT: by_learner[learners[0]]}
    for name, (test, findings) in external.items():
        evaluations[name] = evaluate(test, Adjusted.of(test, seed), model.assess(findings))
    if survival_map is None and cohort.visits.height > len(cohort):
        survival_map = grow(cohort)
    nodes = node_effects(cohort, survival_map, treatment, horizon=horizon, seed=seed) if survival_map else []
    return EffectsAnalysis(
        trial,
        model,
        averages(trial, adjusted, subgroups(cohort, trial)),
        survival_map,
        nodes,
        evaluations,
        by_learner,
        evaluation.drivers(trial, advice[learners[0]]),
        *evaluation.summarise(explanations),
        seed,
    )


def _test_trial(name: str, test: Cohort, trial: Trial) -> tuple[Trial, pl.DataFrame]:
    """An external cohort's own trial, and its rows' findings as the model needs them."""
    try:
        own = emulate(test, trial.treatment, trial.horizon)
    except NotEstimableError as error:
        raise NotEstimableError(f"Test cohort '{name}': {error}") from None
    return own, describe_visits(test, trial.confounders, trial.treatment)[own.visit]
