"""The normal and one-degree chi-square tails, without the cost of importing SciPy."""

import math
from statistics import NormalDist

import numpy as np

normal_quantile = NormalDist().inv_cdf
Z95 = normal_quantile(0.975)


def chi_square_p(statistic: float) -> float:
    """The p-value of a chi-square statistic with one degree of freedom, such as z squared."""
    return math.erfc(math.sqrt(max(statistic, 0.0) / 2))


def adjust_p_values(p: np.ndarray, method: str) -> np.ndarray:
    """By "holm", Benjamini-Hochberg ("bh") or Benjamini-Yekutieli ("by"); "none" leaves them."""
    if method == "none":
        return p
    order, ranks = p.argsort(), np.arange(1, len(p) + 1)
    adjusted = np.empty(len(p))
    if method == "holm":
        adjusted[order] = np.maximum.accumulate(p[order] * ranks[::-1])
    else:
        scaled = p[order] * len(p) / ranks * ((1 / ranks).sum() if method == "by" else 1.0)
        adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(adjusted, 1.0)
