"""The model of individual treatment effects: fitting it, saving it, and asking it about new patients."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from survpath.cohort import Cohort, Study, StudyLike
from survpath.cohort.study.effects import AT_RANDOM, EACH_VISIT, Assigned
from survpath.durations import DAYS, MONTHS, Length, span, unit_for
from survpath.errors import StudyError, SurvpathWarning, suggest
from survpath.learners.arms import fitting, gain, restricted_mean
from survpath.learners.ensemble import LEARNERS, Ensemble, learn
from survpath.learners.propensity import Propensity, chance, cross_fit_propensity
from survpath.model.encoding import Finding, encode
from survpath.model.notes import Note, RowNotes
from survpath.model.reading import read
from survpath.model.saved import Saved
from survpath.model.schema import Schema
from survpath.treatment.adjustment import columns_read, describe_visits, with_neutral_time
from survpath.treatment.assignment import decision_visits
from survpath.treatment.causes import event_shift
from survpath.treatment.doubts import doubts_about
from survpath.treatment.robust import rarest_choice
from survpath.treatment.trial import Trial, emulate, emulate_elsewhere

TREAT, DO_NOT_TREAT, TOO_CLOSE, NOT_COMPARABLE = RECOMMENDATIONS = (
    "treat",
    "do not treat",
    "too close to call",
    "no comparable patients",
)
_ROWS_AT_ONCE = 4000
_DECIDED_EARLIER = (
    "the treatment is assigned once, so this is for the first visit, and is no advice to start or stop now"
)
_DECIDED_LATE = "the treatment is assigned once, at the start, and this patient was first seen well after time zero"


@dataclass(frozen=True, eq=False)
class Advice:
    """One row a patient, and their curves: (patients, 2, months), untreated then treated; NaN without an estimate."""

    table: pl.DataFrame
    months: np.ndarray
    curves: np.ndarray
    notes: RowNotes | None = None

    def curve_table(self) -> pl.DataFrame:
        """One row per patient and time."""
        patients = self.table["patient"].gather(np.arange(self.table.height).repeat(len(self.months)))
        columns = {"survival_untreated": self.curves[:, 0].ravel(), "survival_treated": self.curves[:, 1].ravel()}
        months = np.tile(self.months, self.table.height)
        times = {str(unit): months * unit.per_month for unit in (MONTHS, unit_for(self.months[-1]))}
        table = pl.DataFrame({"patient": patients, **times, **columns})
        return table.fill_nan(None).with_columns(pl.col(pl.Float64).round(4))


class EffectsModel(Saved, frozen=True, eq=False):
    """Each patient's survival with and without one treatment."""

    KIND = "effects"

    treatment: str
    schema: Schema
    confounders: list[str]
    findings: list[Finding]  # the confounders, then for visit histories elapsed time and earlier treatment
    patients: int
    treated_patients: int
    comparable: tuple[float, float]  # the chances of treatment between which both options were really taken
    propensities: list[Propensity]
    ensemble: Ensemble
    event_shift: float = 0.0  # with competing events: what treatment clearly adds to the event's own incidence
    assigned: Assigned = EACH_VISIT

    def __repr__(self) -> str:
        learners = ", ".join(self.ensemble.weights)
        return f"EffectsModel({self.treatment} to {span(self.horizon)}, {self.patients:,} patients; {learners})"

    @property
    def study(self) -> Study:
        return self.schema.study

    @property
    def cautions(self) -> list[Note]:
        return self.schema.cautions

    @property
    def horizon(self) -> float:
        return float(self.ensemble.months[-1])

    @property
    def inputs(self) -> list[str]:
        """The columns that the model reads."""
        return columns_read(self.confounders, self.schema.columns)

    @property
    def basis(self) -> list[str]:
        """Sentences on what the gain is adjusted for, and on when it is an effect."""
        vocabulary = with_neutral_time(self.schema.vocabulary)
        names = ", ".join(vocabulary.label(finding.name) for finding in self.findings) or "nothing"
        if self.assigned == AT_RANDOM:
            return [
                f"One patient's gain may depend on: {names}.",
                "The treatment was assigned at random, so the gain is that of being assigned it (intention to treat).",
            ]
        return [
            f"Adjusted for: {names}.",
            *["The treatment is taken as assigned once, at the first visit."] * (self.assigned != EACH_VISIT),
            "The gain is an effect of treatment only if those findings hold everything that influenced both the choice "
            "of treatment and the outcome.",
        ]

    def trial_in(self, cohort: Cohort) -> Trial:
        """The decisions of another cohort that this model can be tested on."""
        return emulate_elsewhere(cohort, self.treatment, self.horizon, self.assigned)

    def decided_at(self, cohort: Cohort) -> np.ndarray:
        """For each patient, the visit that the advice is for; -1 if they have none."""
        if self.assigned != EACH_VISIT:
            return decision_visits(cohort)
        return np.where(np.diff(cohort.first_visit) > 0, cohort.last_visit, -1)

    def recommend(self, patients: Any, *, as_of: Any = None, study: Any = None) -> pl.DataFrame:
        """One row a patient, for the decision at their latest visit. `patients` is a file, a frame or dicts.

        If the treatment is assigned once, the decision is that of the first visit.

        `as_of`, a date or a time as the file counts it, ignores later visits. `study` gives the layout of visits
        that come in several tables, or differ from the training file's.
        """
        return self.advise(patients, as_of=as_of, study=study).table

    def advise(self, patients: Any, *, as_of: Any = None, study: Any = None) -> Advice:
        """The same, with both survival curves."""
        return self.assess(self.latest_findings(patients, as_of=as_of, study=study))

    def latest_findings(self, patients: Any, *, as_of: Any = None, study: Any = None) -> pl.DataFrame:
        """`_id`, then each finding at the visit of decision. `patients` may also be a `Cohort`."""
        required = () if isinstance(patients, list) else self.inputs
        cohort = self.schema.visits(patients, as_of=as_of, layout=study, required=required)
        latest = pl.Series(self.decided_at(cohort)).replace(-1, None)
        table = describe_visits(cohort, self.confounders, self.treatment).select(pl.all().gather(latest))
        odd = RowNotes(latest.count())
        self.schema.note_histories(odd, cohort, latest.drop_nulls().to_numpy())
        history = odd.column().gather((latest.is_not_null().cum_sum().cast(pl.Int64) - 1).set(latest.is_null(), None))
        if self.assigned != EACH_VISIT:
            late, earlier = cohort.visits["_slice"].gather(latest) > 1, latest < pl.Series(cohort.last_visit)
            said = pl.when(late).then(pl.lit(_DECIDED_LATE)).when(earlier).then(pl.lit(_DECIDED_EARLIER))
            table = table.with_columns(_decided=said)
        return table.with_columns(_id=cohort.patients["patient"], _refused=cohort.refusals, _history=history)

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        return np.mean([model.log_odds(x) for model in self.propensities], axis=0)

    def assess(self, findings: pl.DataFrame) -> Advice:
        """Advice for each row of findings, from that row alone."""
        x, months = encode(self.findings, findings), self.ensemble.months
        odds, margin, curves = np.empty(len(x)), np.empty(len(x)), np.empty((len(x), 2, len(months)))
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            odds[rows] = self.log_odds(x[rows])
            curves[rows], margin[rows] = self.ensemble.predict(x[rows], odds[rows])
        notes, unlike, withheld = doubts_about(self.findings, findings)
        curves[withheld] = odds[withheld] = np.nan
        chances = chance(odds)
        never, always = chances < self.comparable[0], chances > self.comparable[1]
        notes.add(never, "never treated")
        notes.add(always, "always treated")
        unlike |= never | always
        notes.add(unlike & ~withheld, "extrapolation")

        vocabulary = self.schema.vocabulary
        notes.add(vocabulary.is_net, "net survival")
        notes.add(vocabulary.competes, "either event", ending=vocabulary.ending)
        effect, worthwhile = gain(curves, months), self.study.effects.min_gain_months
        lower, upper = np.maximum(effect - margin, -self.horizon), np.minimum(effect + margin, self.horizon)
        # Time free of both events can favour the arm with more of the event, as when the other is a discharge.
        traded = effect * self.event_shift > 0
        notes.add(traded, "trade of events", event=vocabulary.event, points=100 * self.event_shift)
        verdict = np.select([unlike, traded, lower > worthwhile, upper < worthwhile], [3, 2, 0, 1], 2)
        unread = findings["_refused"].is_not_null().to_numpy() if "_refused" in findings else False
        means, medians = restricted_mean(curves, months), _medians(curves, months)
        gains = {"effect_days": effect, "lower_days": lower, "upper_days": upper}
        in_days = {name: values * DAYS.per_month for name, values in gains.items()}
        table = pl.DataFrame(
            {
                "patient": findings["_id" if "_id" in findings else "_patient"],
                "effect_months": effect,
                "lower": lower,
                "upper": upper,
                "recommendation": pl.Series([*RECOMMENDATIONS, None]).gather(np.where(unread, -1, verdict)),
                "horizon_months": np.full(len(x), self.horizon),
                "mean_months_treated": means[:, 1],
                "mean_months_untreated": means[:, 0],
                "survival_treated": curves[:, 1, -1],
                "survival_untreated": curves[:, 0, -1],
                "median_gain_months": medians[:, 1] - medians[:, 0],
                **(in_days if unit_for(self.horizon) == DAYS else {}),
                "chance_of_treatment": chances,
                "note": notes.column(),
            }
        )
        return Advice(table.fill_nan(None).with_columns(pl.col(pl.Float64).round(4)), months, curves, notes)


load_effects = EffectsModel.load


def fit_effects(
    cohort: Any,
    treatment: str,
    *,
    study: StudyLike | None = None,
    horizon: Length | None = None,
    learner: str = "auto",
    seed: int = 0,
) -> EffectsModel:
    """Learn who gains from a treatment, in months of restricted mean survival to the horizon."""
    learner = learner_named(learner)
    cohort = read(cohort, study)
    trial = emulate(cohort, treatment, horizon)
    model = fit_trial(cohort, trial, learner, seed)
    chances = chance(model.log_odds(trial.rows.x[trial.rows.thinned(seed)]))
    if ((chances < model.comparable[0]) | (chances > model.comparable[1])).mean() > 0.9:
        warnings.warn(
            f"The confounders all but decide who got {trial.treatment}, so few patients can be compared. If one of "
            "them records the treatment or what followed it, leave it out of effects.confounders.",
            SurvpathWarning,
            stacklevel=2,
        )
    return model


@fitting()
def fit_trial(cohort: Cohort, trial: Trial, learner: str, seed: int) -> EffectsModel:
    rows = trial.rows
    folds = rows.folds(seed)
    propensities, odds = cross_fit_propensity(rows, folds, seed, randomised=trial.randomised)
    ensemble = learn(rows, folds, odds, trial.months, learner, seed)
    return EffectsModel(
        treatment=trial.treatment,
        schema=Schema.of(cohort),
        confounders=trial.confounders,
        findings=trial.findings,
        patients=rows.patients,
        treated_patients=rows.treated_patients,
        comparable=rarest_choice(float(rows.treated.mean())),
        propensities=propensities,
        ensemble=ensemble,
        event_shift=event_shift(trial, chance(odds)),
        assigned=trial.assigned,
    )


def learner_named(name: str) -> str:
    if name.lower() not in LEARNERS:
        raise StudyError(f"There is no learner '{name}'. {suggest(name, LEARNERS)}")
    return name.lower()


def _medians(curves: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Where each curve crosses one half, between grid points; NaN if it does not by the horizon."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.clip((curves[..., :-1] - 0.5) / (curves[..., :-1] - curves[..., 1:]), 0, 1)
    return np.where(curves[..., -1] <= 0.5, np.nan_to_num(shares) @ np.diff(months), np.nan)
