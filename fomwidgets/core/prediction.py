"""A probe's predictions at any parameters, by following its recipe."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from fomwidgets.core import linalg, recipe
from fomwidgets.core.equation_of_state import HISTORY
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import expressed, fiducial_values, varies
from fomwidgets.core.ties import history_in

Values = Mapping[str, Array]


def is_plain(probe: Fisher) -> bool:
    """Whether a probe is only a matrix. No model survives taking a prior out of its matrix."""
    return probe.step is None or probe.step.operation == "without_priors"


def has_model(probe: Fisher) -> bool:
    """Whether any part of a probe has a nonlinear model."""
    return any(part.step and part.step.operation == "model" for part in recipe.walk(probe))


def follows_history(probe: Fisher) -> bool:
    """Whether every part of a probe that feels dark energy follows any w(a)."""
    if is_plain(probe):
        return {"w0", "wa"}.isdisjoint(probe.names)
    assert probe.step is not None
    if probe.step.operation == "model":
        return hasattr(probe.step.arguments[0], "takes_history")
    return all(map(follows_history, probe.step.operands))


def at_history(model: Any, points: Array, history: Array | None) -> Array:
    """A model's values. One that does not take the history of a w(a) sees only the matched w0 and wa."""
    return (
        model(points, history)
        if history is not None and hasattr(model, "takes_history")
        else model(points)
    )


def predict(probe: Fisher, values: Values) -> Array:
    """The probe's predictions in units of its noise, shape (N, m), up to a constant.

    `values`, each of shape (N,), must hold its parameters or others from which they follow.
    """
    step = probe.step
    if step is None or is_plain(probe):
        return _points(probe, values) @ _root(probe)
    if step.operation == "model":
        return at_history(step.arguments[0], _points(probe, values), history_in(values))
    first = step.operands[0]
    match step.operation:
        case "sum":
            return np.hstack([predict(operand, values) for operand in step.operands])
        case "scale":
            return math.sqrt(step.arguments[0]) * predict(first, values)
        case "rename":
            own = expressed(values, probe.names)
            old_and_new = zip(first.names, probe.names, strict=True)
            return predict(first, {old: own[new] for old, new in old_and_new} | _history(values))
        case "fix" | "fix_at":
            return predict(first, _with_others(probe, values))
        case "keep":
            predictions, basis = predict(first, _with_others(probe, values)), _absorbed(probe)
            return predictions - predictions @ basis @ basis.T
    return predict(first, values)


def is_straight(probe: Fisher, values: Values, coordinates: Array) -> bool:
    """Whether the predictions at these `values` are linear in the `coordinates`, shape (N, n)."""
    with np.errstate(all="ignore"):
        found = predict(probe, values)
    if not np.isfinite(found).all():
        return False
    found, centered = found - found.mean(axis=0), coordinates - coordinates.mean(axis=0)
    basis = np.linalg.qr(centered)[0]
    return bool(
        np.abs(found - basis @ (basis.T @ found)).max() < 1e-5 + 1e-10 * np.abs(found).max()
    )


def _history(values: Values) -> dict[str, Array]:
    return {name: values[name] for name in HISTORY if name in values}


def _points(probe: Fisher, values: Values) -> Array:
    own, size = expressed(values, probe.names), len(next(iter(values.values())))
    # A parameter with no value is one that the probe was said not to depend on.
    return np.column_stack([own[name] if name in own else np.zeros(size) for name in probe.names])


def _with_others(probe: Fisher, values: Values) -> dict[str, Array]:
    """The values of what a probe keeps of its operand, with the rest where it left them."""
    own = expressed(values, probe.names)
    kept = {name: column for name, column in own.items() if varies(name, probe.names)}
    size = len(next(iter(values.values())))
    return (
        kept
        | _history(values)
        | {name: np.full(size, value) for name, value in _left_at(probe).items()}
    )


@lru_cache(maxsize=1024)
def _left_at(probe: Fisher) -> dict[str, float]:
    assert probe.step is not None
    if probe.step.operation == "fix_at":
        return probe.step.arguments[0]
    [whole] = probe.step.operands
    centers = fiducial_values(whole.names, whole.centers)
    return {name: value for name, value in centers.items() if name not in probe.names}


@lru_cache(maxsize=1024)
def _root(probe: Fisher) -> Array:
    return linalg.square_root(probe.matrix)


@lru_cache(maxsize=1024)
def _absorbed(probe: Fisher) -> Array:
    """Orthonormal directions in the data that the marginalized parameters can mimic at the center."""
    assert probe.step is not None
    [whole] = probe.step.operands
    centers = fiducial_values(whole.names, whole.centers)
    point = np.array([centers[name] for name in whole.names])
    diagonal = whole.matrix.diagonal()
    free = [i for i, name in enumerate(whole.names) if name not in probe.names and diagonal[i] > 0]
    sigma = diagonal[free] ** -0.5
    steps = np.clip(0.01 * np.abs(point[free]), 1e-3 * sigma, 0.1 * sigma)
    shifts = steps[:, None] * np.eye(len(point))[free]
    points = np.vstack([point, point + shifts, point - shifts])
    above, below = np.split(predict(whole, dict(zip(whole.names, points.T, strict=True)))[1:], 2)
    # The matrix says which combinations count: the differences have noise along the others.
    sizes, combinations = np.linalg.eigh(whole.matrix[np.ix_(free, free)] * linalg.outer(sigma))
    slopes = (above - below).T * (sigma / steps)
    return np.linalg.qr(slopes @ combinations[:, sizes > 1e-10])[0]
