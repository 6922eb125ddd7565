"""Dynamic prognosis from visit histories.

    cohort = survpath.read("visits.csv", study="study.toml")
    model = survpath.fit(cohort, method="fused")
    model.restage("todays-clinic.csv")

Each name is imported when it is first used, so that `import survpath` costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "SurvpathError": "errors",
    "SurvpathWarning": "errors",
    "Cohort": "cohort.cohort",
    "Model": "prognosis.model",
    "check": "cohort.checking",
    "draft_study": "cohort.drafting",
    "simulate": "cohort.simulate",
    "read": "workflows.reading",
    "fit": "workflows.fitting",
    "load": "prognosis.model",
    "stage": "staging",
    "compare": "workflows.compare",
    "run_comparison": "workflows.compare",
    "split_stability": "validation.stability",
    "node_curves": "workflows.nodes",
    "treatment_curves": "workflows.nodes",
    "transitions": "workflows.nodes",
    "subcohort": "workflows.subcohort",
    "cohort_report": "report.cohort",
    "demo": "report.demo",
    "chart": "report.charts",
    "save_chart": "report.figures",
    "to_graphml": "report.map_files",
    "to_dot": "report.map_files",
    "fit_effects": "treatment.model",
    "load_effects": "treatment.model",
    "EffectsModel": "treatment.model",
    "average_effects": "treatment.average",
    "node_effects": "treatment.nodes",
    "explain_effects": "treatment.explain",
    "analyse_effects": "workflows.effects",
    "effects_report": "report.effects",
    "serve": "bedside.server",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'survpath' has no attribute '{name}'")
    return getattr(importlib.import_module(f"survpath.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
