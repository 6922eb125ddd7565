"""Fitting a model and, if asked, measuring it."""

import msgspec

from survpath.cohort.cohort import Cohort
from survpath.maps.map import Method
from survpath.prognosis import model


def fit(
    cohort: Cohort,
    *,
    method: Method | None = None,
    individual: bool = True,
    validate: bool = False,
    scheduler: str | None = None,
) -> model.Model:
    """Fit a map ("fused" or "cascade") and, unless `individual` is False, the individual estimator.

    The map is fused by default, unless deaths are too few for that.
    `validate` also cross-validates them, on the Dask `scheduler` if given, and keeps the result in `held_out`.
    """
    fitted = model.fit(cohort, method=method, individual=individual)
    if not validate:
        return fitted
    from survpath.workflows.compare import held_out_accuracy

    accuracy = held_out_accuracy(fitted, cohort, scheduler=scheduler)
    return msgspec.structs.replace(fitted, held_out=accuracy)
