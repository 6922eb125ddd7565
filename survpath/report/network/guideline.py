"""The report on a cohort's compliance with a guideline. It holds aggregates only."""

import polars as pl

from survpath import words
from survpath.analyses.network_summary import GuidelineSummary, summarise_guideline
from survpath.errors import expect
from survpath.model.notes import worded
from survpath.networks.guidelines.compliance import COMPLIANT, OTHERWISE, Compliance
from survpath.networks.guidelines.guideline import NO_BRANCH, NOT_KNOWN
from survpath.networks.what_ifs.pathways import PathwayModel
from survpath.report.columns import Columns, interval, tabulate
from survpath.report.curves import survival_panel
from survpath.report.frame import Report, versions
from survpath.report.network.flow import flow_chart
from survpath.report.network.page import draw_network


def guideline_report(result: Compliance | PathwayModel) -> Report:
    """The report on the result of `follow_guideline` or `fit_pathways`."""
    expect(result, Compliance | PathwayModel, "the result of follow_guideline or fit_pathways")
    compliance, pathways = (result, None) if isinstance(result, Compliance) else (result.compliance, result)
    summary, patients = summarise_guideline(compliance, pathways), compliance.patients.height
    report = Report(compliance.guideline.title, f"Compliance in {words.counted(patients, 'patient')}")
    followed = compliance.count(COMPLIANT)
    report.findings.append(
        f"{followed:,} of {patients:,} patients ({words.percent(followed / patients)}) had an advised treatment, "
        f"and {compliance.count(OTHERWISE):,} were treated otherwise."
    )
    for status, opening in ((NO_BRANCH, "No branch covers"), (NOT_KNOWN, "A finding or the treatment is unknown for")):
        if count := compliance.count(status):
            report.findings[0] += f" {opening} {count:,}."
    most = compliance.decisions.filter(pl.col("advised").is_not_null()).top_k(1, by="treated_otherwise").to_dicts()[0]
    if most["treated_otherwise"]:
        report.findings.append(
            f"Most departures are at {most['branch']}: {most['treated_otherwise']:,} of {most['patients']:,} did not "
            f"have {most['advised']}."
        )

    section = report.section("Compliance at each decision")
    caption = (
        "Patients through the guideline. A departure is not an error: the guideline may lack what the clinician knew."
    )
    section.figure("flow", flow_chart(compliance.decisions), caption)
    shown = compliance.decisions.select(
        "decision", "branch", pl.coalesce("advised", "leads_to").alias("leads_to"), *compliance.decisions.columns[5:]
    )
    shown = shown.rename(lambda name: name.replace("_", " ").capitalize())
    section.table("decisions", shown, "How the patients who took each branch ended.", data=compliance.decisions)
    received = summary.received.with_columns(pl.col("received").fill_null("(not known)") + " ")
    received = received.pivot("received", values="patients").fill_null(0)
    received = received.rename({"decision": "Decision", "branch": "Branch"})
    note = "Where a cell is 0, nobody comparable had that treatment, and a what-if is declined."
    section.table("received", received, "First treatments in each branch.", note=note)

    section = report.section("Survival")
    since = f", among those alive at month {compliance.landmark:g}" if compliance.landmark else ""
    if summary.curves:
        chart = survival_panel(summary.curves, x_title="Months from the decision")
        section.figure("survival", chart, f"Kaplan-Meier survival{since}, not adjusted for anything.")
        section.caution("Compliance depends on severity, so the gap between these curves is not its effect.")
    _what_if(report, summary, since)
    report.section("Methods").text(
        "Each patient follows the first condition that holds at each decision. What-ifs come from a network in which "
        "severity leads to the treatment and both lead to survival, with tables from a penalised Cox model, so that "
        "censoring is respected. Limits are from a bootstrap of that model."
    ).bullets([*worded(summary.notes), *filter(None, [compliance.guideline.source])]).note(versions("pyagrum", "numpy"))
    return report


def _what_if(report: Report, summary: GuidelineSummary, since: str) -> None:
    if summary.network is None or summary.if_compliant is None:
        return
    section = report.section("Had they been treated by the guideline")
    caution = "These estimates hold only if the network has everything that drove both the choice and survival."
    if summary.widest_gap:
        best, worst, ratio = summary.widest_gap
        caution += (
            f" That is doubtful here: even after adjustment, the death rate with {worst} is {ratio:.1f} times that "
            f"with {best}. So wide a gap points to differences between the patients that the data do not record."
        )
    section.caution(caution)
    if patients := summary.if_compliant["patients"][0]:
        columns: Columns = {
            "Month": lambda row: f"{row['months']:g}",
            "As treated": lambda row: words.percent(row["as_treated"]),
            "By the guideline": lambda row: words.percent(row["by_guideline"]),
            "Difference in points (95% CI)": interval("difference", 1, signed=True),
        }
        shown = tabulate(summary.if_compliant.with_columns(pl.col("difference", "lower", "upper") * 100), columns)
        caption = f"Expected survival{since}: the {patients:,} treated otherwise in branches where some had the advice."
        note = "Where several treatments are advised, the one most often given in that branch is taken."
        section.table("if-compliant", shown, caption, note=note, data=summary.if_compliant)
    else:
        section.text("Nobody was treated otherwise in a branch where someone had the advised treatment.")
    draw_network(section, summary.network)
