"""Everything that the cohort report shows, as plain results. They hold aggregates only."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from survpath import staging
from survpath.analyses.compare import Comparison, run_comparison
from survpath.analyses.nodes import curves_of, place, transfer_test
from survpath.analyses.stability import REFITS, started_refits
from survpath.analyses.summary import Summary, summarise
from survpath.analyses.validate import Validation, run_validation
from survpath.cohort import Cohort, Study, StudyLike
from survpath.cohort.checking import Check, check
from survpath.cohort.checking.leaks import refuse_giveaways
from survpath.durations import Length
from survpath.errors import NotEstimableError, StudyError, SurvpathWarning, expect
from survpath.maps.map import SurvivalMap
from survpath.model.reading import read_with_tests
from survpath.model.vocabulary import Vocabulary
from survpath.prognosis.model import Model
from survpath.stats.curves import Curve
from survpath.stats.exact import TableTest
from survpath.treatment.nodes import NodeEffect, node_effects_of_maps
from survpath.validation.external import like_training
from survpath.validation.predictors import FOLDS, TRAINING

_MOST_CURVES = 8  # in one panel
_PANELS = 4
_NO_MAP = "Too few patients have follow-up for a map. `survpath check` shows who is left out."

Curves = dict[str, Curve]  # by label


@dataclass(frozen=True, eq=False)
class MapResults:
    map: SurvivalMap
    curves: dict[str, dict[int, Curves]]  # by cohort ("training" or a test's name) and slice: the largest nodes
    transfer_tests: dict[int, TableTest]  # by node, for those assessed as chance nodes
    effects: dict[int, NodeEffect]  # of the key treatment, adjusted, at those and at incurable nodes


@dataclass(frozen=True, eq=False)
class CohortAnalysis:
    study: Study
    cohorts: dict[str, Summary]  # "training", then the external cohorts
    checks: dict[str, pl.DataFrame | None]  # counts by cohort; None for one that was given already read
    comparison: Comparison
    maps: dict[str, MapResults]  # by method; first the one given or, failing that, recommended
    saved: tuple[Model, Validation] | None  # the model given, unless it is one of those
    stage_curves: dict[str, Curves]  # by staging system, at `stage_slice`
    stage_slice: int
    split_stability: pl.DataFrame | None
    refits: int

    @property
    def vocabulary(self) -> Vocabulary:
        return self.comparison.vocabulary


def analyse_cohort(
    data: Any,
    study: StudyLike | None = None,
    *,
    model: Model | None = None,
    tests: Mapping[str, Any] | None = None,
    refits: int = REFITS,
    folds: int = FOLDS,
    horizon: Length | Iterable[Length] | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> CohortAnalysis:
    """`data` and each of `tests` is a file or frame, read by `study`, or a `Cohort` that has been read already."""
    expect(model, Model | None, "a model from fit or survpath.load")
    if refits < 0:
        raise StudyError(f"The number of bootstrap refits cannot be {refits}. Give 0 to skip them.")
    cohort, external = read_with_tests(data, study, tests)
    refuse_giveaways(cohort)
    study = cohort.study
    checks = {name: _checked(each, study) for name, each in {TRAINING: data, **(tests or {})}.items()}
    if model:
        model.schema.cohort(cohort)
    with started_refits(cohort, refits, seed, scheduler) as stability_of:
        comparison = run_comparison(
            cohort, tests=external, folds=folds, seed=seed, horizon=horizon, scheduler=scheduler
        )
        if "cascade" not in comparison.models:
            raise NotEstimableError(_NO_MAP)
        given = model.map.method if model else None
        saved = _saved(model, comparison.models.get(model.map.method), cohort, comparison.horizon) if model else None
        first = (None if saved else given) or comparison.verdict.map or "fused"
        models = dict(sorted(comparison.models.items(), key=lambda pair: pair[0] != first))
        with warnings.catch_warnings(action="ignore", category=SurvpathWarning):  # the comparison has given them
            cohorts = {TRAINING: cohort} | {name: like_training(cohort, name, each) for name, each in external.items()}
        slices, effects = _shown_slices(cohort), _key_effects(cohort, models, seed)
        stage_slice = slices[min(1, len(slices) - 1)]
        return CohortAnalysis(
            study=study,
            cohorts={name: summarise(each) for name, each in cohorts.items()},
            checks={name: _counts(found) if found else None for name, found in checks.items()},
            comparison=comparison,
            maps={method: _map_results(each, cohorts, slices, effects[method]) for method, each in models.items()},
            saved=saved,
            stage_curves=_stage_curves(cohort, stage_slice),
            stage_slice=stage_slice,
            split_stability=stability_of(models["cascade"].map) if refits else None,
            refits=refits,
        )


def _saved(model: Model, refitted: Model | None, cohort: Cohort, horizon: float) -> tuple[Model, Validation] | None:
    names = ["node", "condition", "patients", "deaths"]
    if refitted and model.nodes().select(names).equals(refitted.nodes().select(names)):
        return None
    return model, run_validation(model, cohort, horizon=horizon)


def _checked(data: Any, study: Study) -> Check | None:
    return None if isinstance(data, Cohort) else check(data, study, extra=staging.inputs(study))


def _counts(found: Check) -> pl.DataFrame:
    """A check that is not of patients has no counts."""
    return found.counts.with_columns(pl.when(pl.col("patients") > 0).then(pl.col("rows", "patients")))


def _shown_slices(cohort: Cohort) -> list[int]:
    """A few evenly spaced slices from the first on: 1, 3, 5 and 7 of nine, as in the paper."""
    slices = range(1, cohort.study.slices.count + 1)
    filled = [k for k in slices if cohort.outcome(cohort.visits_in(k)).patients >= cohort.study.map.min_node]
    return filled[:: max(1, len(filled) // _PANELS)][:_PANELS]


def _map_results(
    model: Model, cohorts: Mapping[str, Cohort], slices: list[int], effects: list[NodeEffect]
) -> MapResults:
    curves: dict[str, dict[int, Curves]] = {name: {} for name in cohorts}
    for name, cohort in cohorts.items():
        members = zip(model.map.nodes, place(model.map, cohort)[0], strict=True)
        in_order = sorted(members, key=lambda pair: pair[0].order)
        for slice_ in slices:
            groups = {node.name: rows for node, rows in in_order if node.slice == slice_}
            if groups := _largest(cohort, groups, len(groups) if model.map.card else _MOST_CURVES):
                curves[name][slice_] = curves_of(cohort, groups)
    tests = {k.node: transfer_test(k.treated, k.untreated) for k in model.map.key_nodes if k.treated and k.untreated}
    return MapResults(model.map, curves, tests, {effect.node: effect for effect in effects})


def _key_effects(cohort: Cohort, models: Mapping[str, Model], seed: int) -> dict[str, list[NodeEffect]]:
    """By method, the key treatment's adjusted effect at each chance or incurable node, or at the nearest to one."""
    if not (treatment := cohort.study.key_nodes.treatment):
        return {method: [] for method in models}
    asked = [
        (each.map, sorted({key.node for key in each.map.key_nodes if key.kind != "long-term"}))
        for each in models.values()
    ]
    return dict(zip(models, node_effects_of_maps(cohort, treatment, asked, seed=seed), strict=True))


def _stage_curves(cohort: Cohort, slice_: int) -> dict[str, Curves]:
    rows, found = cohort.visits_in(slice_), {}
    for name, system in staging.stage(cohort).items():
        rank = system.rank.to_numpy()[rows]
        stages = (
            {system.levels[int(r)]: rows[rank == r] for r in np.unique(rank[~np.isnan(rank)])} if system.levels else {}
        )
        if groups := _largest(cohort, stages):
            found[name] = curves_of(cohort, groups)
    return found


def _largest(cohort: Cohort, groups: dict[str, np.ndarray], most: int = _MOST_CURVES) -> dict[str, np.ndarray]:
    """As many groups as a panel holds, in their order. A curve of very few patients would tell their own fates."""
    sizes = {label: cohort.outcome(rows).patients for label, rows in groups.items()}
    kept = sorted(groups, key=lambda label: -sizes[label])[:most]
    return {
        label: rows for label, rows in groups.items() if label in kept and sizes[label] >= cohort.study.map.min_node
    }
