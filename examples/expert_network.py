"""Question an expert's network, update it from data, and export it. Writes two files to the current folder."""

from pathlib import Path

from survpath import load_network

model = load_network(Path(__file__).with_suffix(".toml"))

for test in ("CA", "MRA"):
    print(model.query("harm", do={"test": test}).explanation)
print(model.query("cause", given={"test": "MRA", "detected": "yes"}).explanation)

# A patient died after an angiogram that found nothing. Would they have lived with an MRA?
answer = model.counterfactual("death", given={"test": "CA", "detected": "no", "death": "yes"}, do={"test": "MRA"})
print(answer.explanation, answer.table, sep="\n")

# A simulated audit of 500 angiograms with 15 strokes meets the expert's 1%, which is worth 500 patients too.
audit = [{"test": "CA", "stroke": "yes" if number < 15 else "no"} for number in range(500)]
print(model.update(audit).query("stroke", do={"test": "CA"}).explanation)

model.save("angiogram.json")
model.save("angiogram.bif")
