"""Compare the maps with BCLC, AJCC, ART and a score of one's own, on held-out simulated patients."""

import survpath

simulated = survpath.simulate(600, seed=1)
study = simulated.study
study["staging"]["custom"] = {"burden": "lesions + diameter_mm / 10"}

comparison = survpath.run_comparison(survpath.read(simulated.visits, study))
print(comparison.overall.filter(cohort="held-out").select("system", "patients", "c_index", "lower", "upper"))
print("\n".join(comparison.verdict.sentences))
