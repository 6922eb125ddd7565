"""Trees of at most eight leaves, evaluated as bit masks: several times quicker than walking them."""

from typing import Self

import msgspec
import numpy as np

from survpath.learners.trees import Trees

LEAVES = 8
_CELLS_AT_ONCE = 1 << 21
# Number the leaves from the left. A row's leaf is the first that no right turn has ruled out (Lucchese et al. 2015).
_FIRST_OPEN = np.array([min((~mask & (mask + 1)).bit_length() - 1, LEAVES - 1) for mask in range(256)])


class SmallTrees(msgspec.Struct, frozen=True, eq=False):
    """For inputs without missing values."""

    feature: np.ndarray  # (questions,), each asked once however many trees use it
    threshold: np.ndarray
    question: np.ndarray  # (trees, 7)
    rules_out: np.ndarray  # (trees, 7): the bits of the leaves to the left of each question
    value: np.ndarray  # (trees, 8)

    @classmethod
    def from_trees(cls, trees: Trees, scale: float = 1.0) -> Self:
        questions: dict[tuple[int, float], int] = {(0, 0.0): 0}
        question, rules_out = np.zeros((2, len(trees.roots), LEAVES - 1), dtype=int)
        value = np.zeros((len(trees.roots), LEAVES))

        def add(tree: int, node: int, first_leaf: int) -> int:
            """Fill in the branch whose leaves start at `first_leaf`, and return where they end."""
            if trees.left[node] == node:
                value[tree, first_leaf] = trees.value[node] * scale
                return first_leaf + 1
            middle = add(tree, trees.left[node], first_leaf)
            asked = int(trees.feature[node]), float(trees.threshold[node])
            question[tree, middle - 1] = questions.setdefault(asked, len(questions))
            rules_out[tree, middle - 1] = (1 << middle) - (1 << first_leaf)
            return add(tree, trees.right[node], middle)

        for tree, root in enumerate(trees.roots):
            add(tree, root, 0)
        feature, threshold = zip(*questions, strict=True)
        return cls(np.array(feature), np.array(threshold), question, rules_out, value.round(7))

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The sum over trees, for (rows, features)."""
        by_mask = self.value.astype(np.float32)[:, _FIRST_OPEN].ravel()
        offsets, rules_out = np.arange(len(self.value))[:, None] * 256, self.rules_out.astype(np.uint8)[..., None]
        total, step = np.empty(len(x)), max(1, _CELLS_AT_ONCE // self.question.size)
        for start in range(0, len(x), step):
            columns = np.ascontiguousarray(x[start : start + step].T)
            turns_right = (columns[self.feature] > self.threshold[:, None]).view(np.uint8)
            masks = np.bitwise_or.reduce(turns_right[self.question] * rules_out, axis=1)
            total[start : start + step] = by_mask.take(masks + offsets).sum(axis=0, dtype=float)
        return total
