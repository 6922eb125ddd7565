"""The cascade of Shen et al. 2018: at each slice, every node is split on at most one rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from survpath.cohort import UNKNOWN, Cohort
from survpath.cohort.follow_up import from_landmark
from survpath.maps.map import OFF_MAP, ROOT, Decision, Node
from survpath.maps.offered import offered_rules
from survpath.maps.rules import Rule, Visits
from survpath.maps.splitter import Splitter
from survpath.maps.walk import grouped, walk_slices
from survpath.parallel import thread_pool
from survpath.stats.outcome import Outcome

_ROWS_WORTH_THREADS = 50_000


@dataclass
class Branch:
    """A node while it grows, before it has a curve."""

    slice: int
    path: str
    condition: str
    parent: int | None
    children: list[int] = field(default_factory=list)
    decision: Decision | None = None


def find_splits(cohort: Cohort) -> dict[str, Rule]:
    """The rule that splits each path ("" is the root), without curves or hazard ratios: what a bootstrap needs."""
    branches, _ = grow_branches(cohort, rough=True)
    return {branch.path: rule for branch in branches if (rule := splitting_rule(branch))}


def grow_branches(cohort: Cohort, *, rough: bool = False) -> tuple[list[Branch], np.ndarray]:
    """The branches, slice by slice, and the (slices, patients) table of where each patient was."""
    findings, rules = Visits(cohort), offered_rules(cohort)
    splitter = Splitter(cohort.study, rules, rough=rough)
    branches = [Branch(0, "", "all patients", None)]

    def decide(visits: np.ndarray, outcome: Outcome) -> Decision:
        enough = np.count_nonzero(outcome.event) >= splitter.deaths_needed
        return splitter.decide(outcome, findings.answers(rules if enough else [], visits))

    def grow_slice(slice_: int, previous: np.ndarray, rows: np.ndarray) -> np.ndarray:
        previous = descend(branches, findings, slice_ - 1, previous, rows)
        node_of = np.full(len(cohort), len(branches))  # one past the last, for a path that has ended
        node_of[cohort.patient[rows]] = previous
        visits, outcome = _growth_rows(cohort, slice_)
        by_time = outcome.time.argsort()  # once here, so that each node's own sort is quick
        groups = grouped(node_of[cohort.patient[visits[by_time]]], len(branches) + 1)
        parents = [index for index, branch in enumerate(branches) if branch.slice == slice_ - 1]
        members = [by_time[groups[index]] for index in parents]
        each = threads.map if len(visits) > _ROWS_WORTH_THREADS else map
        decisions = each(lambda own: decide(visits[own], outcome[own]), members)
        for index, decision in zip(parents, decisions, strict=True):
            branch = branches[index]
            branch.decision = decision
            rule = splitting_rule(branch)
            for mark, condition in [("n", rule.opposite), ("y", rule.text)] if rule else [(".", "no split")]:
                branch.children.append(len(branches))
                branches.append(Branch(slice_, branch.path + mark, condition, index))
        return descend(branches, findings, slice_, previous, rows)

    with thread_pool() as threads:
        return branches, walk_slices(cohort, grow_slice)


def _growth_rows(cohort: Cohort, slice_: int) -> tuple[np.ndarray, Outcome]:
    if cohort.study.slices.origin == "end":
        return from_landmark(cohort, slice_)
    rows = cohort.slice_rows[slice_ - 1]
    rows = rows[(rows >= 0) & (cohort.months_left[rows] > 0)]  # the paper's rows, which look ahead
    return rows, cohort.outcome(rows)


def splitting_rule(node: Branch | Node) -> Rule | None:
    return node.decision.split.rule if node.decision and node.decision.split else None


def descend(
    nodes: Sequence[Branch | Node], findings: Visits, slice_: int, previous: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Move each patient down to `slice_` on the values of one visit, as far as the splitting rules are known."""
    slices = np.array([node.slice for node in nodes])
    only_child = np.array([node.children[0] if len(node.children) == 1 else OFF_MAP for node in nodes])
    state = previous.copy()
    for level in range(slices[state].min(initial=slice_), slice_):
        waiting = (slices[state] == level).nonzero()[0]
        unsplit = only_child[state[waiting]] > ROOT
        state[waiting[unsplit]] = only_child[state[waiting[unsplit]]]
        asked = waiting[~unsplit]
        for index, members in enumerate(grouped(state[asked], len(nodes))):
            if len(members) and (rule := splitting_rule(nodes[index])):
                answers = findings.answers([rule], rows[asked[members]])[0]
                state[asked[members]] = np.where(
                    answers == UNKNOWN, index, nodes[index].children[0] + answers.astype(int)
                )
    return state
