"""The metrics by brute force."""

import math


def ranks(scores, true, exclude):
    """For one row. The worst order for the model: among ties, true items come last."""
    rivals = [item for item in range(len(scores)) if item in true or item not in exclude]
    order = sorted(rivals, key=lambda item: (-scores[item], item in true, item))
    return [order.index(item) + 1 for item in true]


def figures(ranks, k):
    """For one row, from the ranks of its distinct true items."""
    ideal = sum(1 / math.log2(place + 2) for place in range(min(len(ranks), k)))
    return {
        f"hit@{k}": float(min(ranks) <= k),
        f"recall@{k}": sum(rank <= k for rank in ranks) / len(ranks),
        f"ndcg@{k}": sum(1 / math.log2(rank + 1) for rank in ranks if rank <= k) / ideal,
        f"mrr@{k}": (min(ranks) <= k) / min(ranks),
    }


def ndcg(scores, relevance, k):
    """For one query."""

    def gained(grades):
        return sum((2**grade - 1) / math.log2(place + 2) for place, grade in enumerate(grades[:k]))

    shown = [grade for _, grade in sorted(zip((-s for s in scores), relevance, strict=True))]
    return gained(shown) / gained(sorted(relevance, reverse=True)) if any(relevance) else 1
