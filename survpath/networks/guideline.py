"""A guideline: a decision tree in a file that its users can edit."""

import graphlib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from survpath.cohort.expressions import columns_of
from survpath.cohort.study.loading import convert, read_toml
from survpath.cohort.study.section import Section
from survpath.errors import StudyError, suggest
from survpath.files.atomic import PathLike

MAX_BRANCHES = 200
OTHERWISE = "otherwise"


class Guideline(Section, frozen=True):
    """Each decision maps conditions to the name of the next decision, or to a list of advised treatments."""

    decisions: dict[str, dict[str, str | list[str]]]
    title: str = "Guideline"
    source: str = ""
    treatments: dict[str, list[str]] = {}  # other names for an advised treatment
    untreated: str = "none"

    def in_order(self) -> list[str]:
        """The decisions, each after all that lead to it."""
        leading = {
            name: [other for other in self.decisions if name in self.decisions[other].values()]
            for name in self.decisions
        }
        return list(graphlib.TopologicalSorter(leading).static_order())

    def columns(self) -> list[str]:
        conditions = (sql for branches in self.decisions.values() for sql in branches if not is_otherwise(sql))
        return list(dict.fromkeys(name for sql in conditions for name in columns_of(sql)))


GuidelineLike = PathLike | Mapping[str, Any] | Guideline


def is_otherwise(condition: str) -> bool:
    return condition.strip().casefold() == OTHERWISE


def built_in_guidelines() -> dict[str, Path]:
    folder = Path(str(resources.files("survpath.networks"))) / "guidelines"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_guideline(guideline: GuidelineLike) -> Guideline:
    """A guideline from its built-in name, its file, or a dict of the same shape."""
    name = "The guideline"
    if isinstance(guideline, Mapping):
        guideline = convert(guideline, Guideline, name)
    elif not isinstance(guideline, Guideline):
        name, known = str(guideline), built_in_guidelines()
        if name.casefold() not in known and not Path(name).is_file():
            raise StudyError(f"'{name}' is neither a built-in guideline nor a file. {suggest(name, known)}")
        guideline = convert(read_toml(known.get(name.casefold(), name)), Guideline, name)
    try:
        _check(guideline)
    except StudyError as error:
        raise StudyError(f"{name}: {error}") from None
    return guideline


def _check(guideline: Guideline) -> None:
    decisions = guideline.decisions
    if not 0 < sum(map(len, decisions.values())) <= MAX_BRANCHES or not all(decisions.values()):
        raise StudyError(f"every decision needs a branch, and a guideline may have up to {MAX_BRANCHES} in all.")
    for name, branches in decisions.items():
        for condition, leads_to in branches.items():
            if not leads_to or (isinstance(leads_to, str) and leads_to not in decisions):
                raise StudyError(
                    f"decision '{name}': \"{condition}\" must lead to another decision, or to a list of treatments "
                    f'such as ["{leads_to or "resection"}"].'
                )
        if any(map(is_otherwise, list(branches)[:-1])):
            raise StudyError(f"decision '{name}': `otherwise` hides the branches below it. Put it last.")
    guideline.columns()
    try:
        guideline.in_order()
    except graphlib.CycleError as error:
        raise StudyError(f"the decisions form a circle: {' -> '.join(error.args[1])}. Remove one step.") from None
    for name in list(decisions)[1:]:
        if not any(name in branches.values() for branches in decisions.values()):
            raise StudyError(f"no branch leads to decision '{name}'. Link to it, or remove it.")
