"""The points card: a few findings, cut into bands, whose whole points imitate a richer score."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from survpath.cohort.cohort import UNKNOWN, Cohort
from survpath.cohort.history import Histories, Lookback
from survpath.maps.map import CardLine
from survpath.maps.offered import cut_points, offered_rules
from survpath.maps.rules import Findings, Rule, number

MOST_LINES, MOST_STEPS, MOST_STEPS_A_LINE = 12, 36, 5
POINTS_PER_SPREAD = 10  # one point is a tenth of the score's standard deviation
_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
_MOST_CANDIDATES = 64
_RIDGE = 5.0
_LOOKBACKS: dict[Lookback, tuple[str, str]] = {  # the wording for a number, and for a yes/no rule
    "now": ("", ""),
    "highest": (", highest so far", ", at any visit so far"),
    "lowest": (", lowest so far", ", at every visit so far"),
    "first": (", first recorded", ", when first recorded"),
}


class LineReader:
    """The value of any card line at every visit of a cohort; NaN where unknown."""

    def __init__(self, cohort: Cohort) -> None:
        self.findings, self.histories = Findings(cohort), Histories(cohort.patient)

    def values(self, source: str | Rule, lookback: Lookback) -> np.ndarray:
        if isinstance(source, str):
            return self.histories.look_back(self.findings.numbers(source), lookback)
        answers = self.findings.answers([source], np.arange(len(self.histories.before)))[0]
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


class CardMaker:
    """Chooses steps ("over 400") forwards by least squares, comparing visits only within their own slice."""

    def __init__(self, cohort: Cohort, rows: np.ndarray, scores: np.ndarray) -> None:
        self.cohort, self.slices = cohort, cohort.slice[rows]
        candidates = list(_candidates(cohort, rows))
        if len(candidates) > _MOST_CANDIDATES:
            strength = [abs(np.nansum(_ranks(values) * (scores - scores.mean()))) for *_, values in candidates]
            candidates = [candidates[i] for i in np.sort(np.argsort(strength)[-_MOST_CANDIDATES:])]
        self.candidates = [(source, lookback) for source, lookback, _ in candidates]
        steps = [(i, cut) for i, (*_, values) in enumerate(candidates) for cut in cut_points(values, _QUANTILES)]
        self.line, self.cut = np.array([i for i, _ in steps], dtype=int), np.array([cut for _, cut in steps])
        self.x = np.empty((len(rows), len(steps)), dtype=np.float32, order="F")
        self.share = np.empty(len(steps))
        for column, (line, cut) in enumerate(steps):
            values = candidates[line][2]
            self.share[column] = np.count_nonzero(values > cut) / np.count_nonzero(~np.isnan(values))
            self.x[:, column] = np.where(np.isnan(values), self.share[column], values > cut)
        self.x = self.within_slices(self.x)

    def within_slices(self, values: np.ndarray) -> np.ndarray:
        member = (self.slices == np.unique(self.slices)[:, None]).astype(values.dtype)
        return values - member.T @ (member / member.sum(axis=1, keepdims=True) @ values)

    def steps(self, scores: np.ndarray, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The chosen steps and their sizes, in the units of `scores`, from some of the rows."""
        x = self.x[rows]
        gram = (x.T @ x).astype(float) + _RIDGE * np.eye(x.shape[1])
        product = (scores[rows].astype(np.float32) @ x).astype(float)
        left, spread, chosen = product.copy(), gram.diagonal().copy(), []
        factors = np.zeros((0, len(gram)))
        while len(chosen) < min(MOST_STEPS, len(gram)):
            used = np.bincount(self.line[chosen], minlength=len(self.candidates))
            # A new line costs the reader more than another band on a line, so it must do twice as well.
            worth = np.where(used > 0, used < MOST_STEPS_A_LINE, 0.5 * (np.count_nonzero(used) < MOST_LINES))
            gain = left**2 / np.maximum(spread, 1e-3) * worth[self.line]
            gain[chosen] = 0
            if gain.max() <= 1e-4 * (scores[rows] @ scores[rows]):
                break
            chosen.append(best := int((gain >= gain.max() * (1 - 1e-4)).argmax()))
            factor = (gram[best] - factors[:, best] @ factors) / np.sqrt(spread[best])
            left, spread = left - factor * left[best] / np.sqrt(spread[best]), spread - factor**2
            factors = np.vstack([factors, factor])
        steps = np.array(sorted(chosen), dtype=int)
        return steps, np.linalg.solve(gram[np.ix_(steps, steps)], product[steps])

    def lines(self, scores: np.ndarray) -> list[CardLine]:
        steps, sizes = self.steps(scores)
        points = (sizes * POINTS_PER_SPREAD / scores.std()).round().astype(int)
        steps, points = steps[points != 0], points[points != 0]
        return [
            self._line(line, steps[self.line[steps] == line], points[self.line[steps] == line])
            for line in np.unique(self.line[steps])
        ]

    def _line(self, candidate: int, steps: np.ndarray, rises: np.ndarray) -> CardLine:
        source, lookback = self.candidates[candidate]
        cuts, points, study = self.cut[steps].tolist(), np.append(0, rises.cumsum()), self.cohort.study
        if isinstance(source, str):
            unit = f" ({study.units[source]})" if source in study.units else ""
            title = study.labels.get(source, source) + unit + _LOOKBACKS[lookback][0]
            middle = [f"over {number(low)} to {number(high)}" for low, high in pairwise(cuts)]
            bands = [f"up to {number(cuts[0])}", *middle, f"over {number(cuts[-1])}"]
        else:
            title, bands = source.text + _LOOKBACKS[lookback][1], ["no", "yes"]
        average = round(float(self.share[steps] @ rises - points.min()))
        return CardLine(title, bands, (points - points.min()).tolist(), average, source, lookback, cuts)


def _candidates(cohort: Cohort, rows: np.ndarray) -> Iterator[tuple[str | Rule, Lookback, np.ndarray]]:
    """Each "auto" number and each other rule: today, and over the history where that differs."""
    reader, rules = LineReader(cohort), offered_rules(cohort)
    sources: dict[str, str | Rule] = {}
    for rule in rules:
        is_number = rule.above is not None and sum(other.feature == rule.feature for other in rules) > 1
        sources[rule.feature if is_number else rule.text] = rule.feature if is_number else rule
    for source in sources.values():
        seen: list[np.ndarray] = []
        for lookback in _LOOKBACKS:
            values = reader.values(source, lookback)[rows]
            if not any(np.array_equal(values, earlier, equal_nan=True) for earlier in seen):
                seen.append(values)
                yield source, lookback, values


def _ranks(values: np.ndarray) -> np.ndarray:
    """Mid-ranks with mean zero and length one; NaN stays NaN."""
    known = np.sort(values[~np.isnan(values)])
    ranks = np.where(np.isnan(values), np.nan, known.searchsorted(values) + known.searchsorted(values, "right"))
    return (ranks - len(known)) / max(np.sqrt(np.nansum((ranks - len(known)) ** 2)), 1)
