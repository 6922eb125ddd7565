"""Another group's program: it reads only the exported files, follows their directions, and must agree with restage."""

import csv
import io
import json
import math
import re
import sqlite3

import numpy as np
import polars as pl
import pytest

import survpath
from survpath.files.tables import table_bytes
from survpath.report.blocks import Table
from survpath.report.paper.written_estimator import as_json
from survpath.report.paper.written_maps import written_map

pytestmark = pytest.mark.filterwarnings("ignore::survpath.errors.SurvpathWarning")
WIDTH = 91.3125
SQL = sqlite3.connect(":memory:")
STUDY = {
    "data": {"patient": "patient", "time": "day", "end": "end", "event": "status"},
    "slices": {"count": 4},
    "features": {"size": "auto", "marker": "auto", "kind": "auto", "spread": ["nodes = 1 OR size > 70"]},
    "treatments": {"drug": "dose > 0"},
}


def visits_of(patients, seed):
    """With blanks, missed slices, several visits to a slice, and an interaction that calls for trees."""
    rng, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        size, marker, kind = rng.uniform(10, 90), rng.lognormal(3, 1), str(rng.choice(["a", "b", "c"]))
        risk = 2.5 * ((size > 50) != (marker > 20)) + size / 40 + (kind == "c")
        end, day = min(math.ceil(rng.exponential(9000) * math.exp(-risk)), 1500), 0
        status = int(rng.choice([1, 1, 2])) * (end < 1500)
        while day < min(end, 450):
            seen = {"size": round(size + rng.normal(0, 4)), "marker": round(marker * rng.lognormal(0, 0.1), 1)}
            seen |= {"kind": kind, "nodes": int(rng.random() < 0.1)}
            seen = {name: value if rng.random() > 0.1 else None for name, value in seen.items()}
            rows.append({"patient": f"{patient:04}", "day": day, "end": end, "status": status, **seen})
            rows[-1]["dose"] = int(rng.random() < 0.3)
            day += int(rng.integers(30, 220))
    return pl.DataFrame(rows, infer_schema_length=None)


@pytest.fixture(scope="module", params=["one event", "competing"])
def study(request):
    codes = {"event_values": [1, 2]} if request.param == "one event" else {"event_values": [1], "competing_values": [2]}
    return STUDY | {"data": STUDY["data"] | codes}


@pytest.fixture(scope="module")
def model(study):
    return survpath.fit(visits_of(700, 0), study)


@pytest.fixture(scope="module")
def new():
    return visits_of(60, 1)


def histories(visits):
    """For each visit, the patient's visits up to it, with values carried forward."""
    for own in visits.partition_by("patient"):
        rows = own.fill_null(strategy="forward").to_dicts()
        yield from (rows[: i + 1] for i in range(len(rows)))


def value_of(text, visit):
    columns = ", ".join(f'? AS "{name}"' for name in visit)
    return SQL.execute(f"SELECT {text} FROM (SELECT {columns})", list(visit.values())).fetchone()[0]


def slice_of(visit):
    return math.ceil(visit["day"] / WIDTH) + 1


def looking_back(values):
    known, smoothed = [value for value in values if value is not None] or [None], None
    for value in values:
        smoothed = value if None in (smoothed, value) else 0.7 * smoothed + 0.3 * value
    previous = values[-2] if len(values) > 1 and values[-2] is not None else values[-1]
    extremes = {"highest": max(known), "lowest": min(known)}
    return {"now": values[-1], "first": known[0], "previous": previous, "smoothed": smoothed, **extremes}


def tables_of(model):
    tables = (block for block in written_map(model.map, [12]) if isinstance(block, Table))
    return [list(csv.DictReader(io.StringIO(table_bytes(table.exported, ".csv").decode()))) for table in tables]


def assert_same_nodes(found, model, new):
    answers = model.restage(new, every_visit=True)
    assert [node and node["node"] for node in found] == answers["node"].to_list()
    assert answers["node"].n_unique() > 8
    for figure in {"survival_12m", "lower_12m", "incidence_12m"} & {*answers.columns}:
        assert [float(node[figure]) if node and node[figure] else None for node in found] == answers[figure].to_list()


def test_the_card_and_its_limits_give_the_node_and_its_figures(model, new):
    card, nodes = tables_of(model)

    def holds(limits, total):
        ends = [int(number) for number in re.findall(r"\d+", limits)]
        return not ends or (ends[0] <= total and ("or more" in limits or total <= ends[-1]))

    found = []
    for history in histories(new):
        totals, known = {}, set()
        for band in card:
            value = looking_back([value_of(band["reads"], visit) for visit in history])[band["visit"]]
            if value is None or band["interval"] == "unknown":
                applies = value is None and band["interval"] == "unknown"
            else:
                low, high = map(float, band["interval"][1:-1].split(";"))
                applies = low < value <= high
                known.add(band["card"])
            totals[band["card"]] = totals.get(band["card"], 0) + applies * int(band["points"])
        own = (node for node in nodes if int(node["slice"]) == min(slice_of(history[-1]), 5))
        node = next(node for node in own if all(map(holds, node["condition"].split(", "), totals.values())))
        found.append(node if card[0]["card"] in known else nodes[0])
    assert_same_nodes(found, model, new)


def test_the_cascades_rules_give_the_node_and_its_figures(study, new):
    model = survpath.fit(visits_of(700, 0), study, method="cascade", individual=False)
    (nodes,) = tables_of(model)

    def moved(node, visit, slice_):
        children = [each for each in nodes if each["parent"] == node["node"] and int(each["slice"]) <= slice_]
        child = [each for each in children if each["condition"] == "no split" or value_of(each["condition"], visit)]
        return moved(child[0], visit, slice_) if child else node

    found = []
    for history in histories(new):
        node = nodes[0]
        for slice_ in range(1, slice_of(history[-1]) + 1):
            node = moved(node, [visit for visit in history if slice_of(visit) <= slice_][-1], slice_)
        found.append(node if slice_ <= 4 else None)
    assert_same_nodes(found, model, new)


def standardised(finding, visit, precision):
    value = value_of(finding["rule"], visit) if "rule" in finding else visit[finding["column"]]
    if value is None:
        return None
    if levels := finding.get("one_of") or finding.get("none_of"):
        value = (value in levels) == ("one_of" in finding)
    value = min(max(value, finding["low"]), finding["high"])
    value = math.log(value + finding["log_offset"]) if "log_offset" in finding else value
    return precision((value - finding["centre"]) / finding["spread"])


def terms_of(cause, treatments, history, precision):
    day, width, stage = history[-1]["day"], cause["slice_days"], min(slice_of(history[-1]), 5) - 1
    terms = {
        "time": math.log1p(day / width),
        "gap": math.log1p(3 * (day - history[-2:][0]["day"]) / width),
        "visits": math.log(len(history)),
        "opening": 2 * (len(history) == 1),
    }
    for name, rule in treatments.items():
        given = [bool(value_of(rule, visit)) for visit in history[:-1]]
        forms = {"ever": 2 * any(given), "times": math.log1p(sum(given)), "lately": 2 * any(given[-1:])}
        terms |= {f"{form}:{name}": value for form, value in forms.items()}
    for name, finding in cause["findings"].items():
        seen = looking_back([standardised(finding, visit, precision) for visit in history])
        typical = {form: precision(by_stage[stage]) for form, by_stage in finding["typical"].items()}
        forms = {form: typical[form] if value is None else value for form, value in seen.items()}
        now = forms["now"]
        forms |= {f"{form}-now": value - now for form, value in forms.items()}
        forms |= {"above": max(now - 0.7, 0), "below": min(now + 0.7, 0), "size": abs(now)}
        terms |= {f"{form}:{name}": value for form, value in (forms | {"unknown": 2 * (seen["now"] is None)}).items()}
    return {name: float(precision(value)) for name, value in terms.items()}


def hazard_of(cause, terms, months):
    score = cause["intercept"] + sum(terms[name] * value for name, value in cause["coefficients"].items())
    for tree in cause["trees"]:
        score += next(leaf["value"] for leaf in tree if all(terms[n] <= most for n, most in leaf["at_most"].items()))
    baseline = np.interp(months, cause["months"], cause["baseline"])
    return np.log1p(cause["frailty"] * baseline * math.exp(score)) / cause["frailty"]


def estimate(written, history, precision):
    """Survival and incidence at 12 months."""
    months = [month for month in written["causes"][0]["months"] if month <= 12]
    hazards = [
        hazard_of(cause, terms_of(cause, written["treatments"], history, precision), months)
        for cause in written["causes"]
    ]
    survival = np.exp(-sum(hazards))
    return survival[-1], (-np.diff(survival) * np.diff(hazards[0]) / np.maximum(np.diff(sum(hazards)), 1e-300)).sum()


@pytest.mark.parametrize(("precision", "within"), [(np.float32, 2e-6), (float, 2e-6)])
def test_the_json_file_gives_the_individual_estimate(model, new, precision, within):
    written = json.loads(as_json(model.individual, model.schema))
    assert written["causes"][0]["trees"]
    found = np.array([estimate(written, history, precision) for history in histories(new)])
    answers = model.restage(new, every_visit=True).select(pl.col("^individual_(survival|incidence)_12m$")).to_numpy()
    errors = abs(found[:, : answers.shape[1]] - answers)
    assert np.nanmax(errors) < within
