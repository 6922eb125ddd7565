"""A chart for a model, or for the result of a closer look at its nodes."""

from typing import Any

import altair as alt

from survpath import words
from survpath.analyses.nodes import Curves, Transitions, TreatmentCurves
from survpath.charts import map_words
from survpath.charts.map_chart import map_chart
from survpath.charts.map_layout import MINOR_PATH, rank_colours
from survpath.charts.marks import colour_key
from survpath.charts.theme import INK, themed, values
from survpath.maps.map import SurvivalMap
from survpath.prognosis.model import Model, map_of
from survpath.report.curves import survival_panel


def chart(result: Model | SurvivalMap | Curves | Transitions) -> Any:
    """An Altair chart of a model's map, or of what `node_curves`, `treatment_curves` or `transitions` gave."""
    if isinstance(result, TreatmentCurves):
        return themed(_treatment_chart(result))
    if isinstance(result, Curves):
        return themed(survival_panel(result.curves))
    if isinstance(result, Transitions):
        return themed(_transitions_chart(result))
    return map_chart(map_of(result))


def _treatment_chart(result: TreatmentCurves) -> Any:
    ratio = result.hazard_ratio
    figures = f"Unadjusted hazard ratio {map_words.hazard_ratio(ratio)}, {words.p_equals(ratio.p_value)}."
    if result.proportional_hazards_p is not None:
        figures += f" Test of proportional hazards: {words.p_equals(result.proportional_hazards_p)}."
    start = (
        f"the landmark, {result.landmark_months:g} months after the visit" if result.landmark_months else "the visit"
    )
    panel = survival_panel(result.curves, x_title=f"Months from {start}")
    return panel.properties(title=alt.Title(f"{result.node}, by treatment", subtitle=[figures, result.note]))


def _transitions_chart(result: Transitions) -> Any:
    destinations = result.table["destination"].to_list()
    rows = [
        {"group": f"{label} (n = {counts.sum():,})", "destination": destination, "order": order, "patients": count}
        for label, counts in [(result.treatment, result.table["treated"]), ("others", result.table["untreated"])]
        for order, (destination, count) in enumerate(zip(destinations, counts, strict=True))
    ]
    colours = [*rank_colours(len(destinations) - 2), INK, MINOR_PATH]
    kind = "Exact" if result.test.exact else "Monte Carlo"
    test = f"{kind} test of the table: {words.p_equals(result.test.p_value)}."
    title = alt.Title(f"From {result.node} to the next slice", subtitle=[test, result.note])
    return (
        alt.Chart(values(rows), width=480, height=90, title=title)
        .mark_bar(stroke="white", strokeWidth=0.5)
        .encode(
            alt.X("patients:Q", stack="normalize", title="Share of patients", axis=alt.Axis(format="%", tickCount=5)),
            alt.Y("group:N", sort=None, title=None),
            colour_key("destination", dict(zip(destinations, colours, strict=True))),
            order="order:Q",
            tooltip=["destination:N", "patients:Q"],
        )
    )
