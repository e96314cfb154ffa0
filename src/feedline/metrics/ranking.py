"""Hit rate, recall, NDCG and MRR of a full ranking, summed over batches and ranks."""

from __future__ import annotations

import sys
from collections.abc import Iterable

import numpy as np

from feedline.columns.column import Array
from feedline.metrics.arrays import Tensor, on_host
from feedline.metrics.true_ranks import ranks_of_lists
from feedline.runtime.arguments import boolean, whole_number
from feedline.runtime.errors import WrongArgument

FIGURES = ("hit", "recall", "ndcg", "mrr")


class Ranking:
    """Sums up the hit rate, recall, NDCG and MRR of a full ranking, batch by batch.

    `a + b` is a new Ranking with the rows of both.

    Args:
        k: One cut-off, or a list of them.

    Examples:
        >>> ranking = Ranking(k=[1, 2])
        >>> ranking.update([[0.9, 0.5, 0.7], [0.1, 0.2, 0.3]], [2, 2])
        >>> ranking.result()["hit@1"], ranking.result()["mrr@2"]
        (0.5, 0.75)
    """

    def __init__(self, k: int | Iterable[int]) -> None:
        given = k if isinstance(k, Iterable) else [k]
        self._cutoffs = tuple(
            dict.fromkeys(whole_number("k", n, least=1, most=2**40) for n in given)
        )
        if not self._cutoffs:
            raise WrongArgument("k must list at least one cut-off, such as [10, 20]")
        # The sum of each figure at each cut-off, and then the number of rows.
        self._sums: Array = np.zeros(len(self._cutoffs) * len(FIGURES) + 1)

    def update(
        self, scores: Tensor, true: Tensor, *, exclude: Tensor = None, valid: Tensor = None
    ) -> None:
        """Add a batch of rows, which are ranked as by `ranks`.

        Args:
            scores: [rows, items], where column i has the score of id i.
            true: [rows], or a `Ragged` of several items a row. A repeated one counts once, and a
                row without one is left out.
            exclude: A `Ragged` or `Padded` of the items that do not compete in each row.
            valid: [rows] booleans, false for rows to leave out, as a Loader's `tail="pad"` gives.

        Examples:
            >>> ranking = Ranking(k=1)
            >>> ranking.update([[0.9, 0.5], [0.9, 0.5]], [0, 1], valid=[True, False])
            >>> ranking.result()["hit@1"]
            1.0
        """
        valid = None if valid is None else on_host(valid).astype(bool)
        found = ranks_of_lists(scores, true, exclude, valid)
        rows = np.arange(len(found.lengths)).repeat(found.lengths)
        # Items of a row share a rank only if they are the same item.
        rows, ranks = np.unique(np.stack([rows, found.values]), axis=1)
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        counts, best = np.diff(firsts, append=len(rows)), ranks[firsts]
        ideals = np.cumsum(1 / np.log2(np.arange(counts.max(initial=0)) + 2))
        sums = []
        for cutoff in self._cutoffs:
            hits, ideal = ranks <= cutoff, ideals[np.minimum(counts, cutoff) - 1]
            sums += [
                np.sum(best <= cutoff),
                np.sum(hits / counts.repeat(counts)),
                np.sum(hits / np.log2(ranks + 1) / ideal.repeat(counts)),
                np.sum((best <= cutoff) / best),
            ]
        self._sums = self._sums + np.array([*sums, len(firsts)])

    def result(self, *, distributed: bool = True) -> dict[str, float]:
        """Compute the means over all rows so far.

        Args:
            distributed: Whether to count the rows of all ranks under `torch.distributed`. Every
                rank must then make this call.

        Returns:
            For each cut-off k, such as 10, the mean of `"hit@10"` (1 if a true item is among the
                first k), `"recall@10"` (the share of the row's true items that are), `"ndcg@10"`
                (the sum of 1 / log2(rank + 1) over those, divided by that of the best ranking) and
                `"mrr@10"` (1 / the best rank, if that is at most k).

        Examples:
            >>> ranking = Ranking(k=3)
            >>> ranking.update([[0.9, 0.5, 0.7, 0.1]], [1])
            >>> {name: round(mean, 2) for name, mean in ranking.result().items()}
            {'hit@3': 1.0, 'recall@3': 1.0, 'ndcg@3': 0.5, 'mrr@3': 0.33}
        """
        *sums, rows = _over_ranks(self._sums) if boolean("distributed", distributed) else self._sums
        if not rows:
            raise ValueError("there is no result, since no row with a true item was added")
        names = (f"{figure}@{cutoff}" for cutoff in self._cutoffs for figure in FIGURES)
        return {name: float(total / rows) for name, total in zip(names, sums, strict=True)}

    def __add__(self, other: Ranking) -> Ranking:
        if not isinstance(other, Ranking):
            return NotImplemented
        if other._cutoffs != self._cutoffs:
            raise ValueError(f"one Ranking has k={self._cutoffs}, and the other {other._cutoffs}")
        both = Ranking(self._cutoffs)
        both._sums = self._sums + other._sums
        return both


def _over_ranks(sums: Array) -> Array:
    torch = sys.modules.get("torch")
    if not (torch and torch.distributed.is_available() and torch.distributed.is_initialized()):
        return sums
    device = "cuda" if torch.distributed.get_backend() == "nccl" else "cpu"
    torch.distributed.all_reduce(total := torch.tensor(sums, device=device))
    return on_host(total)
