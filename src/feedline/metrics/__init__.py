"""Exact scores for recommenders, click models and rankers, from NumPy arrays or tensors."""

from feedline.metrics.by_group import auc, ndcg
from feedline.metrics.ranking import Ranking
from feedline.metrics.true_ranks import ranks

__all__ = ["Ranking", "auc", "ndcg", "ranks"]
