"""Folds, bootstrap samples and subsamples. All are seeded, and a patient's rows always stay together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

INNER_FOLDS = 5  # within a training set, to choose a model's settings


@dataclass(frozen=True, eq=False)
class Folds:
    """Iterate for each fold's rows to fit on and rows to test on. Index it as an array, for the folds of some rows."""

    of_row: np.ndarray
    count: int

    @classmethod
    def deal(cls, patient: np.ndarray, count: int, seed: int, *marks: np.ndarray) -> "Folds":
        """Folds differ by at most one patient, and share out evenly those who have a row with each of the `marks`."""
        patients, position = np.unique(patient, return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(patients))
        for mark in reversed(marks):
            is_marked = np.bincount(position, mark) > 0
            order = order[is_marked[order].argsort(kind="stable")]
        return cls((order.argsort() % count)[position], count)

    def __getitem__(self, rows: np.ndarray) -> "Folds":
        return Folds(self.of_row[rows], self.count)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(self.held_in, self.held_out, strict=True)

    @cached_property
    def held_in(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.of_row != fold) for fold in range(self.count)]

    @cached_property
    def held_out(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.of_row == fold) for fold in range(self.count)]

    @cached_property
    def places(self) -> np.ndarray:
        """Where each row stands when the folds' held-out rows are put one after another."""
        return np.concatenate(self.held_out).argsort()

    def own(self, by_fold: np.ndarray) -> np.ndarray:
        """From (rows, folds), each row's value for the fold that holds it out."""
        return by_fold[np.arange(len(by_fold)), self.of_row]

    def gather(self, by_fold: Iterable[np.ndarray]) -> np.ndarray:
        """From the values of each fold's held-out rows, those of all rows in their own order."""
        return np.concatenate(list(by_fold))[self.places]


def bootstrap(patient: np.ndarray, seed: int, number: int) -> np.ndarray:
    """The rows of one sample of the patients, drawn with replacement, in ascending order."""
    patients, position = np.unique(patient, return_inverse=True)
    drawn = np.random.default_rng([seed, number]).integers(len(patients), size=len(patients))
    return np.arange(len(patient)).repeat(np.bincount(drawn, minlength=len(patients))[position])


def subsample(rows: int, most: int, seed: int) -> np.ndarray:
    """All the rows or, if there are more than `most`, so many of them, in ascending order."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])
