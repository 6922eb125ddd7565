"""Whether a model is fit for some patients, from its discrimination and calibration among them."""

from typing import Any, Literal

from survpath import words

Row = dict[str, Any]
Judgement = Literal["use it", "recalibrate it", "do not use it", "too few events to tell"]

_WEAK_C, _FAIR_C = 0.55, 0.6
# As factors either side of 1.
_TOLERANCES = {"observed_expected": 1.1, "calibration_slope": 1.25, "competing_observed_expected": 1.1}
EVENTS_TO_FAULT, EVENTS_TO_CLEAR = 20, 50
RULES = (
    f"The verdict is “do not use it” if C is under {_WEAK_C} and its interval under {_FAIR_C}. It is “recalibrate it” "
    "if the model ranks better than chance, but observed over expected (of a competing event too) is off 1 by over "
    f"{_TOLERANCES['observed_expected']}, or the slope by one of over {_TOLERANCES['calibration_slope']}, with an "
    f"interval that excludes 1 and at least {EVENTS_TO_FAULT} events by the horizon. Otherwise “use it” needs "
    f"{EVENTS_TO_CLEAR} events."
)


def faults(row: Row) -> list[str]:
    """The measures that are both clearly and materially off."""
    is_enough = (row.get("events_by_horizon") or 0) >= EVENTS_TO_FAULT
    return [
        name
        for name, factor in _TOLERANCES.items()
        if (is_enough or name.startswith("competing"))
        and words.known(lower := row.get(f"{name}_lower"))
        and not lower <= 1 <= row[f"{name}_upper"]
        and not 1 / factor <= row[name] <= factor
    ]


def judge(row: Row) -> Judgement:
    """`row` has `c_index` with `lower` and `upper`, and the figures of an `Agreement`."""
    if not words.known(row["lower"]):
        return "too few events to tell"
    if row["c_index"] < _WEAK_C and row["upper"] < _FAIR_C:
        return "do not use it"
    if row["lower"] <= 0.5:
        return "too few events to tell"
    if faults(row):
        return "recalibrate it"
    is_measured = words.known(row.get("observed_expected_lower")) and row["events_by_horizon"] >= EVENTS_TO_CLEAR
    return "use it" if is_measured else "too few events to tell"


def calibration_in_words(row: Row) -> str:
    """A clause that follows a model's name: "is well calibrated: observed over expected ..."."""
    if not words.known(row.get("observed_expected_lower")):
        return "has too few events, or too little follow-up, for its calibration to be judged"
    found, ratio, slope = faults(row), row["observed_expected"], row.get("calibration_slope")
    said = [f"predicts too {'few' if ratio > 1 else 'many'} events"] * ("observed_expected" in found)
    if "calibration_slope" in found:
        said.append(f"spreads its risks too {'narrowly' if row['calibration_slope'] > 1 else 'widely'}")
    if "competing_observed_expected" in found:
        said.append(f"predicts too {'few' if row['competing_observed_expected'] > 1 else 'many'} competing events")
    figures = f"observed over expected {_figure(row, 'observed_expected')}"
    figures += f"; calibration slope {_figure(row, 'calibration_slope')}" if words.known(slope) else ""
    if words.known(row.get("competing_observed_expected")):
        figures += f"; observed over expected for competing events {_figure(row, 'competing_observed_expected')}"
    unfaulted = (
        "is well calibrated" if row["events_by_horizon"] >= EVENTS_TO_CLEAR else "cannot be judged on so few events"
    )
    is_unclear = any(words.known(row.get(n)) and not 1 / f <= row[n] <= f for n, f in _TOLERANCES.items())
    return f"{' and '.join(said) or ('is not clearly miscalibrated' if is_unclear else unfaulted)}: {figures}"


def _figure(row: Row, name: str) -> str:
    return words.interval(row[name], row.get(f"{name}_lower"), row.get(f"{name}_upper"))
