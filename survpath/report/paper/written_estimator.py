"""The individual estimator as a plain JSON file with its own directions, for a program in any language."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from survpath.cohort.slicing import landmark_day
from survpath.learners.trees import Trees
from survpath.model.schema import Schema
from survpath.prognosis.design import Design, Series
from survpath.prognosis.individual import Individual
from survpath.report.paper.written_maps import derived_inputs

FILE = "individual-estimate.json"
_PAST = ("first", "previous", "highest", "lowest", "smoothed")
STEPS = [
    "Count days from time zero. A blank takes the newest earlier value of its column, within `carry_months` if given. "
    "Slice 1 ends at day `work_up_days`, and slice k at day (k − 1) × `slice_days`.",
    "Read each of `findings` at every visit so far: the number in its `column`; or 1 or 0 as its `rule` holds, or as "
    "its column's text is `one_of` or `none_of` those listed. Hold it within `low` and `high`. If it has a "
    "`log_offset`, add that and take the natural logarithm. Subtract `centre` and divide by `spread`.",
    "Of these values, `now` is this visit's, and `first`, `highest` and `lowest` are over the known ones so far. "
    "`previous` is `now` at the visit before. `smoothed` is 0.7 × `smoothed` at the visit before + 0.3 × `now`. Each "
    "of those two is `now` if the earlier figure is unknown or there is none. Then replace any of the six that is "
    "unknown by its entry in `typical`, which lists slices 1 to 4 and then all later ones.",
    "Work out the terms, which are named `form:finding`. Beside those six, `unknown` is 2 if `now` had to be replaced; "
    "`above` is max(now − 0.7, 0); `below` is min(now + 0.7, 0); `size` is |now|; and `first-now` and its like are "
    "differences. With w as `slice_days`: `time` is ln(1 + max(day, 0) / w); `gap` is ln(1 + 3 × days since the visit "
    "before / w); `visits` is ln(1 + earlier visits); and `opening` is 2 at a first visit. For a treatment given on n "
    "days before this one, `ever` is 2 if n > 0; `times` is ln(1 + n); and `lately` is 2 if n is more than at the "
    "visit before. A term is otherwise 0.",
    "The score is `intercept`, plus each term times its entry in `coefficients`, plus one value from each of `trees`: "
    "that of its first leaf for which every term is `at_most` the limit given.",
    "Interpolate `baseline` linearly over `months` from the visit, and never beyond them. With f as `frailty`, the "
    "cumulative hazard is H = ln(1 + f × baseline × exp(score)) / f, and survival is exp(−H). A visit with no finding "
    "known has no estimate.",
]
COMPETING = (
    "Each of the two `causes` has its own H, and survival is exp(−H) of their sum. For a cause's cumulative incidence, "
    "add up over the steps of `months` the fall in survival times that cause's share of the rise in the sum."
)


def steps(estimator: Individual) -> list[str]:
    return STEPS + [COMPETING] * bool(estimator.competing)


def as_json(estimator: Individual, schema: Schema) -> str:
    study, vocabulary = schema.study, schema.vocabulary
    causes = zip((vocabulary.event, vocabulary.competing), (estimator, estimator.competing), strict=True)
    content = {
        "steps": steps(estimator),
        "carry_months": study.data.carry_months,
        "work_up_days": landmark_day(study, 1),
        "derived": derived_inputs(schema),
        "treatments": study.treatments,
        "levels": {name: column.levels for name, column in schema.columns.items() if _reads(estimator, name)},
        "causes": [{"event": name, **_cause(each)} for name, each in causes if each],
    }
    return json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n"


def _reads(estimator: Individual, column: str) -> bool:
    return any(each.covariate.column == column and each.covariate.levels for each in estimator.design.series)


def _cause(estimator: Individual) -> dict[str, Any]:
    """The score is the mean of its members', and so their mean coefficients and all their trees, scaled down."""
    design, members = estimator.design, estimator.members
    linear, of_trees = _term_names(design)
    return {
        "slice_days": design.slice_days,
        "findings": {_name(each): _finding(each, design.typical[..., i]) for i, each in enumerate(design.series)},
        "intercept": float(np.mean([member.intercept for member in members])),
        "coefficients": dict(zip(linear, np.mean([each.coefficients for each in members], 0).tolist(), strict=True)),
        "frailty": estimator.frailty,
        "months": estimator.months.tolist(),
        "baseline": estimator.baseline.tolist(),
        "trees": [tree for each in members if each.trees for tree in _trees(each.trees, of_trees, len(members))],
    }


def _name(series: Series) -> str:
    return series.covariate.label.removeprefix("_rule:")


def _finding(series: Series, typical: np.ndarray) -> dict[str, Any]:
    covariate = series.covariate
    reads = {"rule": _name(series)} if covariate.column.startswith("_rule:") else {"column": covariate.column}
    return {
        **reads,
        **({"one_of" if covariate.asks == "level" else "none_of": covariate.levels} if covariate.levels else {}),
        **covariate.within._asdict(),
        **({} if covariate.log_offset is None else {"log_offset": covariate.log_offset}),
        "centre": covariate.centre,
        "spread": covariate.spread,
        "typical": dict(zip(("now", *_PAST), typical.tolist(), strict=True)),
    }


def _term_names(design: Design) -> tuple[list[str], list[str]]:
    """Of the linear inputs and of the trees', in the order in which the design makes them."""

    def named(trait: str, *forms: str) -> list[str]:
        return [f"{form}:{_name(each)}" for form in forms for each in design.series if getattr(each, trait)]

    today = [f"now:{_name(each)}" for each in design.series] + named("sometimes_unknown", "unknown")
    changes = [f"{past}-now" for past in _PAST]
    timing = ["time", "gap", "visits", "opening"]
    timing += [f"{form}:{name}" for name in design.treatments for form in ("ever", "times", "lately")]
    return (
        today + named("curved", "above", "below", "size") + named("changes", *changes) + timing,
        today + timing + named("changes", "first", "highest", "lowest", "smoothed", *changes[:2]),
    )


def _trees(trees: Trees, names: list[str], members: int) -> Iterator[list[dict[str, Any]]]:
    """These trees have eight leaves at most, so each is one byte, whose leaves only right turns rule out."""
    for turns, masks, leaves in zip(trees.turn, trees.rules_out.tolist(), trees.value.tolist(), strict=True):
        tree: list[dict[str, Any]] = []
        for bit, value in enumerate(leaves):
            limits: dict[str, float] = {}
            for turn in turns[[bool(mask >> bit & 1) for mask in masks]]:
                name = names[trees.feature[turn]]
                limits[name] = min(float(trees.threshold[turn]), limits.get(name, np.inf))
            tree.append({"at_most": limits, "value": round(value / members, 9)})
            if not limits:
                break
        yield tree
