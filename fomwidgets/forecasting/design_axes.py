"""A sweep's design parameters as axes of its Dataset, or folded into one probe for each design."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import xarray as xr

from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.linalg import Array


def label(design: Mapping[str, Any], digits: int = 10) -> str:
    """The name of one design as a probe."""
    texts = {name: f"{x:.{digits}g}" if isinstance(x, float) else x for name, x in design.items()}
    return ", ".join(f"{name} = {text}" for name, text in texts.items())


def designs(axes: Mapping[str, list[Any]]) -> dict[str, dict[str, Any]]:
    """Every combination of the axes' values, by its label."""
    rows = (dict(zip(axes, row, strict=True)) for row in product(*axes.values()))
    return {label(design): design for design in rows}


def axes_of(result: xr.Dataset) -> dict[str, list[Any]]:
    """The values that a sweep, or a slice of one, has of each design parameter."""
    names = json.loads(result.attrs.get("design", "[]"))
    return {name: result[name].values.ravel().tolist() for name in names}


def unfolded(result: xr.Dataset, axes: Mapping[str, Array]) -> xr.Dataset:
    """Replace the probe axis, which runs over the product of `axes`, by those."""
    if taken := [name for name in axes if name in result.variables or name in result.dims]:
        raise InputError(f"The result already has {quoted(taken)}. Rename the design parameter.")
    sizes = {name: len(values) for name, values in axes.items()}
    swept = [str(name) for name, array in result.data_vars.items() if "probe" in array.dims]
    variables = {name: _reshaped(result.variables[name], ["probe"], sizes) for name in swept}
    attrs = {"design": json.dumps(list(axes), ensure_ascii=False), "swept": " ".join(swept)}
    return result.drop_dims("probe").assign(variables).assign_coords(axes).assign_attrs(attrs)


def folded(result: xr.Dataset) -> xr.Dataset:
    """The inverse of `unfolded`, for a slice too. Any other result comes back as it is."""
    axes = axes_of(result)
    if not axes:
        return result
    present, swept = [name for name in axes if name in result.dims], result.attrs["swept"].split()
    variables = {name: _reshaped(result.variables[name], present, {"probe": -1}) for name in swept}
    flat = result.drop_vars([*swept, *axes]).assign(variables)
    flat.attrs = {key: x for key, x in result.attrs.items() if key not in ("design", "swept")}
    return flat.assign_coords(probe=list(designs(axes)))


def _reshaped(array: xr.Variable, old: Sequence[str], new: Mapping[str, int]) -> xr.Variable:
    """The array with axes of these `new` sizes, first, in place of the `old` axes."""
    array = array.transpose(*old, ...)
    sizes = {**new, **{str(dim): size for dim, size in array.sizes.items() if dim not in old}}
    return xr.Variable(list(sizes), array.values.reshape(*sizes.values()), array.attrs)
