"""Chance nodes, incurable nodes and long-term paths."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from survpath import words
from survpath.cohort import Cohort
from survpath.maps.map import OFF_MAP, ROOT, KeyNode, Node, Routes, SurvivalMap, Transfer
from survpath.maps.moves import Moves
from survpath.model.notes import Note
from survpath.stats.curves import kaplan_meier

_MOST_NODES, _MOST_VISITS = 0.8, 2 / 3  # the shares that one flag may cover

Assessed = tuple[KeyNode, float]  # with how near it came to qualifying; larger is nearer


def find_key_nodes(
    survival_map: SurvivalMap, cohort: Cohort, routes: Routes, members: list[np.ndarray]
) -> list[KeyNode]:
    """Every node that qualifies and, for a kind of which none does, the nearest. `members` are each node's visits."""
    assessor = _Assessor(survival_map, cohort, routes, members)
    found: list[KeyNode] = []
    for kind in (assessor.chance(), assessor.incurable(), assessor.long_term()):
        assessed = _unless_nearly_all(list(kind), survival_map)
        nearest = sorted(assessed, key=lambda pair: (len(pair[0].lacks), -pair[1]))[:1]
        found += [key for key, _ in assessed if not key.lacks] or [key for key, _ in nearest]
    return found


def _unless_nearly_all(assessed: list[Assessed], survival_map: SurvivalMap) -> list[Assessed]:
    """The thresholds are those of liver cancer. Elsewhere they may flag almost everyone, and then say nothing."""
    drawn = [node for node in survival_map.nodes[1:] if node.borrowed_from is None]
    flagged = [survival_map.nodes[key.node] for key, _ in assessed if not key.lacks]
    visits, all_visits = (sum(node.visits for node in nodes) for nodes in (flagged, drawn))
    # Where follow-up is shorter than the limit, every median that is reached lies under it.
    too_short = (
        survival_map.nodes[ROOT].prognosis.median.follow_up < survival_map.schema.study.key_nodes.incurable_months
    )
    is_trivial = too_short and any(key.kind == "incurable" and not key.lacks for key, _ in assessed)
    if len(flagged) <= _MOST_NODES * len(drawn) and visits <= _MOST_VISITS * all_visits and not is_trivial:
        return assessed
    return [(replace(key, lacks=[Note("says nothing")]), nearness) for key, nearness in assessed if not key.lacks]


class _Assessor:
    def __init__(self, survival_map: SurvivalMap, cohort: Cohort, routes: Routes, members: list[np.ndarray]) -> None:
        self.nodes, self.method = survival_map.nodes, survival_map.method
        self.cohort, self.settings = cohort, cohort.study.key_nodes
        self.last_slice, self.unit = len(routes.by_slice), survival_map.vocabulary.unit
        self.last_timed_slice = survival_map.schema.study.slices.count  # a move into an open slice may take any time
        # Best first within a slice. One more entry, for OFF_MAP, is before them all.
        self.rank = np.append(np.argsort(sorted(range(len(self.nodes)), key=lambda i: self.nodes[i].order)), -1)
        self.arrivals = [cohort.first_of_each(rows) for rows in members]
        self.moves = Moves(survival_map, cohort, routes)
        self.medians = np.array([node.prognosis.median.at_least for node in self.nodes])
        self.estimable = [i for i, node in enumerate(self.nodes) if i != ROOT and node.borrowed_from is None]

    def long_term(self) -> Iterator[Assessed]:
        limit = self.settings.long_term_months
        for index in self.estimable:
            lacks = [] if self.medians[index] > limit else [Note.of("median over", months=limit)]
            yield KeyNode(index, "long-term", [self._median(index)], lacks), self.medians[index]

    def incurable(self) -> Iterator[Assessed]:
        limit, allowed = self.settings.incurable_months, self.settings.incurable_share
        reached = np.array([node.prognosis.median.months is not None for node in self.nodes])
        own_curve = np.isin(np.arange(len(self.nodes) + 1), self.estimable)
        longer = own_curve & np.append((self.medians >= limit) | ~reached, False)
        assessed = [
            i for i in self.estimable if self.nodes[i].slice < self.last_slice and reached[i] and len(self.arrivals[i])
        ]
        short = [i for i in assessed if self.medians[i] < limit] or sorted(assessed, key=self.medians.__getitem__)[:1]
        last_in_longer = self.moves.last_visit_in(longer)
        last_with_curve = self.moves.last_visit_in(own_curve)
        for index in short:
            arrivals = self.arrivals[index]
            patients = self.cohort.patient[arrivals]
            last_visits = self.cohort.last_visit[patients]
            unseen = self.cohort.slice[last_visits] == self.nodes[index].slice
            # Whoever lived on for a year unseen is no evidence that nobody recovers.
            lived_on = unseen & (self.cohort.months_left[last_visits] > 12)
            share = ((last_in_longer[patients] > arrivals) | lived_on).mean()
            onward = self.cohort.slice[np.maximum(last_with_curve[patients], arrivals)] > self.nodes[index].slice
            lacks = _unmet(
                (self.medians[index] < limit, Note.of("median under", months=limit)),
                (share < allowed, Note.of("few recover", share=allowed)),
            )
            evidence = [
                self._median(index),
                Note.of("later course", patients=len(patients), share=share, months=limit),
                Note("later curve" if onward.any() else "no later curve"),
            ]
            yield KeyNode(index, "incurable", evidence, lacks), -share

    def chance(self) -> Iterator[Assessed]:
        if (treatment := self.settings.treatment) is None:
            return
        options = {
            i: found for i in self.estimable if len(self.arrivals[i]) and (found := self._better_destinations(i))
        }
        for _, group in groupby(options, key=lambda i: self.nodes[i].slice):  # all at once would take much memory
            nodes = list(group)
            ends = np.cumsum([len(self.arrivals[index]) for index in nodes])[:-1]
            moved = self.moves.after(np.concatenate([self.arrivals[index] for index in nodes]), treatment)
            for index, given, went, dead in zip(nodes, *(np.split(part, ends) for part in moved), strict=True):
                better, gap = options[index]
                outcome = np.where(went == OFF_MAP, np.where(dead, 2, 3), ~np.isin(went, better))
                untreated, treated = np.bincount(4 * given + outcome, minlength=8).reshape(2, 4).tolist()
                yield self._assess_chance(index, better, gap, treated, untreated)

    def _assess_chance(
        self, index: int, better: list[int], gap: float | None, treated: list[int], untreated: list[int]
    ) -> Assessed:
        settings, smallest = self.settings, self.cohort.study.map.min_node
        share, untreated_share = (counts[0] / max(sum(counts), 1) for counts in (treated, untreated))
        lacks = _unmet(
            ((gap or 0) > settings.chance_gap_months, Note.of("gap in medians", months=settings.chance_gap_months)),
            (sum(treated) >= smallest, Note.of("enough treated", patients=smallest)),
            (share > settings.chance_share, Note.of("most go up", share=settings.chance_share)),
        )
        went_up = Note.of(
            "went up",
            treatment=settings.treatment,
            nodes=words.listed((self.nodes[i].name for i in better), "or"),
            treated_up=treated[0],
            treated=sum(treated),
            treated_share=share,
            others_up=untreated[0],
            others=sum(untreated),
            others_share=untreated_share,
        )
        evidence = [went_up, *self._lead(better, gap), *[Note("association")] * (sum(treated) > 0)]
        nearness = share * min(1, sum(treated) / smallest)
        return KeyNode(index, "chance", evidence, lacks, Transfer(*treated), Transfer(*untreated)), nearness

    def _better_destinations(self, index: int) -> tuple[list[int], float | None] | None:
        """The next nodes that count as "up" and their lead in median survival, if the node could be a chance node."""
        node = self.nodes[index]
        if self.method == "fused":
            is_best = node.name == f"S{node.slice}A"
            return None if is_best or node.slice >= self.last_timed_slice else self._better_bands(index)
        sides = self.nodes[node.parent or ROOT].children
        if len(sides) < 2 or len(node.children) < 2 or self._ranked(sides)[0] == index:
            return None
        better, worse = self._ranked(node.children)
        # A patient who changed sides within the slice goes on along the other path, where "up" is a node as good.
        went = self.moves.next_visits(self.arrivals[index])[1]
        elsewhere = sorted(set(went.tolist()).intersection(self.estimable).difference(node.children))
        as_good = [other for other in elsewhere if self._ranked([other, better])[0] == other]
        return [better, *as_good], self._gap(better, self.nodes[worse].prognosis.median.months)

    def _better_bands(self, index: int) -> tuple[list[int], float | None] | None:
        rows, went = self.moves.next_visits(self.arrivals[index])
        no_worse = [i for i in np.unique(went[went > ROOT]).tolist() if self.medians[i] >= self.medians[index]]
        no_worse.sort(key=self.rank.__getitem__)
        found = None
        for count in range(len(no_worse), 0, -1):
            rest = rows[(self.rank[went] > self.rank[no_worse[count - 1]]) & self.cohort.counts[rows]]
            gap = self._gap(no_worse[count - 1], kaplan_meier(self.cohort.outcome(rest)).median())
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

    def _lead(self, better: list[int], gap: float | None) -> list[Note]:
        """The gap is from the better side of a split, or from the last of the better bands."""
        if gap is None or gap <= 0:
            return []
        if self.nodes[better[-1 if self.method == "fused" else 0]].prognosis.median.months is not None:
            return [Note.of("longer there", months=gap)]
        return [Note.of("at least longer there", length=f"{self.unit.at_least(gap)} {self.unit}")]

    def _median(self, index: int) -> Note:
        return Note.of("median", median=self.nodes[index].prognosis.median.in_words(self.unit))


def _unmet(*needs: tuple[bool, Note]) -> list[Note]:
    return [need for met, need in needs if not met]
