"""Staging systems and scores, as expressions with their citations."""

import re
from typing import Any

from survpath.cohort import Cohort, Study, StudyLike
from survpath.cohort.reading import read_cohort, study_for
from survpath.errors import StudyError, suggest
from survpath.staging.bounds import assumed_range
from survpath.staging.findings import INPUTS
from survpath.staging.own import score_own
from survpath.staging.scoring import possible_inputs, score_systems
from survpath.staging.staged import Staged
from survpath.staging.systems import System, built_in

__all__ = ["Staged", "inputs", "stage"]


def inputs(study: Study, systems: list[str] | None = None) -> list[str]:
    """Every column that the built-in systems could use, to pass to `read` as `extra`. Checks `[staging]` too."""
    chosen = _chosen(study, systems).values()
    return list(dict.fromkeys(name for system in chosen if system for name in possible_inputs(system.rank)))


def stage(cohort: Any, systems: list[str] | None = None, *, study: StudyLike | None = None) -> dict[str, Staged]:
    """Stage every visit by each of these systems; by default the study's, and then its own.

    `cohort` is a `Cohort`, or a file or frame with its `study`.
    """
    if not isinstance(cohort, Cohort):
        cohort = read_cohort(cohort, study, extra=inputs(study_for(cohort, study), systems))
    chosen, own = _chosen(cohort.study, systems), cohort.study.staging.own_systems()
    scored = score_systems(cohort, {name: system for name, system in chosen.items() if system})
    return {name: scored[name] if name in scored else score_own(cohort, name, own[name]) for name in chosen}


def _chosen(study: Study, names: list[str] | None) -> dict[str, System | None]:
    """Systems by name. None stands for one of the user's own."""
    settings = study.staging
    for name, value in settings.assume.items():
        if name not in INPUTS:
            raise StudyError(f"staging.assume: no staging system reads '{name}'. {suggest(name, INPUTS)}")
        assumed_range(name, value)
    if settings.art_treatment and settings.art_treatment not in study.treatments:
        hint = suggest(settings.art_treatment, study.treatments)
        raise StudyError(f"staging.art_treatment: '{settings.art_treatment}' is not under [treatments]. {hint}")
    known: dict[str, System | None] = {**built_in(settings), **dict.fromkeys(settings.custom)}
    spellings = {_plain(name): name for name in known} | {"mhapii": "mhap2"}
    chosen = {}
    for written in [*settings.systems, *settings.custom] if names is None else names:
        if (name := written if written in known else spellings.get(_plain(written), "")) not in known:
            raise StudyError(
                f"staging.systems: there is no system '{written}'. {suggest(written, known)} "
                "Define one of your own under [staging.custom]."
            )
        chosen[name] = known[name]
    return chosen


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
