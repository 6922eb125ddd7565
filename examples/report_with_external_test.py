"""Write the cohort report for one simulated hospital, with a second as an external test."""

import survpath

ours, theirs = survpath.simulate(600, seed=1), survpath.simulate(300, seed=2)

report = survpath.cohort_report(ours.visits, ours.study, tests={"second hospital": theirs.visits}, refits=50)
report.save("report.html")
print("\n".join(report.findings))
