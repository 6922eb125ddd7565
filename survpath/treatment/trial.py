"""The emulated trial. Every visit is a time zero: treated at that visit against not treated at it, whatever follows."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from survpath.cohort.cohort import Cohort, FlowStep
from survpath.errors import NotEstimableError, StudyError, SurvpathWarning
from survpath.learners.arms import Sample
from survpath.learners.findings import Finding, encode, learn_findings
from survpath.stats.accuracy import uncensored_share
from survpath.stats.outcome import Outcome, reach
from survpath.treatment import adjustment
from survpath.validation.external import require_outcomes

FEWEST_PER_ARM = 10
MOST_COLUMNS = 300
GRID_STEPS = 60
_HORIZONS = (60, 48, 36, 24, 18, 12, 9, 6, 3, 2, 1, 0.5, 0.25)


@dataclass(frozen=True, eq=False)
class Trial:
    treatment: str
    horizon: float
    confounders: list[str]
    findings: list[Finding]
    table: pl.DataFrame  # the findings of each row, as recorded
    visit: np.ndarray  # each row's place in `Cohort.visits`
    rows: Sample
    flow: list[FlowStep]

    @property
    def months(self) -> np.ndarray:
        return np.linspace(0, self.horizon, GRID_STEPS + 1)

    @property
    def labels(self) -> list[str]:
        """One for each column of `rows.x`."""
        return [label for finding in self.findings for label in finding.labels]

    def take(self, chosen: np.ndarray) -> Self:
        """These rows, with the findings' scales and levels learned from them alone."""
        table, rows = self.table[np.flatnonzero(chosen)], self.rows.take(chosen)
        findings = learn_findings(table.drop("_patient"), rows.patient)
        rows = replace(rows, x=encode(findings, table))
        return replace(self, findings=findings, table=table, visit=self.visit[chosen], rows=rows)


def emulate(
    cohort: Cohort,
    treatment: str,
    horizon: float | None = None,
    *,
    longest: float = 60,
    among: np.ndarray | None = None,
) -> Trial:
    """`among` marks the visits that may take part. A default horizon is at most `longest` months."""
    require_outcomes(cohort)
    treatment = adjustment.treatment_named(cohort.study, treatment)
    confounders = adjustment.confounders(cohort, treatment)
    given = adjustment.given(cohort, treatment)
    kept = np.ones(len(given), dtype=bool) if among is None else among.copy()

    def counted(step: str, visits: np.ndarray) -> FlowStep:
        return FlowStep(step, len(np.unique(cohort.patient[visits])), int(visits.sum()))

    flow = [step for step in cohort.flow if step.step.startswith(("Read", "Left out"))]
    flow.append(counted("In the cohort", kept))
    unknown = f"Left out: {treatment} not recorded"
    for step, out in {
        "Left out: before time zero": cohort.slice < 1,
        "Left out: no follow-up after the visit": ~cohort.counts,
        unknown: given.is_null().to_numpy(),
    }.items():
        flow += [counted(step, kept & out)] * bool((kept & out).any())
        kept &= ~out
    treated = given.fill_null(False).to_numpy()
    flow += [counted("Treated", kept & treated), counted("Not treated", kept & ~treated)]

    advice = ""
    if blanks := next((step.rows for step in flow if step.step == unknown), 0):
        advice = (
            f" {blanks:,} rows do not say whether {treatment} was given, and are left out. If a blank means "
            f"not given, define it as: coalesce({cohort.study.treatments[treatment]}, false)"
        )
    if between := cohort.treatments.filter(treatment=treatment).height - int(treated.sum()):
        advice += (
            f" {between:,} records of {treatment} fall on days without a visit, and count only as earlier treatment. "
            "To compare them, date each to the visit at which it was decided."
        )
    visit = np.flatnonzero(kept)
    time, event, patient = cohort.months_left[visit], cohort.event[visit], cohort.patient[visit]
    rows = Sample(np.zeros((len(visit), 0)), time, event, treated[visit], patient)
    if problem := too_few(rows):
        raise NotEstimableError(f"The effect of {treatment} cannot be estimated: {problem}.{advice}")
    if advice:
        warnings.warn(advice.strip(), SurvpathWarning, stacklevel=2)

    horizon = _horizon(rows, cohort.study.effects.horizon_months if horizon is None else horizon, longest)
    table = adjustment.describe_visits(cohort, confounders, treatment)[visit]
    findings = learn_findings(table.drop("_patient"), patient)
    if unusable := [name for name in confounders if name not in {finding.name for finding in findings}]:
        message = f"Effects are not adjusted for {', '.join(unusable)}: too few patients have, or share, a value."
        warnings.warn(message, SurvpathWarning, stacklevel=2)
    if (columns := sum(len(finding.labels) for finding in findings)) > MOST_COLUMNS:
        raise StudyError(
            f"The confounders make {columns:,} columns, and the limit is {MOST_COLUMNS}. "
            "List fewer under effects.confounders."
        )
    # Events long after the horizon say little about the hazards before it.
    end = 2 * horizon
    rows = Sample(encode(findings, table), np.minimum(time, end), event & (time <= end), rows.treated, patient)
    return Trial(treatment, horizon, confounders, findings, table, visit, rows, flow)


def too_few(rows: Sample, horizon: float | None = None) -> str | None:
    """Why these rows cannot compare the arms, if they cannot."""
    for chosen, name in zip(rows.arms, ("untreated", "treated"), strict=True):
        if (patients := len(np.unique(rows.patient[chosen]))) < FEWEST_PER_ARM:
            return f"{patients} {name} patient{'s' * (patients != 1)}, where {FEWEST_PER_ARM} are needed"
        if horizon and not _followed(rows.outcome[chosen], horizon, share=0.05):
            return f"too few {name} patients were followed for {horizon:g} months"
    events = len(np.unique(rows.patient[rows.event & (rows.time <= (horizon or np.inf))]))
    if events < FEWEST_PER_ARM:
        within = f" within {horizon:g} months" if horizon else ""
        return f"{events} event{'s' * (events != 1)}{within}, where {FEWEST_PER_ARM} are needed"
    return None


def _followed(outcome: Outcome, horizon: float, share: float) -> bool:
    return outcome.reaches(horizon) and bool(uncensored_share(outcome, outcome.read_at(horizon)) >= share)


def _horizon(rows: Sample, wanted: float | None, longest: float) -> float:
    """By default the longest round time to which a third of each arm could be followed, with some still alive."""
    if wanted is not None and not 0 < wanted <= 1200:
        raise StudyError(f"The horizon is {wanted:g} months. Give one above 0 and at most 1,200.")
    typical = min(float(np.quantile(rows.time[chosen], 0.5)) for chosen in rows.arms)
    alive = np.sort(rows.time)[-FEWEST_PER_ARM]
    sound = (
        float(months)
        for months in _HORIZONS
        if months <= min(longest, reach(alive)) and all(_followed(rows.outcome[r], months, 1 / 3) for r in rows.arms)
    )
    default = next(sound, float(f"{typical:.2g}"))
    if problem := too_few(rows, wanted or default):
        advice = f"Try {default:g} months." if wanted and not too_few(rows, default) else "Give another horizon."
        raise NotEstimableError(f"No effect can be estimated to {wanted or default:g} months: {problem}. {advice}")
    return float(wanted or default)
