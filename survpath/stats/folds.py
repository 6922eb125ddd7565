"""The one fold splitter."""

import numpy as np


def deal_folds(patients: int, count: int, seed: int = 0, strata: np.ndarray | None = None) -> np.ndarray:
    """A fold number for each patient. Folds differ in size by at most one, and share out each stratum evenly."""
    order = np.random.default_rng(seed).permutation(patients)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(patients, dtype=np.intp)
    folds[order] = np.arange(patients) % count
    return folds
