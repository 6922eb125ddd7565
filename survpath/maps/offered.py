"""The rules on offer to a grower: those the study lists, and those made from the values of "auto" features."""

from itertools import combinations

import polars as pl

from survpath.cohort import Cohort
from survpath.maps.rules import Rule, cut_rule, level_rule, listed_rule
from survpath.model.cuts import cut_points

EVERY_GROUPING_UP_TO = 5


def offered_rules(cohort: Cohort) -> list[Rule]:
    """In the study's order. No outcome is looked at, so the screen's adjustment pays for the whole search."""
    sliced = cohort.newest & (cohort.slice >= 1) & (cohort.slice <= cohort.study.slices.count)
    counted = pl.Series(sliced)
    rules: list[Rule] = []
    for feature, listed in cohort.study.features.items():
        if listed != "auto":
            rules += [listed_rule(feature, sql, cohort.rule_columns[sql]) for sql in listed]
            continue
        values = cohort.visits[feature].filter(counted).drop_nulls()
        if cohort.columns[feature].kind == "text":
            rules += _groupings(feature, sorted(values.unique()))
        else:
            rules += [cut_rule(feature, cut) for cut in cut_points(values.to_numpy())]
    return rules


def _groupings(column: str, levels: list[str]) -> list[Rule]:
    if len(levels) <= EVERY_GROUPING_UP_TO:
        groups = [group for size in range(1, len(levels)) for group in combinations(levels[1:], size)]
    else:  # each level against the rest, and each cut of the alphabetical order, which suits stages and grades
        groups = [(level,) for level in levels] + [tuple(levels[cut:]) for cut in range(2, len(levels) - 1)]
    return [level_rule(column, list(group), [level for level in levels if level not in group]) for group in groups]
