"""The linear growth D of matter that all clusters, and its rate f = d ln D / d ln a.

    df / d ln a = 3/2 Ω_m(a) − f² − (2 + d ln H / d ln a) f

D tends to a at early times. Radiation and the neutrinos' motion are left out: they change the growth
in nearly the same way whatever the dark energy is, and the templates from CAMB hold that.
"""

import math
from functools import lru_cache, partial

import numpy as np

from fomwidgets.core.jit import kernel, over_rows
from fomwidgets.core.linalg import Array

_LN_A = -np.array([5.3, 4.5, 3.7, 3, 2.4, 1.9, 1.5, 1.2, 0.95, 0.75, 0.55, 0.35, 0.17, 0])


def growth(points: Array, redshifts: tuple[float, ...]) -> Array:
    """ln D and f, shape (2, N, redshifts), at `points` in `background.PARAMETERS`, shape (N, 7 or more)."""
    nodes, places = _steps(redshifts)
    rows, out = np.array(points[:, :6], float, order="C"), np.empty((len(points), 2, len(nodes)))
    over_rows(partial(_integrate, nodes), rows, out, microseconds=0.04 * len(nodes))
    return out[..., places].swapaxes(0, 1)


@lru_cache(maxsize=64)
def _steps(redshifts: tuple[float, ...]) -> tuple[Array, Array]:
    wanted = -np.log1p(redshifts)
    nodes = np.union1d(_LN_A, wanted)
    return nodes, np.searchsorted(nodes, wanted)


@kernel
def _integrate(ln_a: Array, points: Array, out: Array) -> None:
    """Runge and Kutta's fourth-order rule, from node to node."""
    for row in range(len(points)):
        source, drag = _terms(points[row], ln_a[0])
        ln_d, f = ln_a[0], abs(source / 1.5) ** 0.55
        out[row, 0, 0], out[row, 1, 0] = ln_d, f
        for n in range(1, len(ln_a)):
            step = ln_a[n] - ln_a[n - 1]
            k1 = source - f * (f + drag)
            source, drag = _terms(points[row], ln_a[n] - step / 2)
            f2 = f + step / 2 * k1
            k2 = source - f2 * (f2 + drag)
            f3 = f + step / 2 * k2
            k3 = source - f3 * (f3 + drag)
            source, drag = _terms(points[row], ln_a[n])
            f4 = f + step * k3
            ln_d += step / 6 * (f + 2 * f2 + 2 * f3 + f4)
            f += step / 6 * (k1 + 2 * k2 + 2 * k3 + source - f4 * (f4 + drag))
            out[row, 0, n], out[row, 1, n] = ln_d, f


@kernel
def _terms(point: Array, ln_a: float) -> tuple[float, float]:
    """3/2 Ω_m(a), and 2 + d ln H / d ln a."""
    matter, omegak, w0, wa = point[0] / point[2] ** 2, point[3], point[4], point[5]
    a = math.exp(ln_a)
    dark = (1 - matter - omegak) * math.exp(-3 * (w0 + wa) * ln_a - 3 * wa * (1 - a))
    total = matter + omegak * a + dark
    pressure = (w0 + wa * (1 - a)) * dark - omegak * a / 3
    return 1.5 * matter / total, 0.5 - 1.5 * pressure / total
