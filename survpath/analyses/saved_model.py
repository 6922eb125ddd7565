"""A saved model beside a cohort: is it this cohort's own, and if not, how does it do there?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.prognosis.fitting import as_learned
from survpath.prognosis.model import Model
from survpath.validation.predictors import predict_with, scored_visits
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
    predicted = predict_with(as_learned(model), cohort, scored_visits(cohort), np.linspace(0, horizon, 7))
    return SavedModel(model, score({"saved": predicted}, list(predicted.systems)).overall)
