"""Fit a model on a simulated cohort, then re-stage one patient as their visits come in."""

import survpath

simulated = survpath.simulate(1000, seed=1)
survpath.fit(survpath.read(simulated.visits, simulated.study), method="fused").save("model.json")

model = survpath.load("model.json")
at_diagnosis = {
    "patient": "example",
    "date": "2026-01-12",
    "age": 61,
    "sex": "male",
    "lesions": 3,
    "diameter_mm": 85,
    "afp": 900,
    "child_pugh": 5,
    "performance_status": 0,
    "new_lesion": 0,
    "vascular_invasion": 0,
    "lymph_nodes": 0,
    "metastasis": 0,
    "tace": 1,
}
# A finding that is left out keeps its last value, and the note says so.
at_three_months = {"patient": "example", "date": "2026-04-08", "lesions": 1, "diameter_mm": 30, "afp": 45}

for answer in model.restage([at_diagnosis, at_three_months], history=True).iter_rows(named=True):
    print(
        f"{answer['visit']}: {answer['individual_survival_12m']:.0%} alive in a year "
        f"({answer['individual_lower_12m']:.0%} to {answer['individual_upper_12m']:.0%}), node {answer['node']}"
    )
    for column in ("drivers", "next", "note"):
        print(f"  {column}: {answer[column]}")
