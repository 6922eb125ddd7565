"""SurvSHAP(t) (Krzyziński et al. 2023): how much of a patient's two curves each finding accounts for."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
import polars as pl

from survpath.errors import expect
from survpath.learners.arms import gain, restricted_mean
from survpath.model.encoding import encode
from survpath.treatment.model import EffectsModel

_BACKGROUND = 16
_MOST_ENUMERATED = 10
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Explanation:
    """A patient's `values`, summed over findings, are their curves less `background`; NaN without an estimate."""

    patients: list[str]
    findings: list[str]
    months: np.ndarray
    background: np.ndarray  # (2, months): the mean curves of a synthetic sample, untreated then treated
    values: np.ndarray  # (patients, findings, 2, months)

    @property
    def importance(self) -> np.ndarray:
        """(patients, findings, 2): the area under each absolute curve, in months."""
        return restricted_mean(np.abs(self.values), self.months)

    @property
    def on_gain(self) -> np.ndarray:
        """(patients, findings): the months that each finding adds to the gain from treatment."""
        return gain(self.values.reshape(-1, *self.background.shape), self.months).reshape(self.values.shape[:2])


def explain_effects(model: EffectsModel, patients: Any, *, as_of: Any = None, study: Any = None) -> Explanation:
    """For each patient's latest visit. Values are exact for up to ten findings, and sampled for more."""
    expect(model, EffectsModel, "a model from fit_effects or survpath.load")
    table = model.latest_findings(patients, as_of=as_of, study=study)
    return explain_findings(model, table, exact=len(model.findings) <= _MOST_ENUMERATED)


def explain_findings(model: EffectsModel, table: pl.DataFrame, exact: bool) -> Explanation:
    findings, rng = model.findings, np.random.default_rng(0)
    synthetic = pl.DataFrame([pl.Series("_row", range(_BACKGROUND)), *(f.draw(_BACKGROUND, rng) for f in findings)])
    background, advice = encode(findings, synthetic), model.assess(table)
    owner = np.arange(len(findings)).repeat([len(finding.covariates) for finding in findings])

    def predict(x: np.ndarray) -> np.ndarray:
        return model.ensemble.curves(x, model.log_odds(x))

    values = np.zeros((table.height, len(findings), *advice.curves.shape[1:]))
    for row, x in enumerate(encode(findings, table) if len(owner) else []):
        values[row] = (enumerated if exact else sampled)(predict, x, background, owner, len(findings))
    values[np.isnan(advice.curves[:, 0, 0])] = np.nan
    patients = advice.table["patient"].to_list()
    names = [finding.name for finding in findings]
    return Explanation(patients, names, advice.months, predict(background).mean(axis=0), values)


def enumerated(predict: Predict, x: np.ndarray, background: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """Shapley values from every subset of findings. `owner` gives each column's finding."""
    subsets = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    worth = sum(predict(np.where(subsets[:, owner], x, row)) for row in background) / len(background)
    shares = np.array([1 / (count * comb(count - 1, size)) for size in range(count)] + [0])
    sizes = subsets.sum(axis=1, keepdims=True)
    return np.tensordot(np.where(subsets, shares[sizes - 1], -shares[sizes]).T, worth, axes=1)


def sampled(predict: Predict, x: np.ndarray, background: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """Shapley values from one order of findings, and its reverse, for each background row. They add up exactly."""
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(count), (len(background), 1)), axis=1)
    ranks, background = np.vstack([ranks, count - 1 - ranks]), np.vstack([background, background])
    known = ranks[:, None, owner] < np.arange(count + 1)[:, None]
    worth = predict(np.where(known, x, background[:, None]).reshape(-1, len(x)))
    steps = np.diff(worth.reshape(len(ranks), count + 1, *worth.shape[1:]), axis=1)
    return steps[np.arange(len(ranks))[:, None], ranks].mean(axis=0)
