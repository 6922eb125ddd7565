"""What the held-out figures mean, in plain words: who beats whom, and which model to use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import polars as pl

from survpath import words
from survpath.stats.normal import adjust_p_values
from survpath.validation.judgement import calibration_in_words, faults
from survpath.validation.landmark import COX
from survpath.validation.predictors import HELD_OUT, TRAINING

MODELS = {"cascade": "the cascade", "fused": "the fused map", "individual": "the individual estimate"}  # simplest first
_OUTCOMES = {"better": "is better", "worse": "is worse", "no clear difference": "is not clearly different"}
OUTSIDERS = ("staging", "rival")
_ALPHA = 0.05
_NEGLIGIBLE = 0.01  # in C
Row = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    use: str | None  # None if no model is shown to beat chance
    advice: str
    accuracy: dict[str, list[str]]  # by cohort: each model's figure, and why any system could not be compared
    comparisons: dict[str, list[str]]  # by cohort: the models against each other system
    map: str | None = None  # the better of the maps, if either beats chance
    caveats: list[str] = field(default_factory=list)  # on the calibration of the model to use, and on plain Cox

    @property
    def sentences(self) -> list[str]:
        by_cohort = ([*self.accuracy[name], *self.comparisons[name]] for name in self.accuracy)
        return [self.advice, *self.caveats, *chain.from_iterable(by_cohort)]


def holm(*family: str | pl.Expr) -> pl.Expr:
    """The `p_value` column with Holm's adjustment within each family of rows."""

    def adjusted(p: pl.Series) -> pl.Series:
        tested = p.is_not_null().arg_true()
        return p.clone().scatter(tested, adjust_p_values(p[tested].to_numpy(), "holm")) if len(tested) else p

    return pl.col("p_value").map_batches(adjusted, pl.Float64).over(*family)


def with_outcomes(differences: pl.DataFrame, kinds: Mapping[str, str]) -> pl.DataFrame:
    """Add Holm's `adjusted_p`, over all comparisons with one kind of system in one cohort, and `outcome`."""
    p = pl.col("p_value")
    adjusted = holm("cohort", pl.col("versus").replace_strict(kinds, return_dtype=pl.String))
    outcome = (
        pl.when(p.is_null())
        .then(pl.lit("not estimable"))
        .when(pl.col("adjusted_p") >= _ALPHA)
        .then(pl.lit("no clear difference"))
        .otherwise(pl.when(pl.col("difference") > 0).then(pl.lit("better")).otherwise(pl.lit("worse")))
    )
    return differences.with_columns(adjusted_p=adjusted).with_columns(outcome=outcome)


def give_verdict(
    overall: pl.DataFrame, differences: pl.DataFrame, labels: Mapping[str, str], kinds: Mapping[str, str]
) -> Verdict:
    """Recommend the simplest model that is neither clearly nor materially behind the best on held-out patients."""
    held_out = {row["system"]: row for row in overall.filter(cohort=HELD_OUT).drop_nulls("c_index").to_dicts()}
    models = {name: held_out[name] for name in MODELS if name in held_out}
    pairs = {(row["system"], row["versus"]): row for row in differences.filter(cohort=HELD_OUT).to_dicts()}
    if not models:
        note = overall.filter(cohort=HELD_OUT)["note"][0].rstrip(".")
        return Verdict(None, f"Accuracy on held-out patients is {note}. No model can be recommended.", {}, {})
    useful = [name for name, row in models.items() if _beats_chance(row)]
    use, advice = _recommend([name for name in useful if not _is_outclassed(name, useful, models)], pairs)
    maps = [name for name in useful if name != "individual"]
    best_map = use if use in maps else _best_of(maps, pairs) if maps else None
    if use == "individual" and best_map:
        advice += f" Where a map is wanted, use {MODELS[best_map]}."
    winners = [
        labels[versus]
        for (name, versus), row in pairs.items()
        if name == use and kinds[versus] in OUTSIDERS and row["outcome"] == "worse"
    ]
    if use and winners:
        advice = f"Prefer {' or '.join(winners)}: {MODELS[use]}, the model to use otherwise, ranks patients worse."
    caveats = (
        [_calibration(models[use], "On held-out patients"), *against_cox(MODELS[use], pairs.get((use, COX)))]
        if use
        else []
    )
    verdict = Verdict(use, advice, {}, {}, best_map, caveats)
    for name in overall.remove(cohort=TRAINING)["cohort"].unique(maintain_order=True):
        found = overall.filter(pl.col("system").is_in(list(MODELS)), cohort=name).drop_nulls("c_index").to_dicts()
        figures = ", ".join(f"{MODELS[row['system']]} {_c_index(row)}" for row in found)
        where = "on held-out patients (95% interval)" if name == HELD_OUT else f"in the external cohort {name}"
        comparisons, missing = _against_others(overall, differences, labels, kinds, name) if found else ([], [])
        verdict.accuracy[name] = [f"Mean C-index {where}: {figures or 'not estimable'}.", *missing]
        if name != HELD_OUT:
            verdict.accuracy[name][1:1] = [_calibration(row, f"In {name}") for row in found if row["system"] == use]
        verdict.comparisons[name] = comparisons
    return verdict


def _recommend(useful: list[str], pairs: Mapping[tuple[str, str], Row]) -> tuple[str | None, str]:
    if not useful:
        return None, "Use none of the models: none is shown to rank held-out patients better than chance."
    best = _best_of(useful, pairs)
    use = next(name for name in useful if name == best or _as_good(pairs[name, best]))
    if use != best:
        return use, f"Use {MODELS[use]}: it is simpler than {MODELS[best]}, and about as accurate."
    return use, f"Use {MODELS[use]}: it ranks held-out patients {'best' if len(useful) > 1 else 'better than chance'}."


def _best_of(names: list[str], pairs: Mapping[tuple[str, str], Row]) -> str:
    """By paired differences, since a map whose paths stop at a gap scores fewer patients."""
    return max(names, key=lambda a: min((pairs[a, b]["difference"] or 0 for b in names if b != a), default=0))


def _is_outclassed(name: str, others: list[str], models: Mapping[str, Row]) -> bool:
    """Whether it is miscalibrated, while a model that is not gives risks at least as close to what happened."""
    own = models[name]
    sound = [models[other] for other in others if not faults(models[other]) and models[other].get("scaled_brier")]
    return bool(faults(own)) and any(row["scaled_brier"] >= own["scaled_brier"] for row in sound)


def _calibration(row: Row, where: str) -> str:
    advice = " Recalibrate it before its figures are used for such patients." if faults(row) else ""
    return f"{where}, {MODELS[row['system']]} {calibration_in_words(row)}.{advice}"


def with_groups(verdict: Verdict, groups: pl.DataFrame) -> Verdict:
    """Errors in opposite directions cancel in the pool, so each group is judged too."""
    own = groups.filter(pl.col("by").is_not_null(), cohort=HELD_OUT, system=verdict.use or "")
    caveats = list(verdict.caveats)
    for (column,), rows in own.drop_nulls("observed_expected_lower").group_by("by", maintain_order=True):
        low, high = (rows.sort("observed_expected").row(end, named=True) for end in (0, -1))
        ends = " to ".join(f"{row['observed_expected']:.2f} ({row['group']})" for row in (low, high))
        off = [row["group"] for row in rows.to_dicts() if faults(row)]
        found = f"It is miscalibrated in {words.listed(off)}" if off else "It is not clearly miscalibrated in any group"
        caveats.append(f"By {column}, the model's observed over expected runs from {ends}. {found}.")
        caveats[0] = caveats[0].replace("well calibrated:", "well calibrated only on average:") if off else caveats[0]
    return replace(verdict, caveats=caveats)


def against_cox(model: str, pair: Row | None, cox: str = "A plain Cox model") -> list[str]:
    """A sentence, unless the model is better by enough to matter. `pair` is its row of differences from Cox."""
    if not pair or pair["outcome"] == "not estimable":
        return []
    if pair["outcome"] == "better" and pair["difference"] >= _NEGLIGIBLE:
        return []
    lead = words.interval(pair["difference"], pair.get("lower"), pair.get("upper"), 3, signed=True)
    how = "better than" if pair["outcome"] == "worse" else "about as well as"
    is_unclear = pair["outcome"] != "worse" and pair["difference"] >= 2 * _NEGLIGIBLE
    how = "not clearly worse than" if is_unclear else how
    return [f"{cox} ranks these patients {how} {model}, whose lead in C is {lead}."]


def _beats_chance(row: Row) -> bool:
    return row["lower"] is not None and row["lower"] > 0.5


def _as_good(pair: Row) -> bool:
    return pair["outcome"] not in ("worse", "not estimable") and pair["difference"] > -_NEGLIGIBLE


def _against_others(
    overall: pl.DataFrame, differences: pl.DataFrame, labels: Mapping[str, str], kinds: Mapping[str, str], cohort: str
) -> tuple[list[str], list[str]]:
    """The comparisons with each other system, and why the rest could not be made."""
    comparisons, missing = [], []
    where = "on held-out patients" if cohort == HELD_OUT else f"in {cohort}"
    for other in overall.filter(pl.col("system").is_in(list(MODELS)).not_(), cohort=cohort).to_dicts():
        label = labels[other["system"]]
        rows = differences.filter(cohort=cohort, versus=other["system"]).drop_nulls("p_value").to_dicts()
        if kinds[other["system"]] not in OUTSIDERS and cohort != HELD_OUT:
            continue
        if not rows:
            reason = f"its accuracy is {other['note']}" if other["note"] else "too few patients are scored by both"
            missing.append(f"{label} could not be compared {where}, as {reason.rstrip('.')}.")
            continue
        parts = [
            f"{MODELS[row['system']]} {_OUTCOMES[row['outcome']]} "
            f"({words.number(row['difference'], 3, signed=True)}, {words.p_equals(row['adjusted_p'])})"
            for row in rows
        ]
        figures = f"C {other['c_index']:.3f}, n = {other['patients']:,}"
        comparisons.append(f"Against {label} {where} ({figures}): {'; '.join(parts)}.")
    return comparisons, missing


def _c_index(row: Row) -> str:
    return words.interval(row["c_index"], row["lower"], row["upper"], 3)
