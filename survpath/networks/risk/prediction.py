"""Predictions of a risk network for a table of patients, and its recalibration to another cohort."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from survpath.cohort.cohort import Cohort
from survpath.cohort.reading import read, read_visits
from survpath.errors import StudyError, SurvpathWarning
from survpath.networks.core.batch import Codes, posterior
from survpath.networks.core.network import ALIVE, UNKNOWN, Term, show
from survpath.networks.expert import records
from survpath.networks.model import NetworkModel, Training
from survpath.networks.risk.findings import read_finding, start_rows
from survpath.networks.risk.outcomes import FollowUp, checked_horizons, follow_up, node_name, read_outcome
from survpath.stats.curves import kaplan_meier


def predict(
    model: NetworkModel, patients: Any, *, alive_at: float | None = None, target: str | None = None
) -> pl.DataFrame:
    if model.training is None:
        if alive_at:
            raise StudyError("Only a learned network takes --alive-at. Give survival as a column of the table.")
        return records.predict(model.network, patients, target)
    training, network = model.training, model.network
    if alive_at and alive_at not in model.horizons[:-1]:
        earlier = ", ".join(map(show, model.horizons[:-1])) or "none"
        raise StudyError(f"--alive-at must be a horizon before the last. This network has: {earlier}.")
    now = alive_at or 0
    targets = [network[target]] if target else [node for node in network.nodes if node.months > now]
    if 0 < targets[0].months <= now:
        raise StudyError(f"'{targets[0].name}' is settled by month {show(now)}. Choose a later target.")
    cohort = _read_patients(training, patients)
    rows = start_rows(cohort)
    codes, strange = read_evidence(model, cohort, rows)
    if target:
        codes.pop(targets[0].name, None)
    if len(cohort) > 1 and (
        absent := [name for name in codes if (codes[name] == UNKNOWN).all() and name not in strange]
    ):
        warnings.warn(f"Not known for any patient, so summed out: {', '.join(absent)}.", SurvpathWarning, stacklevel=3)
    if now:
        codes |= _course_until(model, cohort, rows, now)

    later = np.zeros(len(cohort), dtype=bool)
    later[cohort.patient[cohort.slice > training.study.network.slice]] = True
    slice_ = training.study.network.slice
    remarks = {f"no visit in slice {slice_}": rows < 0, f"from the findings of slice {slice_}": later & (rows >= 0)}
    if since := now or training.landmark:
        remarks[f"if alive at month {show(since)}"] = np.ones(len(cohort), dtype=bool)
    targets.sort(key=lambda node: node.role != "survival")
    return records.answers(network, cohort.patients["patient"], codes, targets, strange, remarks)


def evidence(model: NetworkModel, patients: Any) -> tuple[pl.Series, dict[str, np.ndarray]]:
    if model.training is None:
        return records.read(model.network, patients)[:2]
    cohort = _read_patients(model.training, patients)
    return cohort.patients["patient"], read_evidence(model, cohort, start_rows(cohort))[0]


def read_evidence(
    model: NetworkModel, cohort: Cohort, rows: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, pl.Series]]:
    """The states at these starting visits (-1: none), and the values that the network has never seen."""
    codes, strange = {}, {}
    for name, source in _training(model).sources.items():
        states, unseen = read_finding(cohort, np.maximum(rows, 0), model.network[name], source)
        codes[name] = np.where(rows < 0, UNKNOWN, states).astype(np.int8)
        if unseen is not None and (unseen := unseen.set(pl.Series(rows < 0), None)).count():
            strange[name] = unseen
    return codes, strange


def survival(model: NetworkModel, codes: Codes, patients: int) -> np.ndarray:
    """(patients, horizons): the chance of being alive."""
    columns = [posterior(model.network, codes, [node.name], patients)[:, ALIVE] for node in model.survival_nodes]
    return np.column_stack(columns)


def read_cohort(model: NetworkModel, data: Any, extra: Iterable[str] = ()) -> Cohort:
    """Another cohort with outcomes, in the layout of the network's study. It may lack some findings."""
    training = _training(model)
    if isinstance(data, Cohort):
        return data
    return read(data, training.study, extra=[*_stage_inputs(training), *extra], columns=training.columns)


def recalibrate(model: NetworkModel, cohort: Cohort) -> NetworkModel:
    """Move each period's log hazard until mean predicted survival equals the cohort's Kaplan-Meier estimate."""
    training, rows = _training(model), start_rows(cohort)
    followed = follow_up(cohort, rows[rows >= 0])
    if training.landmark:
        followed = follow_up(cohort, followed.rows[followed.time > training.landmark])
    codes, _ = read_evidence(model, cohort, followed.rows)
    observed = kaplan_meier(followed.time, followed.event).at(checked_horizons(model.horizons, followed))
    network = model.network
    for node, wanted in zip(model.survival_nodes, observed, strict=True):
        low, high, start = -8.0, 8.0, network
        for _ in range(22):
            shift = (low + high) / 2
            network = start.replacing([replace(node, hazard=[*node.hazard, Term([], np.array(shift))])])
            mean = posterior(network, codes, [node.name], len(followed.rows))[:, ALIVE].mean()
            low, high = (shift, high) if mean > wanted else (low, shift)
    note = f"Recalibrated to the death rates of {len(followed.rows):,} other patients."
    return NetworkModel(network, replace(training, notes=[*training.notes, note]))


def _course_until(model: NetworkModel, cohort: Cohort, rows: np.ndarray, months: float) -> dict[str, np.ndarray]:
    """Being alive at this horizon, and the other outcomes of the periods that have ended by then."""
    alive = FollowUp(np.maximum(rows, 0), np.full(len(rows), np.inf), np.zeros(len(rows), dtype=bool))
    codes = {node_name("survival", months): np.full(len(rows), ALIVE, dtype=np.int8)}
    for name, outcome in _training(model).study.network.outcomes.items():
        for node in (model.network[node_name(name, end)] for end in model.horizons if end <= months):
            states = read_outcome(cohort, alive, outcome, node, model.horizons)[0]
            codes[node.name] = np.where(rows < 0, UNKNOWN, states).astype(np.int8)
    return codes


def _training(model: NetworkModel) -> Training:
    if model.training is None:
        raise StudyError("This needs a network saved by `survpath network fit`; this one was written or imported.")
    return model.training


def _read_patients(training: Training, patients: Any) -> Cohort:
    if isinstance(patients, Cohort):
        return patients
    return read_visits(patients, training.study, training.columns, extra=_stage_inputs(training), required=())


def _stage_inputs(training: Training) -> list[str]:
    systems = [name for name, source in training.sources.items() if source.kind == "stage"]
    if not systems:
        return []
    from survpath.staging import inputs

    return inputs(training.study, systems)
