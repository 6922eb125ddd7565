"""From a user's tables to a cohort."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec

from survpath.cohort.assembly import Assembly
from survpath.cohort.cells.words import name_key
from survpath.cohort.cohort import Cohort, Column
from survpath.cohort.expressions import columns_of
from survpath.cohort.findings import Findings
from survpath.cohort.layout import Part, absent, assign_values, lay_out, warn_of_unused_renames
from survpath.cohort.sources.opening import open_tables
from survpath.cohort.study import Study
from survpath.cohort.study.consistency import refuse_outcomes
from survpath.cohort.study.data import Source
from survpath.cohort.study.loading import StudyLike, load_study
from survpath.cohort.study.names import Names
from survpath.errors import DataError, StudyError


def read(data: Any, study: StudyLike, *, extra: Iterable[str] = (), newest_only: bool = False) -> Cohort:
    """Read, check and slice a cohort with its outcomes.

    `data` is a file name or a Polars or pandas frame; for a study with `[tables]` it may be a dict of them by name,
    with the main one under "data". `extra` names more columns to keep, where the data have them. `newest_only` keeps
    only each slice's newest visit, which is all that a map needs.
    """
    assembly = plan(data, load_study(study), extra, stop_at_refusal=True)
    assembly.newest_only = newest_only
    cohort = assembly.cohort()
    require_outcomes(cohort, assembly)
    assembly.findings.warn()
    return cohort


def read_visits(
    data: Any,
    study: Study,
    columns: Mapping[str, Column],
    *,
    as_of: object = None,
    extra: Iterable[str] = (),
    required: Collection[str] | None = None,
    layout: StudyLike | None = None,
) -> Cohort:
    """Read new visits as a model's cohort was read. Outcomes are ignored, and every patient is kept.

    `data` is as for `read`, or a list of dicts. Rows after `as_of` are left unread. A table must have the `required`
    columns: by default all that features and treatments read. Only a study given as `layout` may name further files
    and queries; it also says how these data write dates and decimals.
    """
    study = load_study(study)
    if layout is not None:
        given = load_study(layout)
        data_keys = {key: getattr(given.data, key) for key in Source.__struct_fields__}
        study = msgspec.structs.replace(
            study, data=msgspec.structs.replace(study.data, **data_keys), tables=given.tables
        )
    names = Names(study, [*columns, *(extra := list(extra))])
    used = [name for read in (*names.features.values(), *names.treatments.values()) for name in read]
    wanted = list(dict.fromkeys([*columns, *used]))
    parts = lay_out(
        open_tables(data, study, _headers(names, wanted), trusted=layout is not None), names, outcomes=False
    )
    wanted = _with_extra(wanted, extra, parts)
    lacking = assign_values(parts, names.inputs(wanted), _measured(names))
    if required is None:
        required = () if parts[0].table.format == "records" else used
    needed = names.inputs(map(names.spell, required))
    if lacking := [name for name in lacking if name in needed]:
        remedy = " Add it, with blank cells where nothing was recorded."
        if len(parts) <= len(study.tables):
            remedy += " If another table holds it, give the study file with --study."
        raise absent(parts, lacking[0], "the model reads it", remedy)
    findings = Findings([part.table.name for part in parts])
    cohort = Assembly(parts, names, wanted, findings, saved=columns, as_of=as_of).cohort()
    findings.warn()
    return cohort


def plan(data: Any, study: Study, extra: Iterable[str], *, stop_at_refusal: bool) -> Assembly:
    """Open the tables and find the study's columns in them."""
    names = Names(study, extra := list(extra))
    purposes = {name: f"features.{key}" for key, read in names.features.items() for name in read}
    purposes |= {name: f"treatments.{key}" for key, read in names.treatments.items() for name in read}
    outcome = study.data.outcome_columns().values()
    tables = open_tables(data, study, _headers(names, [*purposes, *outcome]), trusted=True)
    parts = lay_out(tables, names, outcomes=True)
    for section in ("staging", "effects", "network"):
        for text in getattr(study, section).expressions():
            read = _section_columns(text, section, parts)
            refuse_outcomes(names, read, f"[{section}]")
            purposes |= {name: f"[{section}]" for name in read if name not in purposes}
    warn_of_unused_renames(parts, extra)
    wanted = _with_extra(list(purposes), extra, parts)
    if study.data.include:
        purposes = dict.fromkeys(names.read_by(study.data.include), "data.include") | purposes
    inputs = names.inputs([*wanted, *purposes])
    if lacking := assign_values(parts, inputs, _measured(names)):
        purpose = next(why for name, why in purposes.items() if lacking[0] in names.inputs([name]))
        raise absent(parts, lacking[0], purpose)
    return Assembly(parts, names, wanted, Findings([part.table.name for part in parts], stop_at_refusal))


def require_outcomes(cohort: Cohort, assembly: Assembly) -> None:
    file, data = assembly.findings.files[0], cohort.study.data
    if not len(cohort):
        steps = "; ".join(f"{step.step} ({step.patients:,})" for step in cohort.flow if step.step.startswith("Left"))
        raise DataError(f"{file}: no patient is left. {steps}." if steps else f"{file}: there are no rows of data.")
    if data.event_values and not cohort.event.any():
        raise DataError(
            f"{file}, column '{data.event}': no patient has a code of data.event_values {data.event_values}. Check them."
        )


def _headers(names: Names, columns: list[str]) -> list[str]:
    return [spelling for name in names.inputs(columns) for spelling in (name, names.header(name))]


def _section_columns(text: str, section: str, parts: list[Part]) -> list[str]:
    """The columns behind a section's entry, which is a column, a feature, a treatment or an expression."""
    names = parts[0].names

    def is_column(name: str) -> bool:
        return any(part.has(name) for part in parts) or names.spell(name) in names.reads

    others = {name_key(name) for name in (*names.features, *names.treatments)}
    try:
        read = [text] if is_column(text) or name_key(text) in others else columns_of(text)
    except StudyError as error:
        raise StudyError(f"[{section}]: {error}") from None
    return [names.spell(name) for name in read if is_column(name) or name_key(name) not in others]


def _with_extra(wanted: list[str], extra: list[str], parts: list[Part]) -> list[str]:
    names = parts[0].names
    outcome = names.header_keys(map(names.spell, names.study.data.outcome_columns().values()))
    found = [
        name
        for name in map(names.spell, extra)
        if all(any(part.has(column) for part in parts) for column in names.inputs([name]))
        and not names.header_keys([name]) & outcome
    ]
    return list(dict.fromkeys([*wanted, *found]))


def _measured(names: Names) -> set[str]:
    """The inputs that make a row a visit. Only features count, so that keeping more columns changes no visit."""
    return set(names.inputs(name for read in names.features.values() for name in read))
