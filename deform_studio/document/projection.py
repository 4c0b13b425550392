"""Laying out vectors on a plane, so that similar ones lie together."""

import numpy as np


def tsne(vectors: np.ndarray) -> np.ndarray:
    """Places (n, 2) for vectors (n, d). The same vectors always get the same places."""
    from sklearn.manifold import TSNE

    distinct, rows = np.unique(vectors, axis=0, return_inverse=True)
    if len(distinct) < 3 or distinct.shape[1] < 2:
        return np.column_stack([rows, np.zeros(len(rows))])
    perplexity = min(30.0, max(1.0, (len(distinct) - 1) / 3))
    return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(distinct)[rows]
