"""Who gains from a treatment that sicker patients tend to get? Uses simulated data; writes to the current folder."""

import survpath
from survpath.treatment.simulation import simulate_treatment

patients, study = simulate_treatment(2000, "linear")
analysis = survpath.analyse_effects(survpath.read(patients, study), "therapy", horizon=60)

print(f"The true average gain is {patients['true_gain'].mean():+.1f} months. The estimates:")
print(analysis.averages.estimates.filter(subgroup="everyone").select("method", "gain_months", "lower", "upper"))
survpath.effects_report(analysis).save("treatment-report.html")
analysis.model.save("effects.json")

new_patients, _ = simulate_treatment(6, "linear", seed=1)
advice = survpath.load_effects("effects.json").recommend(new_patients)
print(advice.select("patient", "effect_months", "lower", "upper", "recommendation", truth=new_patients["true_gain"]))
