"""The wording of every note. Saved files hold codes, so a code and the names of its values never change.

Months are written with `span` if somebody chose them, and with `duration` if they were measured.
"""

ANY_OUTCOME = {"_events": "events", "_free": "free of the outcome", "_survival": "survival"}  # unless a study says

# Notes of these codes are gathered under one heading.
HEADINGS = {
    "outside range": "outside the range seen in training: ",
    "limit only": "known only as a limit, and scored as just past it: ",
    "earlier outside": "at an earlier visit, outside the range seen in training: ",
    "cannot be": "a value that cannot be was not used: ",
    "jumps": "changes as it hardly ever did in training, so check that these rows are one patient's: ",
    "carried": "carried forward: ",
    "unknown": "not known: ",
    "blank treatment": "left blank at an earlier visit, and taken as not given: ",
}

SENTENCES = {
    "quoted": "{text}",
    # A patient's values.
    "outside range": "{name} ({low:.12g} to {high:.12g})",
    "earlier outside": "{name} ({low:.12g} to {high:.12g})",
    "cannot be": "{name}",
    "jumps": "{name}",
    "future visit": "this visit is dated in the future",
    "lookalike": "another ID differs from this one only in letter case, spaces or zeros, and counts as another patient",
    "unreadable": "no answer, because of {reason}",
    "limit only": "{name}",
    "carried": "{name} ({age} old)",
    "unknown": "{name}",
    "blank treatment": "{name}",
    "unseen level": "{name} '{value}' was not seen in training, or hardly (known: {levels}) and counts as unknown",
    "pooled level": "{name} '{value}' was rare or absent in training (known: {levels}), and counts as rare",
    "rare level": "{name} is '{value}', which under {fewest} of the cohort's patients had (known: {levels})",
    "no such state": "{name} '{value}' is not a value the network knows",
    "needed": "{name} is needed",
    "excluded": "the model was fitted only on patients with {condition}",
    "no visit": "no visit yet",
    "no visit by then": "no visit on or before the date asked for",
    # A visit's place on a map.
    "after last slice": "seen after the map's last slice (slice {slice}, which ends {month:span} after time zero), so "
    "there is no node",
    "before first slice": "seen only before slice 1, which starts a month before time zero",
    "path ended": 'the path ended at a missed slice, as the study sets gaps = "stop"',
    "card unknown": "none of the findings on the points card is known, so this is the prognosis of all patients at "
    "the start",
    "rule unknown": "needs {columns} to decide {rule} (slice {slice}); this is the prognosis before that split",
    "borrowed curve": "{node} had too few patients ({patients}) for a curve, so this is that of {lender}",
    "beyond node": "the node's {_survival} at {horizon:span} is not estimable: follow-up ends {months:duration} after "
    "the visit",
    "beyond individual": "the individual estimate at {horizon:span} is not estimable: follow-up ends "
    "{months:duration} after the visit",
    "none left": "too few of the node's patients were still followed so long after their visit",
    "median not reached": "the node's median was not reached within {length} of the visit",
    "net survival": "survival is as if competing events could not happen",
    "later than training": "later than any training visit ({month:duration} after time zero)",
    "past the cohort": "at {horizon:span} this is an extrapolation: follow-up ends about {months:duration} after "
    "time zero",
    "recorded outcome": "the file records that this patient {had}, so these figures are only what was to be expected",
    "long since": "this visit was {length} before the date asked for, and the figures count from the visit; "
    "--alive-on counts from that date",
    "counted from": "counted from {length} after the visit, if {_free} then",
    "refit net": "This should be fitted again. An earlier survpath counted its competing events as censored, so its "
    "survival is as if they could not happen, and overstates each patient's risk of the event.",
    "refit": "This cascade should be refitted. An earlier survpath counted its survival from each slice's newest "
    "visit, which is often the newest because the patient then died. Its nodes' figures may be too low, and its "
    "splits spurious.",
    # What would move a patient.
    "path does not split": "this path does not split again",
    "map does not split": "this map does not split",
    "up if": "at slice {slice}: up to {node} (median {median}) if {condition}",
    "down if": "down to {node} (median {median}) if {condition}",
    "points at last slice": "{points} points today, at the map's last slice",
    "points lead to": "{points} points today would be {node} at slice {slice}",
    "points stay": "{points} points today would be {node} at any visit after the last slice",
    "up with": "{points} points or fewer would be {node}, which is better",
    "down with": "{points} points or more would be {node}, which is worse",
    "rarer with": "{node}, where {event} is rarer, with {points} points or fewer",
    "commoner with": "{node}, where {event} is commoner, with {points} points or more",
    "points for": "{points} points for {event} and {competing_points} for {competing} today",
    "would be": "that would be {node} at slice {slice}",
    "points today": "{points} points today",
    "most points": "of the findings that can improve, {line} scores most",
    # The cascade's decision at a node, and each rule's fate.
    "few deaths": "too few {_events}: {deaths}, where {needed} are needed",
    "no even rule": "no rule leaves {patients} patients on each side",
    "none screened": "none of {rules} rules passed the screen at level {level:.2g}; the nearest was {rule} (adjusted "
    "p = {p:.2g})",
    "none held": "no screened rule held at level {level:.2g} in the Cox model",
    "most important": "the most important rule in the Cox model, of {screened} screened from {rules}",
    # Key nodes: the evidence, then what a node lacks.
    "median": "Median {_survival} {median}.",
    "later course": "Of its {patients} patients, {share:.0%} later reached a node with a median of {months:span} "
    "or more, or stayed {_free} for a year without being seen again.",
    "later curve": "Enough patients were seen at a later slice to estimate their {_survival}, so the original "
    "paper's stricter test is not met.",
    "no later curve": "Too few patients were seen at any later slice to estimate their {_survival}, so the original "
    "paper's stricter test is met.",
    "went up": "{treated_up} of {treated} patients given {treatment} ({treated_share:.0%}) reached {nodes}, as did "
    "{others_up} of {others} others ({others_share:.0%}).",
    "none treated": "No patient here was given {treatment}; {others_up} of {others} ({others_share:.0%}) reached "
    "{nodes} without it.",
    "all treated": "Every patient here was given {treatment}, and {treated_up} of {treated} ({treated_share:.0%}) "
    "reached {nodes}.",
    "few to compare": "Too few patients here were given {treatment}, or went without it, to compare them.",
    "longer there": "The median there is {months:duration} longer than where the rest went.",
    "at least longer there": "The median there is not reached, and at least {length} longer than where the rest went.",
    "association": "This is an association: fitter patients are likelier to be treated.",
    "median over": "a median over {months:span}",
    "median under": "a median under {months:span}",
    "few recover": "under {share:.0%} of patients reaching a node with a longer median",
    "gap in medians": "a gap of {months:span} between the medians",
    "says nothing": "any distinction, since the threshold would flag most patients",
    "enough treated": "at least {patients} treated patients",
    "most go up": "over {share:.0%} of treated patients reaching the better side",
    # Treatment effects.
    "never treated": "patients like this were almost never treated",
    "always treated": "patients like this were almost always treated",
    "trade of events": "no advice: in the cohort, treatment moved the risk of {event} by {points:+.0f} points, "
    "which goes against this gain in time free of both events",
    "extrapolation": "the figures are an extrapolation",
    "few in arm": "too few {arm} patients ({patients}, where {needed} are needed)",
    "few followed": "too few {arm} patients were followed for {months:span}",
    "few events": "too few events ({events}, where {needed} are needed)",
    "few events by": "too few events within {months:span} ({events}, where {needed} are needed)",
    "arms unlike": "the treated and the untreated are too unlike to compare",
    # Networks: a patient's answer, then how the network was learned.
    "impossible": "these findings cannot occur together",
    "not in slice": "no visit in slice {slice}",
    "either event": "survival ends with {ending}, whichever comes first",
    "from slice": "from the findings of slice {slice}",
    "if alive": "if {_free} at {month:span}",
    "usual treatments": "over the treatments that such patients had",
    "share had": "in the cohort, about {share:.0%} of patients like this had {state}",
    "nobody had": "almost no patient like this had {name} = {state}, so the data cannot say what it would do",
    "constant findings": "Left out, as they do not vary at the start: {names}.",
    "unseen patients": "Left out, as they have no visit in slice {slice} with follow-up after it: {patients:,} "
    "patients.",
    "long work-up": "The work-up takes several visits, so time counts from its end, the landmark of slice 1.",
    "few at horizon": "Survival at {month:span} is uncertain: {patients} followed that far.",
    "competing censored": "Competing events count as censored, so survival is that of a world without them.",
    "recalibrated": "Recalibrated to the event rates of {patients:,} other patients.",
    "assumed": "{system}: {assumption}",
    "advice unrecorded": "Advised but not under [treatments], so never counted as received: {names}.",
    "first treatment": "The first treatment counts if it was given within {months:span} of the first findings.",
    "not adjusted": "Not adjusted for, as they are constant or the tables have no room: {names}.",
    "no what-ifs": "No what-ifs: {reason}",
}
