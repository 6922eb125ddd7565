"""How well a risk network predicts: on held-out and external patients, beside rivals and existing scores."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from survpath import staging
from survpath.cohort.cohort import Cohort
from survpath.errors import NotEstimableError, StudyError, SurvpathWarning
from survpath.networks.core.batch import Codes, posterior
from survpath.networks.core.network import DEAD, UNKNOWN
from survpath.networks.model import NetworkModel
from survpath.networks.risk import rivals
from survpath.networks.risk.learning import fit_network
from survpath.networks.risk.outcomes import NOT_ALIVE, FollowUp, node_name, read_outcome, starts
from survpath.networks.risk.prediction import read_cohort, read_evidence, recalibrate
from survpath.parallel import run_jobs
from survpath.stats import accuracy
from survpath.stats.concordance import Estimate, concordance, mean_of
from survpath.stats.folds import deal_folds
from survpath.stats.outcome import Outcome
from survpath.validation.baseline import baseline_table

HELD_OUT, NETWORK, RECALIBRATED = "held-out", "network", "recalibrated"
_SUBGROUPS_FROM = 4  # of the strongest findings, unless the user names some
_FEWEST_IN_SUBGROUP = 20
Risks = dict[tuple[str, str], np.ndarray]  # by system and target: (repeats, patients)


@dataclass(frozen=True, eq=False)
class NetworkValidation:
    """Every table has `cohort` ("held-out" or a test's name) where that applies, and null where not estimable."""

    model: NetworkModel  # fitted on everyone
    scores: pl.DataFrame  # target months system patients events auc lower upper network_auc difference ... adjusted_p
    calibration: pl.DataFrame  # system months patients predicted observed lower upper
    subgroups: pl.DataFrame  # finding state months patients events auc lower upper
    ranking: pl.DataFrame  # target months finding auc
    baseline: pl.DataFrame
    folds: int
    repeats: int
    notes: list[str]

    def __repr__(self) -> str:
        return repr(self.scores)


@dataclass(frozen=True, eq=False)
class _Target:
    """A yes-or-no question: dead by a horizon, or another outcome in any state but its first."""

    name: str
    months: float
    happened: np.ndarray
    weights: np.ndarray  # 0 where the answer is not known
    followed: FollowUp | None  # for survival

    def auc(self, risks: np.ndarray, folds: np.ndarray, among: np.ndarray) -> Estimate:
        """The mean over repeats. Only patients scored by the same fit are compared."""
        found = []
        for risk, fold in zip(risks, folds, strict=True):
            if self.followed:
                found.append(accuracy.auc(self.followed.outcome[among], risk[among], self.months, strata=fold[among]))
            else:
                rows = among & (self.weights > 0)
                answer = Outcome(~self.happened[rows], self.happened[rows])
                found.append(concordance(answer, risk[rows], strata=fold[rows], death_weights=self.weights[rows]))
        return mean_of(found)

    def row(self, estimate: Estimate, among: np.ndarray) -> dict[str, Any]:
        counts = {"patients": int(among.sum()), "events": int(self.happened[among].sum())}
        figures = dict(zip(("auc", "lower", "upper"), (estimate.value, *estimate.share_interval), strict=True))
        return {"target": self.name, "months": self.months} | counts | figures


def validate_network(
    cohort: Cohort,
    horizons: Sequence[float] | None = None,
    *,
    tests: Mapping[str, Any] | None = None,
    folds: int = 10,
    repeats: int = 1,
    with_rivals: bool = True,
    subgroups: Sequence[str] = (),
    seed: int = 0,
    scheduler: str | None = None,
) -> NetworkValidation:
    """Cross-validate the whole of `fit_network`, cuts and tuning included, and score it on each external table.

    `tests` names tables in the study's layout, which may lack findings. `subgroups` names the findings by whose states
    the AUC is also given: by default the four strongest.
    """
    if HELD_OUT in (tests or {}) or "training" in (tests or {}):
        raise StudyError(f"A test cohort cannot be called '{HELD_OUT}' or 'training'. Choose another name.")
    model = fit_network(cohort, horizons, seed=seed)
    subgroups = [model.network[name].name for name in subgroups]
    cohorts = {name: read_cohort(model, data, staging.inputs(cohort.study)) for name, data in (tests or {}).items()}
    cohorts = {name: one.take(one.patient[starts(one).rows]) for name, one in {HELD_OUT: cohort, **cohorts}.items()}
    cohort = cohorts[HELD_OUT]
    if not 2 <= folds <= len(cohort) // 2 or repeats < 1:
        raise StudyError(f"Choose from 2 to {len(cohort) // 2:,} folds, and at least one repeat.")
    targets = _targets(model, cohort)
    dead = starts(cohort).state_at(model.horizons[-1]) == DEAD
    dealt = np.array([deal_folds(len(cohort), folds, seed + repeat, dead) for repeat in range(repeats)])
    jobs = [(repeat, dealt[repeat] == fold) for repeat in range(repeats) for fold in range(folds)]
    held_out = partial(_held_out, cohort, model.horizons, with_rivals, seed)
    risks: Risks = {}
    results = run_jobs(held_out, [held for _, held in jobs], label="Cross-validation", scheduler=scheduler)
    for (repeat, held), result in zip(jobs, results, strict=True):
        for key, values in result.items():
            risks.setdefault(key, np.zeros(dealt.shape))[repeat, held] = values[0]
    ranking = _ranking(model, read_evidence(model, cohort, starts(cohort).rows)[0], targets, dealt[:1])
    subgroups = subgroups or ranking["finding"].unique(maintain_order=True).head(_SUBGROUPS_FROM).to_list()

    scores, calibration, by_group, notes = [], [], [], list[str]()
    for name, one in cohorts.items():
        codes, strange = read_evidence(model, one, starts(one).rows)
        if name != HELD_OUT:
            targets, dealt = _targets(model, one), np.zeros((1, len(one)), dtype=int)
            risks = _risks(model, cohort, one, with_rivals, seed) | _recalibrated(model, one, name, seed, notes)
            if absent := [finding for finding, states in codes.items() if (states == UNKNOWN).all()]:
                notes.append(f"{name} lacks {', '.join(absent)}, which the network sums out.")
            notes += [
                f"{name}: {v.count():,} values of {k} are new to the network, so summed out."
                for k, v in strange.items()
            ]
        rows = list(_scores(one, targets, risks, dealt, notes))
        _adjust([row for row in rows if not np.isnan(row.get("p_value", np.nan))])
        scores += [{"cohort": name} | row for row in rows]
        calibration += [{"cohort": name} | row for row in _calibration(targets, risks)]
        by_group += [{"cohort": name} | row for row in _subgroups(model, codes, subgroups, targets, risks, dealt)]
    at_start = {name: one.visits.select(cohort.feature_inputs)[starts(one).rows] for name, one in cohorts.items()}
    baseline = baseline_table({"training" if name == HELD_OUT else name: rows for name, rows in at_start.items()})
    frames = [pl.DataFrame(rows, infer_schema_length=None).fill_nan(None) for rows in (scores, calibration, by_group)]
    return NetworkValidation(
        model, frames[0], frames[1], frames[2], ranking, baseline, folds, repeats, list(dict.fromkeys(notes))
    )


def _targets(model: NetworkModel, cohort: Cohort) -> list[_Target]:
    followed, targets = starts(cohort), []
    for outcome_name, outcome in {"survival": None, **cohort.study.network.outcomes}.items():
        for months in model.horizons:
            node = model.network[node_name(outcome_name, months)]
            weights = np.nan_to_num(accuracy.censoring_weights(followed.outcome, months))
            if outcome is None:
                targets.append(_Target(node.name, months, followed.state_at(months) == DEAD, weights, followed))
                continue
            states, shares = read_outcome(cohort, followed, outcome, node, model.horizons)
            known = (states != UNKNOWN) & (np.array(node.states)[states] != NOT_ALIVE)
            targets.append(_Target(node.name, months, known & (states > 0), known * weights * shares, None))
    return targets


def _held_out(cohort: Cohort, horizons: list[float], with_rivals: bool, seed: int, held: np.ndarray) -> Risks:
    training = cohort.take(np.flatnonzero(~held))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SurvpathWarning)  # the fit on everyone has given them
        try:
            model = fit_network(training, horizons, seed=seed)
        except NotEstimableError as error:
            raise NotEstimableError(f"With one fold held out: {error}") from None
    return _risks(model, training, cohort.take(np.flatnonzero(held)), with_rivals, seed)


def _risks(model: NetworkModel, training: Cohort, new: Cohort, with_rivals: bool, seed: int) -> Risks:
    codes, risks = read_evidence(model, new, starts(new).rows)[0], {}
    for node in model.network.nodes:
        if node.months:
            chances = posterior(model.network, codes, [node.name], len(new))[:, np.array(node.states) != NOT_ALIVE]
            risks[NETWORK, node.name] = np.round(1 - chances[:, 0] / chances.sum(axis=1), 12)[None]
    if with_rivals:
        x, new_x = (rivals.inputs(model, training, one, starts(one).rows) for one in (training, new))
        for target in _targets(model, training):
            for rival, values in rivals.rival_risks(x, target.happened, target.weights, new_x, seed):
                risks[rival, target.name] = values[None]
    return risks


def _recalibrated(model: NetworkModel, cohort: Cohort, name: str, seed: int, notes: list[str]) -> Risks:
    try:
        moved = _risks(recalibrate(model, cohort), cohort, cohort, False, seed)
    except NotEstimableError as error:
        notes.append(f"{name} cannot be used to recalibrate. {error}")
        return {}
    return {(RECALIBRATED, target): values for (_, target), values in moved.items()}


def _scores(
    cohort: Cohort, targets: list[_Target], risks: Risks, folds: np.ndarray, notes: list[str]
) -> Iterator[dict[str, Any]]:
    existing = {}
    for name, staged in staging.stage(cohort).items():
        notes += [staged.problem] if staged.problem else [f"{staged.title}: {text}" for text in staged.assumptions]
        existing[name] = np.broadcast_to(
            staged.rank.gather(starts(cohort).rows).cast(pl.Float64).to_numpy(), folds.shape
        )
    for target in targets:
        systems = {system: values for (system, name), values in risks.items() if name == target.name}
        systems.pop(RECALIBRATED, None)
        for system, values in (*systems.items(), *(existing.items() if target.followed else ())):
            among = ~np.isnan(values[0])  # a score is compared on the patients who have it
            if not among.any():
                continue
            estimate, ours = (target.auc(risk, folds, among) for risk in (values, risks[NETWORK, target.name]))
            row = {"target": target.name, "months": target.months, "system": system} | target.row(estimate, among)
            if values is not risks[NETWORK, target.name]:
                gap = ours - estimate
                row |= {"network_auc": ours.value, "difference": gap.value, "difference_lower": gap.interval[0]}
                row |= {"difference_upper": gap.interval[1], "p_value": gap.p_value, "adjusted_p": np.nan}
            yield row


def _adjust(compared: list[dict[str, Any]]) -> None:
    if compared:
        from statsmodels.stats.multitest import multipletests

        for row, p in zip(compared, multipletests([row["p_value"] for row in compared], method="holm")[1], strict=True):
            row["adjusted_p"] = float(p)


def _calibration(targets: list[_Target], risks: Risks) -> Iterator[dict[str, Any]]:
    for target in targets:
        for system in (NETWORK, RECALIBRATED):
            if target.followed and (system, target.name) in risks:
                survival = 1 - risks[system, target.name][0]
                found = accuracy.calibration(target.followed.outcome, survival, target.months, groups=5)
                for group in zip(found.rows, found.predicted, found.observed, found.lower, found.upper, strict=True):
                    figures = dict(zip(("patients", "predicted", "observed", "lower", "upper"), group, strict=True))
                    yield {"system": system, "months": target.months} | {k: v.item() for k, v in figures.items()}


def _subgroups(
    model: NetworkModel, codes: Codes, names: Sequence[str], targets: list[_Target], risks: Risks, folds: np.ndarray
) -> Iterator[dict[str, Any]]:
    complete = np.all([states != UNKNOWN for states in codes.values()], axis=0)
    groups = {
        (name, state): codes[name] == position
        for name in names
        if name in codes
        for position, state in enumerate(model.network[name].states)
    }
    if not complete.all():
        groups |= {("findings", "all known"): complete, ("findings", "some blank"): ~complete}
    for (name, state), among in groups.items():
        for target in targets:
            if target.followed and among.sum() >= _FEWEST_IN_SUBGROUP:
                estimate = target.auc(risks[NETWORK, target.name], folds, among)
                yield {"finding": name, "state": state} | target.row(estimate, among)


def _ranking(model: NetworkModel, codes: Codes, targets: list[_Target], folds: np.ndarray) -> pl.DataFrame:
    """Each finding's AUC alone. The risk of each state is taken from the other folds, or many states would flatter."""
    rows, count = [], folds.max() + 1
    for target in targets:
        found = {}
        for name, states in codes.items():
            size = len(model.network[name].states) + 1  # one more for blank
            cell = (states.astype(int) + 1) * count + folds[0]
            events, totals = (
                np.bincount(cell, weights, size * count).reshape(size, count)
                for weights in (target.weights * target.happened, target.weights)
            )
            events, totals = (part.sum(axis=1, keepdims=True) - part for part in (events, totals))
            events[0], totals[0] = events.sum(axis=0), totals.sum(axis=0)
            risk = (events + events[0] / np.maximum(totals[0], 1)) / (totals + 1)
            found[name] = target.auc(risk.ravel()[cell][None], folds, np.ones(len(cell), dtype=bool)).value
        rows += [(target.name, target.months, name, found[name]) for name in sorted(found, key=lambda n: -found[n])]
    return pl.DataFrame(rows, schema=["target", "months", "finding", "auc"], orient="row").fill_nan(None)
