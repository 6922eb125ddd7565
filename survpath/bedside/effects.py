"""Treatment recommendations on the page."""

from functools import partial

from survpath.bedside.panel import Answer, Cells, Panel, Patients, Tabulator
from survpath.bedside.plot import Line, Plot
from survpath.bedside.prefill import patients_in
from survpath.bedside.visits import TREATMENT, VisitForm
from survpath.cohort.sources.table import Upload
from survpath.cohort.study.names import Names
from survpath.report.theme import BLUE, VERMILION
from survpath.treatment.model import NOT_COMPARABLE, EffectsModel


class EffectsPanel(Panel):
    verb = "recommend"

    def __init__(self, model: EffectsModel) -> None:
        self.model, study = model, model.study
        self.treatment = study.labels.get(model.treatment, model.treatment)
        self.title = f"Treatment: {self.treatment}"
        numbers = [finding for finding in model.findings if finding.kind == "number"]
        groups = {"Findings": model.inputs}
        if study.data.time:  # earlier treatment is adjusted for
            groups[TREATMENT] = [name for read in Names(study, model.columns).treatments.values() for name in read]
        self.visits = VisitForm(
            study,
            model.columns,
            groups,
            ranges={finding.name: (finding.low, finding.high) for finding in numbers},
            flags=[f.name for f in numbers if (f.low, f.high) == (0, 1) and set(f.typical) <= {0, 1}],
            dated=model.dated,
        )
        self.form = self.visits.form

    def about(self) -> list[str]:
        model = self.model
        return [
            f"Learned from {model.patients:,} patients, of whom {model.treated_patients:,} had {self.treatment}. "
            "The gain is an effect of treatment only if the findings on this form hold everything that influenced "
            "both the choice of treatment and survival."
        ]

    def answer(self, cells: Cells) -> Answer:
        cohort, doubts = self.visits.read(cells)
        advice = self.model.advise(cohort)
        row, (untreated, treated) = advice.table.row(0, named=True), advice.curves[0]
        lines = [
            Line(f"With {self.treatment}", BLUE, advice.months, treated),
            Line("Without", VERMILION, advice.months, untreated, dashed=True),
        ]
        note = (row["note"] or "").removesuffix(", so the figures are an extrapolation")  # none are shown
        context = {
            "row": row,
            "treatment": self.treatment,
            "plot": None if row["recommendation"] == NOT_COMPARABLE else Plot.of(lines, self.model.horizon),
            "notes": self.visits.labelled(note).split("; ") if note else [],
            "when": self.visits.when(cohort.visits["_when"][-1]),
            "findings": self.visits.findings(cohort),
            "worthwhile": self.model.study.effects.min_gain_months,
        }
        return Answer("effects.html", context, doubts)

    def tabulator(self, as_of: str | None = None) -> Tabulator:
        """The rows of `survpath effects recommend`: one for each patient, at their latest visit."""
        return partial(self.model.recommend, as_of=as_of)

    def patients(self, upload: Upload) -> Patients:
        return patients_in(self.visits, upload)
