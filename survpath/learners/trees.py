"""Tree ensembles as plain arrays, so that they are saved as JSON and predict without the library that grew them."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

_CELLS_AT_ONCE = 200_000


class Trees(msgspec.Struct, frozen=True, eq=False):
    """All nodes of all trees. A value at most `threshold` goes left; a leaf is its own left and right child."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray  # (nodes,) or (nodes, outputs)

    @classmethod
    def from_lightgbm(cls, booster: Any) -> Self:
        """Numeric splits only. Inner nodes keep their mean value, which explanations use."""
        nodes: list[list[Any]] = []

        def add(node: dict[str, Any]) -> int:
            index = len(nodes)
            nodes.append([0, 0.0, False, index, index, node.get("leaf_value", 0.0)])
            if "split_feature" in node:
                threshold = min(node["threshold"], 1e300)
                # A column that was never missing in training has its missing values read as zero.
                missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
                children = add(node["left_child"]), add(node["right_child"])
                nodes[index] = [node["split_feature"], threshold, missing_left, *children, node["internal_value"]]
            return index

        roots = [add(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
        return cls(np.array(roots), *(np.array(column) for column in zip(*nodes, strict=True)))

    @classmethod
    def from_sklearn(cls, estimators: Sequence[Any], values: Sequence[np.ndarray] | None = None) -> Self:
        """`values` gives each tree's node values; by default the tree's own."""
        trees = [estimator.tree_ for estimator in estimators]
        sizes = np.array([tree.node_count for tree in trees])
        roots = sizes.cumsum() - sizes

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        leaf, itself, offset = joined("children_left") < 0, np.arange(sizes.sum()), roots.repeat(sizes)
        return cls(
            roots=roots,
            feature=np.where(leaf, 0, joined("feature")),
            threshold=np.where(leaf, 0.0, np.minimum(joined("threshold"), 1e300)),
            missing_left=joined("missing_go_to_left").astype(bool),
            left=np.where(leaf, itself, joined("children_left") + offset),
            right=np.where(leaf, itself, joined("children_right") + offset),
            value=joined("value")[:, :, 0] if values is None else np.concatenate(values),
        )

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """(rows, trees): the leaf that each row reaches in each tree."""
        nodes = np.tile(self.roots, (len(x), 1))
        cells, row_starts = np.ascontiguousarray(x).ravel(), np.arange(len(x))[:, None] * x.shape[1]
        while True:
            values = cells[row_starts + self.feature[nodes]]
            goes_left = (values <= self.threshold[nodes]) | (np.isnan(values) & self.missing_left[nodes])
            following = np.where(goes_left, self.left[nodes], self.right[nodes])
            if (following == nodes).all():
                return nodes
            nodes = following

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The sum over trees of the leaves' values."""
        step = max(1, _CELLS_AT_ONCE // len(self.roots))
        parts = [self.value[self.leaves(x[i : i + step])].sum(axis=1) for i in range(0, len(x), step)]
        return np.concatenate([self.value[:0], *parts])
