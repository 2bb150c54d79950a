"""Trees and their ensembles: grown by scikit-learn, stored and evaluated as plain arrays."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.models.base import Model

MAX_TREES = 5000
MAX_DEPTH = 1000


class TreeModel(Model):
    """An offset plus the leaves of several trees.

    `nodes_` has the rows channel, threshold, left child, right child and value. A leaf is its own
    child. X is first brought to a standard size, because scikit-learn takes values that differ by
    under 1e-7 for equal, and derivative spectra can be smaller than that.
    """

    mean_: Array = learned()
    size_: float = learned()
    nodes_: Array = learned()
    roots_: Array = learned()
    offset_: float = learned()

    def grow(self, X: Any, y: Array) -> tuple[Sequence[Any], float]:
        """Give scikit-learn trees for centred y, and the weight of each one's leaves."""
        raise NotImplementedError

    def _standard(self, X: Array) -> Any:
        return ((X - self.mean_) / self.size_).astype(np.float32)

    def learn(self, X: Array, y: Array) -> None:
        self.mean_, self.size_ = X.mean(axis=0), float(np.sqrt(X.var(axis=0).mean()) or 1.0)
        self.offset_, y_size = float(y.mean()), y.std() or 1.0
        trees, weight = self.grow(self._standard(X), (y - self.offset_) / y_size)
        self.roots_ = np.cumsum([0.0] + [grown.tree_.node_count for grown in trees[:-1]])
        tables = []
        for root, grown in zip(self.roots_, trees, strict=True):
            tree = grown.tree_
            leaf, own = tree.children_left < 0, np.arange(tree.node_count)
            children = root + np.where(leaf, own, [tree.children_left, tree.children_right])
            values = tree.value.ravel() * weight * y_size
            tables.append([np.where(leaf, 0, tree.feature), tree.threshold, *children, values])
        self.nodes_ = np.hstack(tables)

    def prepare(self) -> None:
        self.links_ = self.nodes_[[0, 2, 3]].astype(np.intp)

    def apply(self, X: Array) -> Array:
        channel, left, right = self.links_
        standard, rows = self._standard(X), np.arange(len(X))[:, None]
        at = np.tile(self.roots_.astype(np.intp), (len(X), 1))
        for _ in range(len(channel)):
            below = standard[rows, channel[at]] <= self.nodes_[1, at]
            at, before = np.where(below, left[at], right[at]), at
            if np.array_equal(at, before):
                break
        predicted: Array = self.nodes_[4, at].sum(axis=1) + self.offset_
        return predicted


class Tree(TreeModel, name="tree"):
    """One regression tree."""

    depth: int | None = None
    choices: ClassVar[dict[str, Sequence[float]]] = {"depth": [2, 4, 8]}

    def check(self) -> None:
        self.require(1 <= self.setting("depth") <= MAX_DEPTH, f"depth must be 1 to {MAX_DEPTH}")

    def grow(self, X: Any, y: Array) -> tuple[Sequence[Any], float]:
        from sklearn.tree import DecisionTreeRegressor

        tree = DecisionTreeRegressor(max_depth=self.setting("depth"), random_state=self.seed)
        return [tree.fit(X, y)], 1.0


class Ensemble(TreeModel):
    trees: int = 100

    def check(self) -> None:
        self.require(1 <= self.trees <= MAX_TREES, f"trees must be from 1 to {MAX_TREES}")


class Forest(Ensemble, name="forest"):
    """A random forest: bagged trees that try a few channels at each split."""

    channels_tried: ClassVar[str | None] = "sqrt"

    def grow(self, X: Any, y: Array) -> tuple[Sequence[Any], float]:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(
            self.trees, max_features=self.channels_tried, random_state=self.seed
        )
        return forest.fit(X, y).estimators_, 1 / self.trees


class Bagging(Forest, name="bagging"):
    """The mean of full trees, each grown on a bootstrap sample."""

    trees: int = 25
    channels_tried: ClassVar[str | None] = None


class Boosting(Ensemble, name="boosting"):
    """Gradient-boosted shallow trees."""

    trees: int = 200
    rate: float = 0.05
    depth: int = 3

    def check(self) -> None:
        super().check()
        self.require(0 < self.rate <= 1, "the rate must be above 0, up to 1")
        self.require(1 <= self.depth <= MAX_DEPTH, f"depth must be 1 to {MAX_DEPTH}")

    def grow(self, X: Any, y: Array) -> tuple[Sequence[Any], float]:
        from sklearn.ensemble import GradientBoostingRegressor

        boosted = GradientBoostingRegressor(
            n_estimators=self.trees,
            learning_rate=self.rate,
            max_depth=self.depth,
            max_features="sqrt",
            init="zero",
            random_state=self.seed,
        )
        return list(boosted.fit(X, y).estimators_[:, 0]), self.rate
