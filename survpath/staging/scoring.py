"""Evaluate built-in systems. A visit gets a stage only if every possible value of its unknown inputs gives the same."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort
from survpath.cohort.expressions import certain
from survpath.staging.bounds import Bounds, bounds_of, is_available
from survpath.staging.findings import INPUTS, QUANTITIES
from survpath.staging.retreatment import as_it_was, measured_since, previous_treatment, repeated_treatment
from survpath.staging.staged import Staged
from survpath.staging.systems import BEFORE, System

_PLACEHOLDER = re.compile(rf"\{{(\w+?)({BEFORE})?\}}")
_COLUMN = re.compile(r'"(\w+)"')


def possible_inputs(template: str) -> Iterator[str]:
    for name, _ in _PLACEHOLDER.findall(template):
        if name in INPUTS:
            yield name
        for form in QUANTITIES.get(name, []):
            yield from possible_inputs(form)


def expand(template: str, available: Callable[[str], bool], suffix: str = "") -> str:
    """SQL on quoted inputs. A quantity takes its first form whose inputs are available, or else its first form."""

    def fill(match: re.Match[str]) -> str:
        name, when = match[1], match[2] or suffix
        if name in INPUTS:
            return f'"{name}{when}"'
        forms = [expand(form, available, when) for form in QUANTITIES[name]]
        return f"({next((form for form in forms if all(map(available, _inputs_of(form)))), forms[0])})"

    return _PLACEHOLDER.sub(fill, template)


def _inputs_of(sql: str) -> list[str]:
    return list(dict.fromkeys(column.removesuffix(BEFORE) for column in _COLUMN.findall(sql)))


def score_systems(cohort: Cohort, systems: dict[str, System]) -> dict[str, Staged]:
    bounds = cache(partial(bounds_of, cohort))
    return {name: _score(cohort, name, system, bounds) for name, system in systems.items()}


def _score(cohort: Cohort, name: str, system: System, bounds: Callable[[str], Bounds]) -> Staged:
    available = partial(is_available, cohort)
    sql = {"rank": expand(system.rank, available)} | (
        {"score": expand(system.score, available)} if system.score else {}
    )
    needed = _inputs_of(sql["rank"])
    inputs = {column: bounds(column) for column in needed if available(column)}
    missing = [column for column in needed if column not in inputs] + [b.fault for b in inputs.values() if b.fault]
    treatment = repeated_treatment(cohort.study) if system.between_treatments else None
    if system.between_treatments and treatment is None:
        missing.append("a treatment named tace (or set staging.art_treatment)")
    unscored = pl.repeat(None, cohort.visits.height, dtype=pl.Int32, eager=True)
    staged = Staged(name, system.title, system.citation, system.levels, unscored, missing=missing)
    if missing:
        return staged

    assumptions = [note for known in inputs.values() for note in known.notes] + list(system.assumptions)
    applies = np.ones(cohort.visits.height, dtype=bool)
    if treatment:
        previous = previous_treatment(cohort, treatment)
        applies = previous >= 0
        before = {c + BEFORE: as_it_was(b, previous) for c, b in inputs.items() if f'"{c}{BEFORE}"' in sql["rank"]}
        inputs = {c: measured_since(cohort, c, b, previous) for c, b in inputs.items()} | before
        longest = cohort.study.staging.art_max_days
        only = f"only at a repeat {cohort.study.labels.get(treatment, treatment)}"
        only += f" within {longest:g} days" if longest else ""
        assumptions.append(f"Scored {only}, from the change since the one before.")
        staged = replace(staged, applies=applies, only=only)
    unknown = {
        column.replace(BEFORE, " at the last treatment"): b.range.low != b.range.high for column, b in inputs.items()
    }
    ranges = {column: known.range for column, known in inputs.items()}
    rank, *score = (
        pl.Series(np.where(applies, certain(text, ranges), np.nan), nan_to_null=True) for text in sql.values()
    )
    return replace(
        staged, rank=rank.cast(pl.Int32), score=next(iter(score), None), assumptions=assumptions, unknown=unknown
    )
