"""The content of a file of format version 1, brought up to date. Nothing else knows that format."""

from typing import Any


def from_version_1(kind: str, content: Any) -> Any:
    if kind == "model":
        _update_map(content["map"])
    return content


def _update_map(survival_map: Any) -> None:
    survival_map["looks_ahead"] = survival_map["method"] == "cascade"
    for node in survival_map["nodes"]:
        node["visits"] = node["patients"]  # each patient was counted at one visit
