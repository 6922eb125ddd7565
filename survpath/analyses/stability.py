"""How often a map's choices recur when it is grown again on other samples of the patients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort import Cohort, StudyLike
from survpath.errors import StudyError
from survpath.maps.cascade import find_splits, splitting_rule
from survpath.maps.map import Card, CardLine, SurvivalMap
from survpath.maps.rules import Rule
from survpath.parallel import started_jobs
from survpath.prognosis.model import Model, map_of
from survpath.stats.resampling import bootstrap

REFITS = 200


def split_stability(
    cohort: Any,
    cascade: Model | SurvivalMap,
    refits: int = REFITS,
    seed: int = 0,
    scheduler: str | None = None,
    *,
    study: StudyLike | None = None,
) -> pl.DataFrame:
    """For each split, the share of refits that have it, in three senses.

    - `same_place`: the same feature, for the patients who gave the same answers on the same features before
    - `same_rule`: the very rule, cut point included, anywhere in that slice
    - `same_feature`: the same feature anywhere in that slice
    """
    if refits < 1:
        raise StudyError(f"Stability needs at least one bootstrap refit, not {refits}.")
    cascade = map_of(cascade)
    if cascade.method != "cascade":
        raise StudyError('Only a cascade has splits. Fit one with method="cascade".')
    cohort = cascade.schema.cohort(cohort, study)
    with started_refits(cohort, refits, seed, scheduler) as stability_of:
        return stability_of(cascade)


@contextmanager
def started_refits(
    cohort: Cohort, refits: int, seed: int, scheduler: str | None
) -> Iterator[Callable[[SurvivalMap], pl.DataFrame]]:
    """The refits begin on spare cores, since only the comparison needs the cascade itself."""
    job = partial(_splits_of_resample, cohort.features_only(), seed)
    with started_jobs(job, range(refits), label="Bootstrap refits", scheduler=scheduler) as results:
        yield partial(_recurrence, results)


def _recurrence(refitted: Callable[[], list[dict[str, Rule]]], cascade: SurvivalMap) -> pl.DataFrame:
    split = [(node, rule) for node in cascade.nodes if (rule := splitting_rule(node))]
    ours = {node.path: rule for node, rule in split}
    found = refitted() if split else []
    marks = [{mark for path in theirs for mark in _marks(theirs, path)} for theirs in found]
    table = []
    for node, rule in split:
        recurs = (sum(mark in theirs for theirs in marks) / len(marks) for mark in _marks(ours, node.path))
        table.append((node.name, node.slice + 1, rule.text, *recurs))
    shares = dict.fromkeys(("same_place", "same_rule", "same_feature"), pl.Float64)
    return pl.DataFrame(table, schema={"node": pl.String, "slice": pl.Int64, "rule": pl.String, **shares}, orient="row")


def _marks(splits: Mapping[str, Rule], path: str) -> tuple[tuple, tuple, tuple]:
    """What identifies a split in each of the three senses."""
    asked = tuple(splits[path[:end]].feature for end in range(len(path) + 1) if path[:end] in splits)
    return ("place", path, asked), ("rule", len(path), splits[path].text), ("feature", len(path), splits[path].feature)


def _splits_of_resample(cohort: Cohort, seed: int, number: int) -> dict[str, Rule]:
    return find_splits(cohort.take(bootstrap(np.arange(len(cohort)), seed, number)))


def card_stability(card: Card | None, refitted: Sequence[Card]) -> pl.DataFrame:
    """For each line, how many refitted cards have it, and how many have its feature in any form."""
    table = [
        (
            line.title,
            len(refitted),
            sum(any(other.title == line.title for other in theirs.lines) for theirs in refitted),
            sum(any(_feature(other) == _feature(line) for other in theirs.lines) for theirs in refitted),
        )
        for line in (card.lines if card else [])
    ]
    counts = dict.fromkeys(("folds", "same_line", "same_feature"), pl.Int64)
    return pl.DataFrame(table, schema={"line": pl.String, **counts}, orient="row")


def _feature(line: CardLine) -> str:
    return line.source if isinstance(line.source, str) else line.source.feature
