"""The content of a file of an earlier format, brought up to date. Nothing else knows those formats."""

import math
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from survpath.learners.trees import Trees, leaves_of_arrays

Json = dict[str, Any]


def migrated(kind: str, content: Json, version: int) -> Json:
    if version == 1:
        {"model": _update_model, "effects": _update_effects, "network": _update_network}[kind](content)
    if version <= 2 and (owner := content.get("map") or content.get("training", content)):
        _state_old_defaults(owner["schema"])
        _mark_quantities(owner["schema"])
    return content


def _state_old_defaults(schema: Json) -> None:
    """Up to version 2, competing events were censored and the work-up was half a month whatever the slices."""
    study = schema["study"]
    if study["data"]["competing_values"]:
        study["outcome"] = {"net": True}
        schema["was_net_unasked"] = True
    if study["data"]["zero"] is not None:
        study["slices"]["work_up_months"] = 0.5


def _mark_quantities(schema: Json) -> None:
    for name, column in schema["columns"].items():
        column["is_quantity"] = name in schema["ranges"] and name not in schema["flags"]


def _update_model(model: Json) -> None:
    survival_map = model["map"]
    survival_map["schema"] = _schema(model)
    survival_map["looks_ahead"] = survival_map["method"] == "cascade"
    if card := survival_map["card"]:
        del card["instructions"]  # the same in every file
    for node in survival_map["nodes"]:
        node["visits"] = node["patients"]  # each patient was counted at one visit
        if decision := node["decision"]:
            decision["reason"] = _quoted(decision["reason"])
            for candidate in decision["candidates"]:
                candidate["outcome"] = candidate["outcome"].partition(":")[0]
    for key in survival_map["key_nodes"]:
        key["evidence"] = [_quoted(key["evidence"])]
        key["lacks"] = list(map(_quoted, key["lacks"]))
    if individual := model["individual"]:
        design = individual["design"]
        design["series"] = list(map(_series, design.pop("findings")))
        for member in individual["members"]:
            member["trees"] = _small_trees(member["trees"])


def _series(finding: Json) -> Json:
    level = finding.pop("level", None)
    covariate = {
        "column": finding.pop("column"),
        "asks": "value" if level is None else "level",
        "levels": [] if level is None else [level],
        "within": [finding.pop("low", 0.0), finding.pop("high", 1.0)],
        "log_offset": finding.pop("log_offset", None),
        "centre": finding.pop("mean", 0.0),
        "spread": finding.pop("spread", 1.0),
    }
    return finding | {"covariate": covariate}


def _update_effects(effects: Json) -> None:
    findings = effects["findings"] = list(map(_finding, effects["findings"]))
    ranges = {each["name"]: each["range"] for each in findings if each["range"] and each["name"] in effects["columns"]}
    flags = [each["name"] for each in findings if each["range"] == [0, 1] and set(each["typical"]) <= {0, 1}]
    effects |= {"ranges": ranges, "flags": flags}
    effects["schema"] = _schema(effects)
    for propensity in effects["propensities"]:
        propensity["trees"] = _small_trees(propensity["trees"])
    for member in effects["ensemble"]["members"]:
        for model in member["models"]:
            if model["type"] in ("forest", "boosted"):
                model["arms"] = list(map(_forest if model["type"] == "forest" else _small_trees, model["arms"]))


def _finding(finding: Json) -> Json:
    name, levels, shares, unknown = (finding[key] for key in ("name", "levels", "shares", "unknown_share"))

    def flag(asks: str, levels: list[str], share: float) -> Json:
        spread = max(math.sqrt(share * (1 - share)), 0.3)
        return {"column": name, "asks": asks, "levels": levels, "centre": share, "spread": spread}

    covariates = [flag("level", [level], share) for level, share in zip(levels[1:], shares[1:], strict=True)]
    if not levels:
        covariates.append(_number(finding))
    if unknown:
        covariates.append(flag("unknown", [], unknown))
    if levels and (others := 1 - sum(shares) - unknown) > 0.01:
        covariates.append(flag("other", levels, others))
    kept = {key: finding[key] for key in ("name", "unknown_share", "typical", "levels", "shares")}
    return kept | {"covariates": covariates, "range": None if levels else [finding["low"], finding["high"]]}


def _number(finding: Json) -> Json:
    """It was log(1 + value / unit) if it had a unit, and was held within five standard deviations."""
    unit, centre, spread = finding["log_unit"], finding["centre"], finding["scale"]
    within = [centre - 5 * spread, centre + 5 * spread]
    if unit is not None:
        within = [unit * math.expm1(end) for end in within]
        centre += math.log(unit)
    return {"column": finding["name"], "within": within, "log_offset": unit, "centre": centre, "spread": spread}


def _small_trees(trees: Json | None) -> Json | None:
    if trees:
        trees["turn"] = trees.pop("question")
        trees["right"] = [True] * len(trees["feature"])
    return trees


def _forest(forest: Json) -> Json:
    arrays = {name: np.array(values) for name, values in forest.items()}
    tree = SimpleNamespace(children_left=arrays["left"], children_right=arrays["right"], **arrays)
    trees = Trees.of(leaves_of_arrays(tree, root) for root in forest["roots"])
    return {name: array.tolist() for name, array in msgspec.structs.asdict(trees).items()}


def _update_network(network: Json) -> None:
    if training := network["training"]:
        training |= {"flags": [], "dated": False}  # neither was kept, and a network reads neither
        training["schema"] = _schema(training)
        training["notes"] = list(map(_quoted, training["notes"]))


def _schema(owner: Json) -> Json:
    return {key: owner.pop(key) for key in ("study", "columns", "ranges", "flags", "dated")}


def _quoted(text: str) -> Json:
    return {"code": "quoted", "values": {"text": text}}
