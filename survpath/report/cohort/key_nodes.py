"""Chance nodes, incurable nodes and long-term paths."""

from collections.abc import Iterator

import msgspec
import polars as pl

from survpath import words
from survpath.analyses.cohort_report import CohortAnalysis, MapResults
from survpath.charts import map_words
from survpath.durations import span
from survpath.maps.map import KeyNode
from survpath.model.notes import Note
from survpath.report.frame import Report, Section

_MOST_NAMED = 6
_EFFECT_FIELDS = ("gain_months", "lower", "upper", "horizon_months")


def findings(analysis: CohortAnalysis) -> Iterator[str]:
    vocabulary = analysis.vocabulary
    early = f"{vocabulary.key_node('incurable')} node"
    for method, results in analysis.maps.items():
        chance, incurable, long_term = (_names(results, kind) for kind in map_words.KINDS)
        parts = [
            f"{words.counted(len(names), noun)} ({_few(names)})"
            for noun, names in (("chance node", chance), (early, incurable))
            if names
        ]
        if long_term:
            limit = analysis.study.key_nodes.long_term_months
            parts.append(f"{words.counted(len(long_term), 'node')} with a median over {span(limit)}")
        withheld = {key.kind for key in results.map.key_nodes if Note("says nothing") in key.lacks}
        yield f"The {map_words.METHODS[method]} has {words.listed(parts) or 'no key node'}." + "".join(
            f" None is flagged as {vocabulary.key_node(kind)}, since nearly all would be." for kind in sorted(withheld)
        )
    if any(_names(results, "chance") for results in analysis.maps.values()):
        yield (
            f"A chance node is an association, and no proof that {_treatment(analysis)} helps. "
            "The section on key nodes gives the adjusted effect at each."
        )


def add_key_nodes(report: Report, analysis: CohortAnalysis) -> None:
    settings, vocabulary = analysis.study.key_nodes, analysis.vocabulary
    section = report.section("Key nodes").bullets(
        [
            f"A chance node is an unfavourable node from which over {settings.chance_share:.0%} of the patients given "
            f"{_treatment(analysis)} go up to a node whose median {vocabulary.survival} is "
            f"{span(settings.chance_gap_months)} longer than the alternative.",
            f"An {vocabulary.key_node('incurable')} node has a median under {span(settings.incurable_months)}, and "
            f"under {settings.incurable_share:.0%} of its patients later reach a node with a longer one.",
            f"A node on a long-term path has a median over {span(settings.long_term_months)}.",
        ]
    )
    if settings.treatment:
        section.caution(
            "A chance node is an association: fitter patients are likelier to be treated. The adjusted effect allows "
            "for the recorded differences between treated and untreated patients, and not for unrecorded ones. It is "
            "likely to be too large at a chance node, which was picked out because its treated patients did well."
        )
    else:
        section.text(
            "Chance nodes were not sought. To seek them, name a treatment under [key_nodes] in the study file."
        )
    for method, results in analysis.maps.items():
        section.heading(f"In the {map_words.METHODS[method]}")
        treatment = _treatment(analysis) if settings.treatment else None
        section.bullets(line for kind in map_words.KINDS for line in _lines(results, kind, treatment))
        _add_many(section, method, results, treatment)
        _add_transfers(section, method, results, _treatment(analysis))


def _treatment(analysis: CohortAnalysis) -> str:
    return words.labelled(analysis.study.key_nodes.treatment or "the key treatment", analysis.study.labels)


def _lines(results: MapResults, kind: str, treatment: str | None) -> Iterator[str]:
    nodes, vocabulary = results.map.nodes, results.map.vocabulary
    label = map_words.key_node_titles(vocabulary)[kind]
    none = f"No {label[0].lower()}{label[1:]}"
    assessed = [key for key in results.map.key_nodes if key.kind == kind]
    if not assessed and (kind != "chance" or treatment):
        yield f"{none}: no node could be assessed as one."
    if any(note.code == "says nothing" for key in assessed for note in key.lacks):
        yield f"{none} is marked: most patients would be in one. [key_nodes] in the study file sets the thresholds."
        return
    qualified = _qualified(results, kind)
    if _in_a_table(results, kind):
        yield f"{label}: {words.listed(_names(results, kind))}. A table below describes each."
    elif qualified and kind == "long-term":
        yield from (f"{label}: {names} ({way})." for way, names in _by_way(results, qualified).items())
    else:
        for key in qualified or assessed:
            name = f"{nodes[key.node].name} ({map_words.reached_by(results.map, nodes[key.node])})"
            needs = words.listed(map(vocabulary.say, key.lacks))
            opening = f"{none}. The nearest is {name}, which would need {needs}." if key.lacks else f"{label} {name}."
            effect = f"\nAdjusted effect of {treatment}. {_effect(results, key)}" * bool(treatment)
            yield f"{opening} {key.in_words(vocabulary)}{effect * (kind != 'long-term')}"


def _by_way(results: MapResults, keys: list[KeyNode]) -> dict[str, str]:
    """The names of the nodes, by how they are reached."""
    names: dict[str, list[str]] = {}
    for node in (results.map.nodes[key.node] for key in keys):
        names.setdefault(map_words.reached_by(results.map, node), []).append(node.name)
    return {way: words.listed(each) for way, each in names.items()}


def _in_a_table(results: MapResults, kind: str) -> bool:
    keys = _qualified(results, kind)
    return kind != "chance" and len(_by_way(results, keys) if kind == "long-term" else keys) > _MOST_NAMED


def _effect(results: MapResults, key: KeyNode) -> str:
    return effect.summary if (effect := results.effects.get(key.node)) else ""


def _add_many(section: Section, method: str, results: MapResults, treatment: str | None) -> None:
    nodes, vocabulary = results.map.nodes, results.map.vocabulary
    if _in_a_table(results, "incurable"):
        rows = [
            {
                "Node": nodes[key.node].name,
                "Reached by": map_words.reached_by(results.map, nodes[key.node]),
                "Evidence": key.in_words(vocabulary),
                **({f"Adjusted effect of {treatment}": _effect(results, key)} if treatment else {}),
            }
            for key in _qualified(results, "incurable")
        ]
        caption = f"Each {vocabulary.key_node('incurable')} node."
        section.table(f"{method}-early-nodes", pl.DataFrame(rows), caption, folded=True)
    if _in_a_table(results, "long-term"):
        ways = _by_way(results, _qualified(results, "long-term"))
        table = pl.DataFrame({"Nodes": list(ways.values()), "Reached by": list(ways)})
        section.table(f"{method}-long-term", table, "How the nodes on long-term paths are reached.", folded=True)


def _add_transfers(section: Section, method: str, results: MapResults, treatment: str) -> None:
    rows, data, ended = [], [], results.map.vocabulary.ended
    outcomes = {"up": "Went up", "down": "Did not go up", "died": words.capital(ended), "not_seen": "Not seen"}
    for key in results.map.key_nodes:
        if not (key.treated and key.untreated):
            continue
        name, test = results.map.nodes[key.node].name, results.transfer_tests[key.node]
        effect = results.effects[key.node]
        adjusted = {f"adjusted_{field}": getattr(effect, field) for field in _EFFECT_FIELDS}
        for treated, side in ((True, key.treated), (False, key.untreated)):
            counts = msgspec.structs.asdict(side)
            total = sum(counts.values())
            # The sum of rounded parts is not their total, so it gives no shares.
            has_shares = total and not section.report.rule
            shares = {end: f" ({count / total:.0%})" if has_shares else "" for end, count in counts.items()}
            data.append(
                {"node": name, "qualifies": not key.lacks, "treated": treated, **counts, **test._asdict(), **adjusted}
            )
            title = f"{name} (nearest)" if key.lacks else name
            rows.append(
                {
                    "Node": title if treated else "",
                    "Treatment": treatment if treated else f"no {treatment}",
                    **{label: f"{counts[end]:,}{shares[end]}" for end, label in outcomes.items()},
                    "p": words.p_value(test.p_value) if treated else "",
                }
            )
    if rows:
        section.table(
            f"{method}-transfers",
            pl.DataFrame(rows),
            "Where patients were first seen in the next slice, by whether they had been treated before that visit.",
            note=f"The p-value is Fisher's exact test of up, not up, and {ended} or not seen. "
            "It does not allow for the node having been picked out.",
            data=pl.DataFrame(data, infer_schema_length=None),
        )


def _qualified(results: MapResults, kind: str) -> list[KeyNode]:
    keys = [key for key in results.map.key_nodes if key.kind == kind and not key.lacks]
    return sorted(keys, key=lambda key: results.map.nodes[key.node].order)


def _names(results: MapResults, kind: str) -> list[str]:
    return [results.map.nodes[key.node].name for key in _qualified(results, kind)]


def _few(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return words.listed([*names[:_MOST_NAMED], f"{more} more"] if more > 1 else names)
