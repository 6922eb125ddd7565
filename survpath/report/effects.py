"""The treatment report."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from survpath.report import effects_charts as charts
from survpath.report import effects_words as said
from survpath.report import words
from survpath.report.curves import panel_grid, survival_panel
from survpath.report.frame import Report, Section
from survpath.report.theme import GREEN, GREY, HALF_WIDTH
from survpath.stats.curves import Curve
from survpath.treatment import average
from survpath.treatment.evaluation import Evaluation
from survpath.workflows.effects import HELD_OUT, EffectsAnalysis

Row = dict[str, Any]
_METHODS = {
    average.CRUDE: "Crude, not adjusted",
    average.IPTW: "Weighted (IPTW)",
    average.DOUBLY_ROBUST: "Doubly robust",
    average.OPEN_CHOICE: "Doubly robust, where the choice was open",
}


def effects_report(analysis: EffectsAnalysis) -> Report:
    """Call `save(path)` on the result."""
    model = analysis.model
    subtitle = f"{words.counted(model.patients, 'patient')}, of whom {model.treated_patients:,} were treated"
    report = Report(f"Who gains from {model.treatment}?", subtitle, findings=said.findings(analysis))
    _question(report.section("The question, and what the answer assumes"), analysis)
    _average(report.section("The average effect"), analysis)
    _comparability(report.section("Can the two arms be compared?"), analysis)
    _subgroups(report.section("Subgroups"), analysis)
    if analysis.nodes:
        _nodes(report.section("At each node of the map"), analysis)
    for name, evaluation in analysis.evaluations.items():
        title = "Individual effects, on held-out patients" if name == HELD_OUT else f"Individual effects, in {name}"
        _individual(report.section(title), analysis, name, evaluation)
    if len(analysis.learners) > 1:
        _learners(report.section("The learners side by side"), analysis)
    if analysis.importance.height:
        _explanations(report.section("What drives the predictions"), analysis)
    report.section("Methods").bullets(said.methods(analysis))
    return report


def _question(section: Section, analysis: EffectsAnalysis) -> None:
    section.text(said.question(analysis)).heading("Assumptions").bullets(said.assumptions(analysis))
    flow = pl.DataFrame(
        [(s.step, s.patients, s.rows) for s in analysis.trial.flow], ["Step", "Patients", "Visits"], orient="row"
    )
    if said.unit(analysis) == "visits":
        section.table(
            "flow", flow, "Who was compared.", note="A patient with several visits can count in several lines."
        )
    else:
        section.table("flow", flow.drop("Visits"), "Who was compared.")


def _average(section: Section, analysis: EffectsAnalysis) -> None:
    averages, horizon = analysis.averages, analysis.trial.horizon
    _table(
        section,
        "average-effects",
        averages.estimates.filter(subgroup=average.EVERYONE),
        f"Treated against not treated: months gained of the next {horizon:g}, with 95% intervals.",
        {
            "Method": lambda row: _METHODS[row["method"]],
            "Patients": lambda row: row["patients"],
            "Months gained": lambda row: row["note"] or said.gain(row),
            "Hazard ratio": said.ratio,
        },
        note=said.averaged_over(analysis),
    )
    if drift := averages.drift:
        text = (
            f"The weighted hazard ratio is {drift.early:.2f} up to {drift.split_months:.3g} months and "
            f"{drift.late:.2f} after (test of proportional hazards: {words.p_equals(drift.p_value)})."
        )
        if drift.p_value < 0.05:
            section.caution(f"{text} One ratio misleads here. Quote the months gained, which need no constant ratio.")
        else:
            section.note(text)
    crude, weighted, counted = (averages.curves[key] for key in (average.CRUDE, average.IPTW, average.AVERAGED))
    panels = _panels(charts.ARMS, horizon, crude, None if averages.overall(average.IPTW)["note"] else weighted, counted)
    section.figure("curves", panels, f"Survival by treatment. Numbers at risk count {said.unit(analysis)}.")


def _comparability(section: Section, analysis: EffectsAnalysis) -> None:
    averages = analysis.averages
    section.text(said.comparability(analysis))
    caption = "Overlap. Beyond a dashed line nearly everyone got the same option, and no recommendation is made."
    section.figure("overlap", charts.overlap(averages.overlap, analysis.model.comparable), caption)
    if averages.balance.drop_nulls().height:
        caption = "Balance. After weighting, each finding should lie between the dashed lines."
        section.figure("balance", charts.balance(averages.balance), caption)
        shown = averages.balance.rename(str.capitalize)
        section.table("balance", shown, "Standardised differences, before and after weighting.", folded=True)


def _subgroups(section: Section, analysis: EffectsAnalysis) -> None:
    estimates, headline = analysis.averages.estimates, said.headline(analysis)
    rows = estimates.filter(method=headline["method"]).drop_nulls("lower").rename({"subgroup": "label"})
    if rows.height < 2:
        section.text("No subgroup has enough comparable patients in both arms.")
        return
    section.text(
        "Of many subgroups, one or two will stand out by chance. Ask whether an interval misses the dashed line of "
        "the overall effect, not whether it misses zero."
    )
    chart = charts.forest(rows, analysis.trial.horizon, headline["gain_months"])
    section.figure("subgroups", chart, f"{_METHODS[headline['method']]}: gain by subgroup, with 95% intervals.")
    cells = {(row["subgroup"], row["method"]): row for row in estimates.iter_rows(named=True)}
    shown = [
        {
            "Subgroup": name,
            "Patients": cells[name, average.CRUDE]["patients"],
            "Crude gain": said.gain(cells[name, average.CRUDE]),
            "IPTW gain": said.gain(cells[name, average.IPTW]),
            "IPTW hazard ratio": said.ratio(cells[name, average.IPTW]),
            "Doubly robust gain": cells[name, headline["method"]]["note"] or said.gain(cells[name, headline["method"]]),
        }
        for name in estimates["subgroup"].unique(maintain_order=True)
    ]
    section.table("subgroups", pl.DataFrame(shown), "Every estimate by subgroup.", data=estimates, folded=True)


def _nodes(section: Section, analysis: EffectsAnalysis) -> None:
    assert analysis.survival_map
    chance = {key.node for key in analysis.survival_map.key_nodes if key.kind == "chance" and not key.lacks}
    nodes = analysis.survival_map.nodes
    told = [effect for effect in analysis.nodes if effect.gain_months is not None]
    section.text(
        "Each visit is placed in a node from the visits up to it, and those treated at the visit are compared with "
        f"those not treated at it. {len(told)} of the {words.counted(len(analysis.nodes), 'node')} have enough "
        "comparable patients. The intervals are not widened for the number of nodes."
    )
    table = pl.DataFrame(
        [
            {field: getattr(effect, field) for field in effect.__struct_fields__}
            | {
                "label": effect.name + " (chance node)" * (effect.node in chance),
                "condition": nodes[effect.node].condition,
            }
            for effect in analysis.nodes
        ],
        infer_schema_length=None,
    )
    if told:
        chart = charts.forest(table.drop_nulls("gain_months"), told[0].horizon_months or 0)
        section.figure("nodes", chart, "Adjusted gain at each node, where the choice was open, with 95% intervals.")
    columns = {
        "Node": lambda row: row["label"],
        "Last split": lambda row: row["condition"],
        "Treated": lambda row: row["treated"],
        "Not treated": lambda row: row["untreated"],
        "Months gained": lambda row: f"cannot tell: {row['reason']}" if row["reason"] else said.gain(row),
    }
    _table(section, "nodes", table, "Every node, with its patients in each arm.", columns, folded=True)


def _individual(section: Section, analysis: EffectsAnalysis, name: str, evaluation: Evaluation) -> None:
    horizon, unit = analysis.trial.horizon, said.unit(analysis)
    if evaluation.gains.height:
        caption = "Predicted gains, each from a model fitted to other patients. Extrapolations are left out."
        section.figure(f"gains-{name}", charts.gains(evaluation.gains, horizon, unit), caption)
    _table(
        section,
        f"recommendations-{name}",
        evaluation.recommendations,
        "Did each group gain what was predicted?",
        {
            "Recommendation": lambda row: row["recommendation"],
            unit.capitalize(): lambda row: f"{row['rows']:,} ({words.percent(row['share'])})",
            "Predicted gain": lambda row: words.number(row.get("predicted_months"), 1, signed=True),
            "Doubly robust gain": said.gain,
        },
        note="A recommendation is firm only if the patient's own 95% interval lies wholly on one side.",
    )
    section.heading("Following the model, against treating all or none")
    section.text(
        "Here the model's rule is to treat wherever the predicted gain is above zero, however uncertain. Those who "
        "followed a rule can do better merely because the treatment works, or because they were fitter. The model "
        "adds something only if it beats both simple rules after adjustment."
    )
    if evaluation.averaged_share < 0.99:
        section.note(
            f"These tables are over the {words.percent(evaluation.averaged_share)} of {unit} that can be compared."
        )
    columns: dict[str, Callable[[Row], Any]] = {
        "Rule": lambda row: row["policy"],
        "Treats": lambda row: words.percent(row["advised"], 1),
        "Mean months lived": lambda row: words.number(row.get("mean_months"), 1),
        "Gain over treating none": lambda row: said.gain(row, "over_none_"),
        "Gain over treating all": lambda row: said.gain(row, "over_all_"),
    }
    caption = f"Doubly robust months lived of the next {horizon:g}, had everyone followed each rule."
    _table(section, f"rules-{name}", evaluation.policies, caption, columns)
    columns = {
        "Rule": lambda row: row["policy"],
        "Followed / not": lambda row: f"{row['followed']:,} / {row['not_followed']:,}",
        "Hazard ratio": said.ratio,
        "p": lambda row: words.p_value(row.get("p_value")),
        "Months gained": said.gain,
        "Weighted hazard ratio": lambda row: said.ratio(row, "weighted_"),
    }
    note = f"Only the last column is adjusted. The test is {'log-rank' if unit == 'patients' else 'robust Wald'}."
    caption = "Those whose treatment matched each rule against those whose treatment did not."
    _table(section, f"followed-{name}", evaluation.policies, caption, columns, note=note)
    if evaluation.policies.row(0, named=True).get("p_value") is not None:
        groups = {"did not": GREY, "followed": GREEN}
        panels = _panels(groups, horizon, evaluation.curves, evaluation.weighted_curves, evaluation.curves)
        section.figure(f"followed-{name}", panels, "Survival by whether treatment matched the model's rule.")
    columns = {
        "Arm": lambda row: row["arm"],
        "Patients": lambda row: row["patients"],
        "C-index": lambda row: said.score(row, "c_index"),
        "Integrated Brier score": lambda row: said.score(row, "integrated_brier"),
    }
    note = "A C-index of 0.5 is chance; a lower Brier score is better. Good prognosis does not prove good advice."
    _table(section, f"accuracy-{name}", evaluation.accuracy, "Accuracy of each arm's curves.", columns, note=note)


def _learners(section: Section, analysis: EffectsAnalysis) -> None:
    rows = []
    for name, evaluation in analysis.learners.items():
        accuracy, policy = evaluation.accuracy, evaluation.policies.row(0, named=True)
        rows.append(
            {
                "Learner": name,
                "C-index": " / ".join(words.number(value, 3) for value in accuracy["c_index"]),
                "Brier": " / ".join(words.number(value, 3) for value in accuracy["integrated_brier"]),
                "Followed: hazard ratio": said.ratio(policy),
                "Gain over treating all": said.gain(policy, "over_all_"),
                "Gain over treating none": said.gain(policy, "over_none_"),
            }
        )
    section.table("learners", pl.DataFrame(rows), "On held-out patients.", note="Scores are untreated / treated.")


def _explanations(section: Section, analysis: EffectsAnalysis) -> None:
    importance = analysis.importance
    section.text(
        f"SurvSHAP(t) shares out the gap between a patient's curves and those of an average patient. These are means "
        f"over {importance['first'].sum():,} held-out {said.unit(analysis)}. They describe the model, not causes."
    )
    chart = charts.importance_over_time(
        analysis.importance_over_time, importance["finding"][:6].to_list(), analysis.trial.horizon
    )
    section.figure("importance", chart, "How far the leading findings move predicted survival, over both arms.")
    names = ["Finding", "If not treated", "If treated", "On the gain", "Ranked first", "Second", "Third"]
    shown = importance.rename(dict(zip(importance.columns, names, strict=True)))
    section.table("importance", shown, "Each finding's importance in months, and how often it led.", data=importance)
    if analysis.drivers.height:
        caption = "What drives the recommendation: a logistic model of who is predicted to gain."
        section.figure("drivers", charts.drivers(analysis.drivers.head(10)), caption)
        section.note("This shows the model's leaning even where the recommendation is too close to call.")
    else:
        section.text("Nearly all predicted gains have the same sign, so no finding drives the recommendation.")


def _panels(
    colours: dict[str, str], horizon: float, crude: list[Curve], weighted: list[Curve] | None, counted: list[Curve]
) -> Any:
    """Two groups as observed and, if there are weights, weighted; `counted` gives the latter's numbers at risk."""

    def panel(title: str, curves: list[Curve], at_risk: list[Curve]) -> Any:
        return survival_panel(
            dict(zip(colours, curves, strict=True)),
            at_risk=dict(zip(colours, at_risk, strict=True)),
            title=title,
            x_title="Months from the decision",
            until=horizon,
            colours=list(colours.values()),
            width=HALF_WIDTH - 40,
            height=200,
        )

    adjusted = [panel("Weighted so that the groups are alike", weighted, counted)] if weighted else []
    return panel_grid([panel("As observed", crude, crude), *adjusted])


def _table(
    section: Section,
    name: str,
    data: pl.DataFrame,
    caption: str,
    columns: Mapping[str, Callable[[Row], Any]],
    **more: Any,
) -> None:
    shown = pl.DataFrame([{title: cell(row) for title, cell in columns.items()} for row in data.to_dicts()])
    section.table(name, shown, caption, data=data, **more)
