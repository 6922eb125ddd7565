"""Rules: yes/no questions about a visit, and their answers."""

import re
from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from survpath.cohort import UNKNOWN, Cohort


class Rule(msgspec.Struct, frozen=True, omit_defaults=True):
    """A rule listed in the study, or one learned for a column: a cut point (`above`) or a group of `levels`."""

    feature: str
    text: str  # reads as SQL, such as "afp > 400"
    opposite: str  # the same for the answer no
    columns: list[str]
    above: float | None = None
    levels: list[str] | None = None
    other_levels: list[str] = []  # a level in neither list was never seen, and gets no answer


def cut_rule(column: str, above: float) -> Rule:
    return Rule(column, f"{column} > {number(above)}", f"{column} <= {number(above)}", [column], above=above)


def level_rule(column: str, levels: list[str], others: list[str]) -> Rule:
    def text(group: list[str]) -> str:
        quoted = ", ".join("'" + level.replace("'", "''") + "'" for level in group)
        return f"{column} = {quoted}" if len(group) == 1 else f"{column} IN ({quoted})"

    return Rule(column, text(levels), text(others), [column], levels=levels, other_levels=others)


def listed_rule(feature: str, sql: str, columns: list[str]) -> Rule:
    opposites = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "=": "!="}
    simple = re.fullmatch(r"\s*(\w+)\s*([<>]=?|=)\s*(-?[\d.]+|'[^']*')\s*", sql)
    opposite = f"{simple[1]} {opposites[simple[2]]} {simple[3]}" if simple else f"NOT ({sql})"
    return Rule(feature, sql, opposite, columns)


def number(value: float) -> str:
    return f"{value + 0.0:.12g}"


class Visits:
    """A cohort's values as arrays, converted once each."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self._arrays: dict[str, np.ndarray] = {}
        self._level_codes: dict[str, dict[str, int]] = {}
        self._names = set(cohort.visits.columns)

    def numbers(self, column: str) -> np.ndarray:
        """For each visit; NaN where unknown."""
        if column not in self._arrays:
            self._arrays[column] = self.cohort.visits[column].to_numpy()
        return self._arrays[column]

    def far_ends(self, column: str, rows: np.ndarray) -> np.ndarray | None:
        """For results such as `>200`, the far end of their range; NaN for exact ones, and None if all are exact."""
        return self.numbers(f"_far:{column}")[rows] if f"_far:{column}" in self._names else None

    def answers(self, rules: Sequence[Rule], rows: np.ndarray) -> np.ndarray:
        """(rules, rows): 1 for yes, 0 for no, or UNKNOWN."""
        answers = np.empty((len(rules), len(rows)), dtype=np.int8)
        column = None
        for rule, answer in zip(rules, answers, strict=True):
            if rule.above is not None:
                if column != rule.columns[0]:
                    column = rule.columns[0]
                    values, far = self.numbers(column)[rows], self.far_ends(column, rows)
                    missing = np.isnan(values).nonzero()[0]
                np.greater(values, rule.above, out=answer.view(bool))
                answer[missing] = UNKNOWN
                if far is not None:
                    answer[((far > rule.above) != answer) & ~np.isnan(far)] = UNKNOWN
            elif rule.levels is not None:
                answer[:] = self._level_answers(rule, rows)
            else:
                self._listed_answers(rule).take(rows, out=answer)
        return answers

    def _level_answers(self, rule: Rule, rows: np.ndarray) -> np.ndarray:
        column = rule.columns[0]
        if column not in self._arrays:
            values = self.cohort.visits[column]
            levels = sorted(values.drop_nulls().unique())
            self._level_codes[column] = {level: code for code, level in enumerate(levels)}
            self._arrays[column] = values.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        said = dict.fromkeys(rule.other_levels, 0) | dict.fromkeys(rule.levels or [], 1)
        by_code = np.array([*(said.get(level, UNKNOWN) for level in self._level_codes[column]), UNKNOWN])
        return by_code[self._arrays[column][rows]]

    def _listed_answers(self, rule: Rule) -> np.ndarray:
        name = f"_rule:{rule.text}"
        if name not in self._arrays:
            answers = self.cohort.visits[name]
            if answers.has_nulls():
                answers = answers.cast(pl.Int8).fill_null(UNKNOWN)
            self._arrays[name] = answers.to_numpy().view(np.int8)
        return self._arrays[name]
