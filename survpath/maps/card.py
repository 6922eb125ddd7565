"""The points card: a few findings, cut into bands, whose whole points imitate a richer score."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survpath.cohort import UNKNOWN, Cohort
from survpath.cohort.history import Histories, Lookback
from survpath.maps.map import CardLine
from survpath.maps.offered import offered_rules
from survpath.maps.rules import Rule, Visits, number
from survpath.model.cuts import EVERY_BOUNDARY_UP_TO, cut_points
from survpath.model.ranges import Range
from survpath.model.vocabulary import Vocabulary
from survpath.stats.association import centred_ranks

# The card must fit on one page, and be added up at the bedside.
MOST_LINES = 12
MOST_LINES_A_FINDING = 3
MOST_STEPS = 36
MOST_STEPS_A_LINE = 10
POINTS_PER_SPREAD = 20  # one point is a twentieth of the score's standard deviation
_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
_MOST_CANDIDATES = 64  # the search costs their square
_SAME_ORDER = 0.98  # rank correlation, above which a history adds nothing: "age, lowest so far"
_RIDGE = 1.0  # in visits; slight, as the scores are shrunk already
_LOOKBACKS: dict[Lookback, tuple[str, str]] = {  # the wording for a number, and for a yes/no rule
    "now": ("", ""),
    "highest": (", highest so far", ", at any visit so far"),
    "lowest": (", lowest so far", ", at every visit so far"),
    "first": (", first recorded", ", when first recorded"),
}


class Candidate(NamedTuple):
    source: str | Rule
    lookback: Lookback
    values: np.ndarray


class LineReader:
    """The value of any card line at every visit of a cohort; NaN where unknown."""

    def __init__(self, cohort: Cohort) -> None:
        self.visits = Visits(cohort)
        self.histories = Histories(cohort.patient)

    def values(self, source: str | Rule, lookback: Lookback) -> np.ndarray:
        if isinstance(source, str):
            return self.histories.look_back(self.visits.numbers(source), lookback)
        answers = self.visits.answers([source], np.arange(len(self.histories.before)))[0]
        return self.histories.look_back(np.where(answers == UNKNOWN, np.nan, answers), lookback)

    def points(self, lines: list[CardLine]) -> tuple[np.ndarray, np.ndarray]:
        """(lines, visits): the points on each line. And for each visit, whether any line is known."""
        points = np.empty((len(lines), len(self.histories.before)), dtype=np.int16)
        any_known = np.full(points.shape[1], not lines)
        for line, row in zip(lines, points, strict=True):
            values = self.values(line.source, line.lookback)
            band = sum((values > cut).view(np.int8) for cut in line.cuts)
            row[:] = np.where(np.isnan(values), line.unknown_points, np.array(line.points)[band])
            any_known |= ~np.isnan(values)
        return points, any_known


def make_lines(
    cohort: Cohort, rows: np.ndarray, scores: np.ndarray, candidates: list[Candidate], vocabulary: Vocabulary
) -> list[CardLine]:
    """The card that best imitates the scores of these visits, which are compared only within their own slice."""
    scores = _within_slices(scores, cohort.slice[rows])
    trend = np.array([centred_ranks(candidate.values) @ scores for candidate in candidates])
    strongest = np.sort(np.abs(trend).argsort()[-_MOST_CANDIDATES:])
    candidates, trend = [candidates[i] for i in strongest], trend[strongest]
    shared = [Range.shared(candidate.values, cohort.patient[rows]) or Range(0, 0) for candidate in candidates]
    steps = [
        (i, cut)
        for i, candidate in enumerate(candidates)
        for cut in cut_points(candidate.values, _QUANTILES)
        if shared[i].low <= cut < shared[i].high
    ]
    if not steps or not scores.std():
        return []
    line, cuts = (np.array(part) for part in zip(*steps, strict=True))
    x = np.empty((len(steps), len(rows)), dtype=np.float32)
    for step, (candidate, cut) in enumerate(steps):
        values = candidates[candidate].values
        share = np.count_nonzero(values > cut) / np.count_nonzero(~np.isnan(values))
        x[step] = np.where(np.isnan(values), share, values > cut)
    x = _within_slices(x, cohort.slice[rows])
    gram = (x @ x.T).astype(float) + _RIDGE * np.eye(len(x))
    product = (x @ scores.astype(np.float32)).astype(float)
    # Today's value may be worse at both ends, as sodium is. A line about the past keeps to one direction.
    barred = np.array([candidate.lookback != "now" for candidate in candidates])[line] & (product * trend[line] < 0)
    sizes = _choose_steps(
        gram, product, barred, line, [candidate.source for candidate in candidates], 1e-4 * scores @ scores
    )
    points = (sizes * POINTS_PER_SPREAD / scores.std()).round().astype(int)
    on_line = {i: (line == i) & (points != 0) for i in np.unique(line[points != 0]).tolist()}
    return [_line(cohort, vocabulary, rows, candidates[i], cuts[own], points[own]) for i, own in on_line.items()]


def _within_slices(values: np.ndarray, slices: np.ndarray) -> np.ndarray:
    member = (slices == np.unique(slices)[:, None]).astype(values.dtype)
    return values - (values @ member.T / member.sum(axis=1)) @ member


def _choose_steps(
    gram: np.ndarray,
    product: np.ndarray,
    barred: np.ndarray,
    line: np.ndarray,
    sources: list[str | Rule],
    least_gain: float,
) -> np.ndarray:
    """The size of each step ("over 400"), chosen forwards by least squares; zero for most.

    A step must point the way that it does on its own, so that no line contradicts what a clinician knows of it.
    """
    finding = np.array([sources.index(source) for source in sources])
    chosen: list[int] = []
    barred = barred.copy()
    sizes = np.zeros(0)
    while len(chosen) < MOST_STEPS:
        overlap = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen])
        left = product - sizes @ gram[chosen]
        spread = gram.diagonal() - (overlap * gram[chosen]).sum(axis=0)
        used = np.bincount(line[chosen], minlength=len(sources))
        room = np.bincount(finding, used > 0)[finding] < MOST_LINES_A_FINDING
        # A new line costs the reader more than another band on a line, so it must do twice as well.
        worth = np.where(used > 0, used < MOST_STEPS_A_LINE, 0.5 * room * (np.count_nonzero(used) < MOST_LINES))
        gain = left**2 / np.maximum(spread, 1e-3) * worth[line] * (left * product > 0) * ~barred
        if gain.max() <= least_gain:
            break
        chosen.append(int((gain >= gain.max() * (1 - 1e-4)).argmax()))
        barred[chosen[-1]] = True
        while True:
            sizes = np.linalg.solve(gram[np.ix_(chosen, chosen)], product[chosen])
            turned = sizes * product[chosen] < 0
            if not turned.any():
                break
            del chosen[turned.argmax()]
    return np.bincount(np.array(chosen, dtype=int), sizes, len(gram))


def _line(
    cohort: Cohort, vocabulary: Vocabulary, rows: np.ndarray, candidate: Candidate, cuts: np.ndarray, rises: np.ndarray
) -> CardLine:
    source, lookback, values = candidate
    if isinstance(source, str):
        title = vocabulary.with_unit(source) + _LOOKBACKS[lookback][0]
        bands = _band_names(cuts.tolist(), np.unique(values[~np.isnan(values)]))
    else:
        title = vocabulary.rule(source.text).removesuffix(": yes") + _LOOKBACKS[lookback][1]
        bands = ["no", "yes"]
    points = np.append(0, rises.cumsum())
    points -= points.min()
    known = ~np.isnan(values)
    scored = points[cuts.searchsorted(values[known])]
    at_start = scored[cohort.slice[rows[known]] == 1]
    # An unknown finding must not flatter, and patients are often sickest at the start.
    unknown = round(float(max(scored.mean(), at_start.mean() if len(at_start) else 0)))
    falls = (np.diff(scored) < 0)[np.diff(cohort.patient[rows[known]]) == 0]
    can_fall = lookback == "now" and bool(falls.sum() > 0.01 * len(falls))
    return CardLine(title, bands, points.tolist(), unknown, source, lookback, can_fall, cuts.tolist())


def _band_names(cuts: list[float], seen: np.ndarray) -> list[str]:
    if len(seen) > EVERY_BOUNDARY_UP_TO or (seen % 1).any():
        middle = [f"over {number(low)} to {number(high)}" for low, high in pairwise(cuts)]
        return [f"up to {number(cuts[0])}", *middle, f"over {number(cuts[-1])}"]
    tops = [math.floor(cut) for cut in cuts]  # a count or a grade
    middle = [f"{high}" if high == low + 1 else f"{low + 1} to {high}" for low, high in pairwise(tops)]
    return ["0" if tops[0] == 0 == seen[0] else f"up to {tops[0]}", *middle, f"{tops[-1] + 1} or more"]


def candidate_lines(cohort: Cohort, rows: np.ndarray) -> Iterator[Candidate]:
    """Each "auto" number and each other rule: today, and over the history where that differs."""
    reader = LineReader(cohort)
    rules = offered_rules(cohort)
    sources: dict[str, str | Rule] = {}
    for rule in rules:
        is_number = rule.above is not None and sum(other.feature == rule.feature for other in rules) > 1
        sources[rule.feature if is_number else rule.text] = rule.feature if is_number else rule
    for source in sources.values():
        seen: list[np.ndarray] = []
        for lookback in _LOOKBACKS:
            values = reader.values(source, lookback)[rows]
            ranks = centred_ranks(values[:: 1 + len(values) // 5000])
            if not any(ranks @ earlier > _SAME_ORDER for earlier in seen):
                seen.append(ranks)
                yield Candidate(source, lookback, values)
