"""What fitted factors are for: recommending, finding similar items, and saying why."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from hwlib.als import kernels
from hwlib.als.inputs import Labelled, check_ratings, positions
from hwlib.als.settings import Settings, evidence
from hwlib.linear.inputs import as_floats, check_count
from hwlib.linear.results import warn
from hwlib.runtime import each_block, progress

if TYPE_CHECKING:
    import pandas as pd


class Validation(NamedTuple):
    """The settings that `fit` chose, by name, and the mean NDCG@10 on the ratings it held out."""

    chosen: tuple[str, ...]
    ndcg: float
    popularity: float


@dataclass(frozen=True, eq=False, repr=False)
class Ranker:
    """Ranks items by the scores X Y. `users` and `items` name X's rows and Y's columns.

    `boost` adds that much to the most-rated item's score, and to the others in proportion to their
    numbers of ratings. A user whose factors are all zero is offered the most-rated items.
    """

    X: np.ndarray
    Y: np.ndarray
    rated: sparse.csr_array
    users: Any
    items: Any
    boost: float = field(default=0.0, kw_only=True)

    def __repr__(self) -> str:
        m, n = self.rated.shape
        return f"{type(self).__name__}: {m:,} users, {n:,} items, {self.rated.nnz:,} ratings"

    def recommend(
        self, user: Any, k: int = 10, *, items: Any = None, include_seen: bool = False
    ) -> pd.Series:
        """A user's k best scores by item id, among `items` or among all.

        Items that the user has rated are left out, unless `include_seen`. Where the factors say
        nothing about the user, the Series is named "popularity" and holds numbers of ratings.
        """
        x, ratings = self._user(user)
        allowed = self._allowed(items)
        if not include_seen:
            allowed = np.setdiff1d(allowed, ratings.indices, assume_unique=True)
        if not x.any():
            return self._best(self._counts, allowed, k, "popularity")
        return self._best(x @ self.Y + self.boost * self._popularity, allowed, k, "score")

    def recommend_many(
        self, users: Any = None, k: int = 10, *, items: Any = None, include_seen: bool = False
    ) -> pd.DataFrame:
        """A table of user, rank, item and score, for a list of user ids or for everyone.

        A user who is offered the most-rated items, for want of factors, has NaN for a score.
        """
        import pandas as pd

        rows = np.arange(len(self.X)) if users is None else self._positions("user", users)
        columns, scores = self.top(rows, k, self._allowed(items), include_seen)
        row, rank = np.nonzero(scores > -np.inf)
        scores[~self.X[rows].any(axis=1)] = np.nan
        user, item = self._ids["user"][rows[row]], self._ids["item"][columns[row, rank]]
        return pd.DataFrame(
            {"user": user, "rank": rank + 1, "item": item, "score": scores[row, rank]}
        )

    def top(
        self, rows: np.ndarray, k: int, allowed: Any = slice(None), include_seen: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The columns and scores of each row's k best allowed items; -inf where they run out."""
        check_count("k", k)
        columns = np.arange(self.Y.shape[1])[allowed]
        # Popularity is one more factor, so that one product gives the whole score.
        X = np.column_stack([self.X[rows], np.where(self.X[rows].any(axis=1), self.boost, 1)])
        Y = np.vstack([self.Y[:, allowed], self._popularity[allowed]])
        X, Y = X.astype(np.float32), Y.astype(np.float32, copy=False)
        seen = self.rated[rows][:, allowed]
        best = np.empty((len(rows), min(k, len(columns))), np.int64)
        values = np.empty(best.shape, np.float32)

        def work(block: slice) -> None:
            scores = X[block] @ Y
            if not include_seen:
                scores[seen[block].nonzero()] = -np.inf
            kernels.top(scores, best[block], values[block])
            bar.update(len(scores))

        if best.size:
            size = max(2**21 // len(columns), 16)
            with progress(None, "Recommending", total=len(rows), unit="user") as bar:
                each_block(work, [slice(row, row + size) for row in range(0, len(rows), size)])
        return columns[best], values

    def _user(self, user: Any) -> tuple[np.ndarray, sparse.csr_array]:
        rows = self._positions("user", [user])
        return self.X[rows[0]], self.rated[rows]

    def _allowed(self, items: Any) -> np.ndarray:
        if items is None:
            return np.arange(self.Y.shape[1])
        found = self._positions("item", items, strict=False)
        return np.unique(found[found >= 0])

    def _best(self, scores: np.ndarray, allowed: np.ndarray, k: int, name: str) -> pd.Series:
        check_count("k", k)
        return self._by_item(scores[allowed], allowed, name).nlargest(k)

    def _by_item(self, values: np.ndarray, columns: np.ndarray, name: str) -> pd.Series:
        import pandas as pd

        return pd.Series(values, self._ids["item"][columns], float, name)

    def _positions(self, kind: str, ids: Any, strict: bool = True) -> np.ndarray:
        """Where the ids are. An unknown one is an error if `strict`, and else -1 and a warning."""
        if np.isscalar(ids):
            raise ValueError(f"{kind}s must be a list of ids, such as [{ids!r}]")
        known, ids = self._ids[kind], list(ids)
        found = positions(ids, known)
        unknown = [ids[j] for j in np.flatnonzero(found < 0)]
        if unknown and strict:
            raise ValueError(f"unknown {kind} {unknown[0]!r}; the first is {known[:1].item()!r}")
        if unknown:
            shown = ", ".join(map(repr, unknown[:10])) + ", …" * (len(unknown) > 10)
            warn(f"left out {len(unknown):,} unknown of {len(ids):,} {kind}s: {shown}", UserWarning)
        return found

    @cached_property
    def _ids(self) -> dict[str, pd.Index]:
        import pandas as pd

        return {
            "user": pd.Index(self.users, name="user"),
            "item": pd.Index(self.items, name="item"),
        }

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.rated.indices, minlength=self.Y.shape[1])

    @cached_property
    def _popularity(self) -> np.ndarray:
        return (self._counts / self._counts.max(initial=1)).astype(np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Ranker):
    """Fitted factors X (m × f) and Y (f × n), the strongest first, and the loss by iteration.

    Wherever one user is asked for, a new user's ratings, `{item id: rating}`, will do as well.
    """

    lam: float
    alpha: float
    losses: np.ndarray
    epsilon: float | None = None
    validation: Validation | None = None

    def __repr__(self) -> str:
        settings = f"{self.factors} factors, lam {self.lam:g}, alpha {self.alpha:g}"
        if self.epsilon:
            settings += f" on log(1 + r / {self.epsilon:g})"
        if self.boost:
            settings += f", boost {self.boost:g}"
        lines = [
            super().__repr__(),
            f"{settings}: loss {self.losses[-1]:.6g} after {len(self.losses)} iterations",
        ]
        if self.validation:
            chosen, ndcg, popularity = self.validation
            lines.append(
                f"Chose {', '.join(chosen)}: "
                f"validation NDCG@10 {ndcg:.3f}, against {popularity:.3f} for popularity"
            )
        return "\n".join(lines)

    @property
    def factors(self) -> int:
        return len(self.Y)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments with which `fit` makes this model without a search."""
        return Settings(self.factors, self.lam, self.alpha, self.epsilon, self.boost)._asdict()

    def similar(self, item: Any, k: int = 10) -> pd.Series:
        """The k other items whose factors have the largest cosine with this item's."""
        (i,) = self._positions("item", [item])
        lengths = np.linalg.norm(self.Y, axis=0)
        if not lengths[i]:
            raise ValueError(f"item {item!r} has no ratings to go by: its factors are all zero")
        cosines = (self.Y[:, i] / lengths[i]) @ self.Y / np.where(lengths > 0, lengths, 1)
        others = np.flatnonzero(lengths)
        return self._best(cosines, others[others != i], k, "similarity")

    def fold_in(self, ratings: Any) -> np.ndarray:
        """The exact factors x_u for `{item id: rating}`, or for a row of n ratings. Y stays put."""
        return self._shares(self._row(ratings)).sum(axis=1)

    def explain(self, user: Any, item: Any) -> pd.Series:
        """Split an item's score over the items that the user rated, the largest part first.

        The parts add up to the score of the user's exact factors, `fold_in`, and share any boost
        equally. For a user in the training data, the score from X tends to that as the fit
        converges.
        """
        (i,), (_, ratings) = self._positions("item", [item]), self._user(user)
        boost = self.boost * float(self._popularity[i]) / max(ratings.nnz, 1)
        parts = self._by_item(self.Y[:, i] @ self._shares(ratings) + boost, ratings.indices, "part")
        return parts.sort_values(ascending=False, kind="stable")

    def _user(self, user: Any) -> tuple[np.ndarray, sparse.csr_array]:
        if hasattr(user, "keys"):
            row = self._row(user)
            return self._shares(row).sum(axis=1), row
        if isinstance(user, list) or np.ndim(user):
            raise ValueError("user must be one id or {item id: rating}; see also recommend_many")
        return super()._user(user)

    def _row(self, ratings: Any) -> sparse.csr_array:
        n = self.Y.shape[1]
        if hasattr(ratings, "keys") and not sparse.issparse(ratings):
            columns = self._positions("item", ratings.keys(), strict=False)
            values = as_floats("ratings", [value for _, value in ratings.items()])[columns >= 0]
            columns = columns[columns >= 0]
            if len(set(columns)) < len(columns):
                raise ValueError("ratings names an item twice")
            ratings = sparse.csr_array((values, columns, [0, len(columns)]), (1, n))
        row = ratings if sparse.issparse(ratings) else np.asanyarray(ratings)
        if row.shape not in [(n,), (1, n)]:
            raise ValueError(
                f"ratings must be {{item id: rating}} or a row of {n:,}, not of shape {row.shape}"
            )
        return check_ratings(Labelled(row.reshape(1, n), ["(new)"], self.items), "ratings").matrix

    def _shares(self, ratings: sparse.csr_array) -> np.ndarray:
        """The terms of x_u' = Σ_j (Y C_u Y' + lam I)⁻¹ y_j c_uj, a column for each rated item j."""
        Y_u = self.Y[:, ratings.indices].astype(float)
        d = self.alpha * evidence(ratings.data, self.epsilon)
        A = self._gram + (Y_u * d) @ Y_u.T + self.lam * np.eye(len(Y_u))
        return np.linalg.pinv(A, hermitian=True) @ Y_u * (1 + d)  # A may be singular at lam = 0

    @cached_property
    def _gram(self) -> np.ndarray:
        Y = self.Y.astype(float)
        return Y @ Y.T
