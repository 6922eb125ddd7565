"""Chance nodes, incurable nodes and long-term paths."""

from collections.abc import Iterator

import numpy as np

from survpath.cohort.cohort import DAYS_PER_MONTH, Cohort
from survpath.maps.map import OFF_MAP, ROOT, KeyNode, Node, SurvivalMap, Transfer
from survpath.stats.curves import kaplan_meier

Assessed = tuple[KeyNode, float]  # with how near it came to qualifying; larger is nearer


def find_key_nodes(
    survival_map: SurvivalMap, cohort: Cohort, by_slice: np.ndarray, members: list[np.ndarray]
) -> list[KeyNode]:
    """Every node that qualifies and, for a kind of which none does, the nearest. `members` are each node's visits."""
    assessor = _Assessor(survival_map, cohort, by_slice, members)
    found: list[KeyNode] = []
    for kind in (assessor.chance(), assessor.incurable(), assessor.long_term()):
        assessed = list(kind)
        nearest = sorted(assessed, key=lambda pair: (len(pair[0].lacks), -pair[1]))[:1]
        found += [key for key, _ in assessed if not key.lacks] or [key for key, _ in nearest]
    return found


def nodes_seen_in(survival_map: SurvivalMap, cohort: Cohort, by_slice: np.ndarray) -> np.ndarray:
    """(slices, patients): the node, where a visit in that slice placed the patient in one; else OFF_MAP."""
    slices = np.array([*(node.slice for node in survival_map.nodes), OFF_MAP], dtype=np.int16)
    placed = (cohort.slice_rows >= 0) & (slices[by_slice] == np.arange(1, len(by_slice) + 1)[:, None])
    return np.where(placed, by_slice, OFF_MAP)


def moves(
    cohort: Cohort, seen_in: np.ndarray, rows: np.ndarray, treatment: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each visit: whether treated before the next slice's visit, the node there, and whether dead by its end."""
    patient, slice_, day = cohort.patient[rows], cohort.slice[rows], cohort.day[rows]
    following = cohort.slice_rows[slice_, patient]
    next_slice_ends = slice_ * (cohort.study.slices.months * DAYS_PER_MONTH)
    until = np.where(following >= 0, cohort.day[following], next_slice_ends)
    before, by_then = (cohort.treatments_before(treatment, patient, when) for when in (day, until))
    died = cohort.event[rows] & (day + cohort.months_left[rows] * DAYS_PER_MONTH <= next_slice_ends + 1e-6)
    return by_then > before, seen_in[slice_, patient], died


class _Assessor:
    def __init__(
        self, survival_map: SurvivalMap, cohort: Cohort, by_slice: np.ndarray, members: list[np.ndarray]
    ) -> None:
        self.nodes, self.method, self.cohort, self.members = survival_map.nodes, survival_map.method, cohort, members
        self.settings, self.last_slice = cohort.study.key_nodes, len(by_slice)
        self.seen_in = nodes_seen_in(survival_map, cohort, by_slice)
        self.medians = np.array([node.prognosis.median.at_least for node in self.nodes])
        self.estimable = [i for i, node in enumerate(self.nodes) if i != ROOT and node.borrowed_from is None]

    def long_term(self) -> Iterator[Assessed]:
        limit = self.settings.long_term_months
        for index in self.estimable:
            lacks = [] if self.medians[index] > limit else [f"a median over {limit:g} months"]
            yield KeyNode(index, "long-term", f"Median survival {self._median(index)}.", lacks), self.medians[index]

    def incurable(self) -> Iterator[Assessed]:
        limit, allowed = self.settings.incurable_months, self.settings.incurable_share
        reached = np.array([node.prognosis.median.months is not None for node in self.nodes])
        own_curve = np.isin(np.arange(len(self.nodes) + 1), self.estimable)
        longer = own_curve & np.append((self.medians >= limit) | ~reached, False)
        assessed = [i for i in self.estimable if self.nodes[i].slice < self.last_slice and reached[i]]
        short = [i for i in assessed if self.medians[i] < limit] or sorted(assessed, key=self.medians.__getitem__)[:1]
        for index in short:
            later = self.seen_in[self.nodes[index].slice :, self.cohort.patient[self.members[index]]]
            share = longer[later].any(axis=0).mean()
            lacks = [] if self.medians[index] < limit else [f"a median under {limit:g} months"]
            lacks += (
                [] if share < allowed else [f"under {allowed:.0%} of patients reaching a node with a longer median"]
            )
            evidence = (
                f"Median survival {self._median(index)}; {share:.0%} of its {later.shape[1]} patients later reached "
                f"a node with a median of {limit:g} months or more. "
                f"{'A' if own_curve[later].any() else 'No'} later node of theirs has enough patients for a curve."
            )
            yield KeyNode(index, "incurable", evidence, lacks), -share

    def chance(self) -> Iterator[Assessed]:
        if (treatment := self.settings.treatment) is None:
            return
        options = [(i, found) for i in self.estimable if (found := self._better_destinations(i))]
        if not options:
            return
        sizes = [len(self.members[index]) for index, _ in options]
        rows = np.concatenate([self.members[index] for index, _ in options])
        moved = moves(self.cohort, self.seen_in, rows, treatment)
        treated, destination, died = (np.split(part, np.cumsum(sizes)[:-1]) for part in moved)
        for (index, (better, gap)), given, went, dead in zip(options, treated, destination, died, strict=True):
            is_better = np.zeros(len(self.nodes), dtype=bool)
            is_better[better] = True
            outcome = np.where(went == OFF_MAP, np.where(dead, 2, 3), ~is_better[went])
            untreated_counts, treated_counts = np.bincount(4 * given + outcome, minlength=8).reshape(2, 4).tolist()
            yield self._assess_chance(index, better, gap, treated_counts, untreated_counts)

    def _assess_chance(
        self, index: int, better: list[int], gap: float | None, treated: list[int], untreated: list[int]
    ) -> Assessed:
        settings, smallest = self.settings, self.cohort.study.map.min_node
        share, untreated_share = (counts[0] / max(sum(counts), 1) for counts in (treated, untreated))
        checks = {
            f"a gap of {settings.chance_gap_months:g} months between the medians": (gap or 0)
            > settings.chance_gap_months,
            f"at least {smallest} treated patients": sum(treated) >= smallest,
            f"over {settings.chance_share:.0%} of treated patients reaching the better side": share
            > settings.chance_share,
        }
        evidence = (
            f"{treated[0]} of {sum(treated)} patients given {settings.treatment} ({share:.0%}) reached "
            f"{' or '.join(self.nodes[i].name for i in better)}, as did {untreated[0]} of {sum(untreated)} others "
            f"({untreated_share:.0%}). "
            + ("" if gap is None else f"The median there is {gap:.0f} months longer than where the rest went. ")
            + "This is an association: fitter patients are likelier to be treated."
        )
        lacks = [need for need, met in checks.items() if not met]
        nearness = share * min(1, sum(treated) / smallest)
        return KeyNode(index, "chance", evidence, lacks, Transfer(*treated), Transfer(*untreated)), nearness

    def _better_destinations(self, index: int) -> tuple[list[int], float | None] | None:
        """The next nodes that count as "up" and their lead in median survival, if the node could be a chance node."""
        node = self.nodes[index]
        if self.method == "fused":
            return (
                self._better_bands(index) if node.lowest_points is not None and node.slice < self.last_slice else None
            )
        sides = self.nodes[node.parent or ROOT].children
        if len(sides) < 2 or len(node.children) < 2 or self._ranked(sides)[0] == index:
            return None
        better, worse = self._ranked(node.children)
        return [better], self._gap(better, self.nodes[worse].prognosis.median.months)

    def _better_bands(self, index: int) -> tuple[list[int], float | None] | None:
        node, cohort = self.nodes[index], self.cohort
        patients = cohort.patient[self.members[index]]
        went, rows = self.seen_in[node.slice, patients], cohort.slice_rows[node.slice, patients]
        no_worse = [i for i in np.unique(went[went > ROOT]).tolist() if self.medians[i] >= self.medians[index]]
        found = None
        for count in range(len(no_worse), 0, -1):  # a slice's nodes are stored best first
            rest = rows[(went > no_worse[count - 1]) & (cohort.months_left[rows] > 0)]
            gap = self._gap(no_worse[count - 1], kaplan_meier(cohort.months_left[rest], cohort.event[rest]).median())
            found = no_worse[:count], gap
            if (gap or 0) > self.settings.chance_gap_months:
                break
        return found

    def _ranked(self, siblings: list[int]) -> list[int]:
        def mean_survival(node: Node) -> float:
            return node.prognosis.restricted_means[node.slice - 1]

        return sorted(siblings, key=lambda index: -mean_survival(self.nodes[index]))

    def _gap(self, better: int, worse_median: float | None) -> float | None:
        return None if worse_median is None else float(self.medians[better] - worse_median)

    def _median(self, index: int) -> str:
        return self.nodes[index].prognosis.median.in_words()
