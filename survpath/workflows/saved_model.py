"""A saved model beside a cohort: is it this cohort's own, and if not, how does it do there?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.prognosis.model import Model
from survpath.validation.models import predictors_of
from survpath.validation.predictors import Predicted, scored_visits
from survpath.validation.scoring import score


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model that was fitted on other patients, or with other settings, and its accuracy in this cohort."""

    model: Model
    overall: pl.DataFrame  # as `Comparison.overall`


def assess_saved(model: Model, refitted: Model | None, cohort: Cohort, horizon: float) -> SavedModel | None:
    """None if the model's map is the one that this cohort gives."""
    names = ["node", "condition", "patients", "deaths"]
    if refitted and model.nodes().select(names).equals(refitted.nodes().select(names)):
        return None
    rows, months = np.flatnonzero(scored_visits(cohort)), np.linspace(0, horizon, 7)
    systems = {name: predict(cohort, rows, months) for name, predict in predictors_of(model).items()}
    predicted = Predicted(cohort, rows, np.zeros(len(rows), dtype=int), months, systems)
    return SavedModel(model, score({"saved": predicted}, list(systems)).overall)
