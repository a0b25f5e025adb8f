"""How much correlated rows are worth, and whether the chains of a run agree.

Each function takes the number of rows in each chain, whose rows follow one another.
"""

import math

import numpy as np

from fomwidgets.core.linalg import Array

_BLOCKS = 400  # rows are summed in about this many blocks, whose correlations are then measured


def variance_of_sum(terms: Array, lengths: Array) -> float:
    """The variance of the sum of `terms`, which have a mean of zero, allowing for autocorrelation.

    Autocovariances are summed in pairs, which must fall and stay positive (Geyer). A chain that lies
    apart from the others is correlated at every lag, so it counts as one sample.
    """
    counts = np.clip(np.round(lengths * _BLOCKS / len(terms)), 1, lengths).astype(int)
    chain, sums = np.repeat(np.arange(len(lengths)), counts), _block_sums(terms, lengths, counts)

    def covariance(lag: int) -> float:
        same = chain[lag:] == chain[: len(chain) - lag]
        return float((sums[lag:] * same) @ sums[: len(sums) - lag])

    total, pair = -covariance(0), math.inf
    for lag in range(0, counts.max(), 2):
        pair = min(pair, covariance(lag) + covariance(lag + 1))
        if pair <= 0:
            break
        total += 2 * pair
    return max(total, covariance(0) / 2)


def split_r_hat(deviations: Array, weights: Array, lengths: Array) -> float:
    """√(1 + the variance between the chains' halves / that within them). It is 1 once they agree."""
    counts = np.minimum(lengths, 2)
    mass, first, second = (_block_sums(weights * deviations**n, lengths, counts) for n in range(3))
    between = float((first**2 / mass).sum())
    within = float(second.sum()) - between
    if len(mass) < 2 or not between:
        return 1.0
    return math.sqrt(1 + between * len(mass) / (len(mass) - 1) / within) if within > 0 else math.inf


def _block_sums(terms: Array, lengths: Array, counts: Array) -> Array:
    """The sums over this many equal blocks of each chain."""
    place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    first, length, count = np.repeat([np.cumsum(lengths) - lengths, lengths, counts], counts, 1)
    return np.add.reduceat(terms, first + place * length // count)
