"""The rows to be fitted, once they have been checked."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hwlib.linear.inputs import Matrix, check_vector, check_X
from hwlib.linear.labels import Names, check_row_order


@dataclass(frozen=True)
class Data:
    """Checked rows, with their sample weights if they have any."""

    X: Matrix
    y: np.ndarray
    weights: np.ndarray | None
    names: Names

    @classmethod
    def checked(cls, X: Any, y: Any, sample_weight: Any, narrow: bool = False) -> Self:
        """`narrow` keeps a float32 X as it is. Sums and products of it are still in float64."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        if sample_weight is None:
            X, names = check_X(X, finite=False, narrow=narrow)  # `Design` will see to that
        else:
            X, names = check_X(X)
            sample_weight = check_vector("sample_weight", sample_weight, X.shape[0], True)
        return cls(X, check_vector("y", y, X.shape[0]), sample_weight, names)

    @property
    def total(self) -> float:
        """The number of rows, each counted by its weight."""
        return len(self.y) if self.weights is None else self.weights.sum()

    def rows(self, index: np.ndarray) -> "Data":
        weights = None if self.weights is None else self.weights[index]
        by_columns = isinstance(self.X, np.ndarray) and self.X.flags.f_contiguous
        X = self.X.T.take(index, axis=1).T if by_columns else self.X[index]  # in the same order
        if not isinstance(X, np.ndarray):
            X.sort_indices()
        return Data(X, self.y[index], weights, self.names)
