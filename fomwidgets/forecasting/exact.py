"""The exact law of the future ln B01, for nested models with Gaussian priors.

Choose coordinates in which today's posterior under M1 has unit covariance and the probe's gain is
diagonal. In these *modes* the gain is g, and today's mean lies η from the null. Then

    ln B01 = c − ½ Σ y²,    y ~ N(η / √(1 + g), g / (1 + g))   under M0,
                            y ~ N(η √(1 + g), g)               under M1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fomwidgets.core import jeffreys, linalg
from fomwidgets.core.errors import InputError
from fomwidgets.core.jit import kernel, over_rows
from fomwidgets.core.linalg import Array
from fomwidgets.data.base import Nested, Reduced
from fomwidgets.forecasting import quadratic_form

Variables = dict[str, Array]  # of a result, by name

# These are names that no utility can have.
GAIN_AT_NULL, LN_B_AT_NULL = "gain at the null", "ln B01 at the null"


@dataclass(frozen=True)
class Law:
    """Laws of ln B01: `ceiling` c has shape (...); `gain` g and `offset` η have (..., k)."""

    ceiling: Array
    gain: Array
    offset: Array

    def at(self, x: Array) -> tuple[Array, Array, Array]:
        """The density of ln B01 at x, P(ln B01 > x), and E[max(ln B01, x)].

        `x` broadcasts to the shape of each result, (..., 2, m): under M0, then under M1.
        """
        variance, mean = self._normals()
        ceiling = self.ceiling[..., None, None]
        q = np.broadcast_to(2 * (ceiling - x), (*variance.shape[:-1], x.shape[-1]))
        density, above, capped_mean = quadratic_form.evaluate(variance, mean, q)
        return 2 * density, above, ceiling - capped_mean / 2

    def moments(self) -> tuple[Array, Array]:
        """The mean and standard deviation of ln B01, each of shape (..., 2)."""
        variance, mean = self._normals()
        spread = np.sqrt((variance * (variance / 2 + mean**2)).sum(-1))
        return self.ceiling[..., None] - (variance + mean**2).sum(-1) / 2, spread

    def _normals(self) -> tuple[Array, Array]:
        growth = 1 + self.gain
        variance = np.stack([self.gain / growth, self.gain], axis=-2)
        root = np.sqrt(growth)
        return variance, np.stack([self.offset / root, self.offset * root], axis=-2)


def solved(reduced: Reduced, pair: Nested, widths: Array) -> tuple[Array, Law, Variables]:
    """Today's ln B01, shape (widths,); the future's law, shape (probes, widths); and that law as variables.

    Among those, ``mode_axis`` has the matrices that take parameters, measured from the null, to modes.
    """
    information, pull, gain = reduced
    prior_mean = np.array([pair.tested[name].mean - null for name, null in pair.null.items()])
    prior_sigma = widths[:, None] * [prior.sigma for prior in pair.tested.values()]

    # In units of the prior's sigma, the prior's precision is the identity.
    shift = prior_mean / prior_sigma
    try:
        root = np.linalg.cholesky(np.eye(len(prior_mean)) + information * linalg.outer(prior_sigma))
    except np.linalg.LinAlgError:
        raise InputError(
            "The prior is so much wider than today's errors that it is lost in rounding. Narrow it."
        ) from None
    whiten = np.linalg.inv(root)
    offset = (whiten @ (pull * prior_sigma + shift)[..., None])[..., 0]
    ceiling_now = (np.log(root.diagonal(axis1=-2, axis2=-1)) + shift**2 / 2).sum(-1)
    ln_b01_now = ceiling_now - (offset**2).sum(-1) / 2

    factors = (whiten * prior_sigma[:, None, :]) @ linalg.square_root(gain)
    carried = np.concatenate([offset[..., None], root.mT / prior_sigma[:, None, :]], axis=-1)
    carried = np.ascontiguousarray(np.repeat(carried[None], len(gain), axis=0))
    k = len(prior_mean)
    rows = factors.reshape(-1, k, k), carried.reshape(-1, k, k + 1)
    over_rows(_rotate_to_modes, *rows, microseconds=0.015 * k**3)
    gains = (factors**2).sum(-1)
    law = Law(ceiling_now + np.log1p(gains).sum(-1) / 2, gains, carried[..., 0])
    modes = {"mode_gain": gains, "mode_offset": law.offset, "mode_axis": carried[..., 1:]}
    return ln_b01_now, law, {"ln_b01_ceiling": law.ceiling, **modes}


def variables(
    ln_b01_now: Array, law: Law, prior: Array, floors: Array, threshold: float, error: float
) -> Variables:
    """D, E, today's odds and the chance of each band; with errors, if today's ln B01 has an `error`."""
    found = _variables(ln_b01_now, law, prior, floors, threshold)
    if not error:
        return found
    above, below = (
        _variables(ln_b01_now + x, replace(law, ceiling=law.ceiling + x), prior, floors, threshold)
        for x in (error, -error)
    )
    return found | {
        f"{name}_error": np.hypot(above[name] - found[name], below[name] - found[name]) / 2**0.5
        for name in ("decisiveness", "expected_evidence", "ln_b01_now")
    }


def _variables(now: Array, law: Law, prior: Array, floors: Array, threshold: float) -> Variables:
    ln_odds = now + np.log(prior[0] / prior[1])
    model_probability = np.exp(-np.logaddexp(0, ln_odds[:, None] * [-1, 1]))

    # The usual threshold is one of Jeffreys' edges: evaluate each point once.
    points = list(dict.fromkeys([*jeffreys.EDGES, -threshold, threshold, *floors.tolist()]))
    column = {point: i for i, point in enumerate(points)}
    _, above, floored_mean = law.at(np.array(points))

    decisive = 1 - above[..., column[-threshold]] + above[..., column[threshold]]
    signed = (model_probability * [1, -1])[:, None, :]
    bands = np.diff(-above[..., : len(jeffreys.EDGES)], prepend=-1, append=0)
    return {
        "decisiveness": (model_probability * decisive).sum(-1).clip(0, 1),
        "expected_evidence": (signed @ floored_mean)[..., 0, [column[x] for x in floors.tolist()]],
        "outcome_probability": bands.clip(0, 1),
        "ln_b01_now": now,
        "model_probability": model_probability,
    }


def with_nearest_law(
    values: Variables, moments: Sequence[tuple[Array, Array]], widths: Array, pair: Nested
) -> Variables:
    """Give a sampled result the modes of the nearest Gaussian problem, for the plane and the special cases.

    That has the `moments` of today's posterior at each width, and the probe's gain at the null. Its
    ceiling is set so that noiseless data from the first model give their true ln B01. D and E never come
    from it.
    """
    values, k = dict(values), len(pair.null)
    null = np.array([*pair.null.values()])
    shift = np.array([prior.mean for prior in pair.tested.values()]) - null
    priors = np.outer(widths, [prior.sigma for prior in pair.tested.values()]) ** -2
    means, covariances = map(np.array, zip(*moments, strict=True))
    precisions = np.linalg.inv(covariances[:, :k, :k])
    pull = linalg.times(precisions, means[:, :k] - null) - priors * shift
    nearest = Reduced(precisions - priors[..., None] * np.eye(k), pull, values.pop(GAIN_AT_NULL))
    _, law, modes = solved(nearest, pair, widths)
    ceiling = values.pop(LN_B_AT_NULL) + (law.offset**2 / (1 + law.gain)).sum(axis=-1) / 2
    highest = values["ln_b01_extent"][..., 1].max(axis=-1)
    ceilings = {"mode_ceiling": ceiling, "ln_b01_ceiling": np.maximum(ceiling, highest)}
    return values | modes | ceilings


@kernel
def _rotate_to_modes(factors: Array, carried: Array) -> None:
    """Rotate the rows of each R in place until R Rᵀ is diagonal, and those of `carried` with them.

    This is one-sided Jacobi, which keeps a weak mode accurate beside one that is 1e16 times as strong.
    """
    k = factors.shape[1]
    for row in range(len(factors)):
        r = factors[row]
        for _sweep in range(40):
            settled = True
            for i in range(k):
                for j in range(i):
                    ii = jj = ij = 0.0
                    for n in range(k):
                        ii += r[i, n] * r[i, n]
                        jj += r[j, n] * r[j, n]
                        ij += r[i, n] * r[j, n]
                    if ij * ij <= 1e-28 * (ii + 1e-12) * (jj + 1e-12):
                        continue
                    settled = False
                    cot = (jj - ii) / (2 * ij)
                    tan = math.copysign(1 / (abs(cot) + math.sqrt(1 + cot * cot)), cot)
                    cos = 1 / math.sqrt(1 + tan * tan)
                    sin = cos * tan
                    for rows in r, carried[row]:
                        for n in range(rows.shape[1]):
                            a, b = rows[i, n], rows[j, n]
                            rows[i, n], rows[j, n] = cos * a - sin * b, sin * a + cos * b
            if settled:
                break
