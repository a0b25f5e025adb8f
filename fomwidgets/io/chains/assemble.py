"""From a `Run` to a `Chain`: check the rows, cut the burn-in, weigh, and translate the names."""

import numpy as np

from fomwidgets.chains.chain import Chain
from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import EV_PER_OMEGA_NU
from fomwidgets.io import names as spellings
from fomwidgets.io.chains import columns, priors
from fomwidgets.io.chains.burn_in import drop_spare_chains, settle_kind, without_burn_in
from fomwidgets.io.chains.densities import Densities, densities
from fomwidgets.io.chains.run import Kind, Run


def assemble(run: Run, names: columns.Names, burn_in: float | None) -> Chain:
    """Make the chain. The run gives up its rows, so that memory holds them at most twice."""
    names = columns.find_weights(run, names)
    parameters = columns.parameter_columns(run.columns)
    if not parameters:
        raise InputError(f"None of its columns is a parameter: {quoted(run.columns)}. Add some.")
    ours = columns.rename(spellings.for_chain(parameters, run.spellings, run.labels), names)
    _check_rows(run, [name for name in parameters if name not in run.derived])

    notes = [_what_was_read(run)]
    notes += dict.fromkeys(note for rows in run.chains for note in rows.notes)
    settle_kind(run)
    drop_spare_chains(run)
    table, lengths, what_was_cut = without_burn_in(run, burn_in)
    run.chains.clear()
    notes.append(what_was_cut)
    weights = _weights(table, run.columns)
    samples, rows = dict(zip(run.columns, table.T, strict=True)), np.flatnonzero(weights > 0)

    if others := [name for name in run.columns if name not in ours and name]:
        notes.append(f"not parameters: {quoted(others)}")
    if renamed := [f"{own} → {new}" for own, new in ours.items() if own != new]:
        notes.append(f"renamed {', '.join(renamed)}")
    if broken := [n for n in ours if n in run.derived and not np.isfinite(samples[n][rows]).all()]:
        notes.append(f"dropped the derived {quoted(broken)}, for holding NaN or infinity")
    ours = {own: new for own, new in ours.items() if own not in broken and own not in run.fixed}

    sampled = [name for name in ours if name not in run.derived and _varies(samples[name], rows)]
    found = densities(run, samples, sampled + run.absent)
    if not all(x is None or np.isfinite(x[rows]).all() for x in found[:2]):
        found = Densities()
        notes.append("dropped its ln posterior, for holding NaN or infinity")
    if found.ln_prior is not None and len(rows):
        priors.explain(run, found.ln_prior, {name: samples[name] for name in sampled}, rows)
    if odd := [new for own, new in ours.items() if own in run.other_priors]:
        notes.append(f"no bounds for {quoted(odd)}: the prior is not known")

    # A derived parameter has no prior of its own, even where the run limits its range.
    known = {own: new for own, new in ours.items() if own not in run.derived | run.other_priors}
    bounds = {
        known[k]: ends for k, ends in run.bounds.items() if k in known and not all(np.isinf(ends))
    }
    values = {new: samples[own] for own, new in ours.items()}
    if {"w0", "w0wa"} <= values.keys():
        values.setdefault("wa", values["w0wa"] - values["w0"])
    is_markov = run.kind in (Kind.RAW_MCMC, Kind.CUT_MCMC)
    return Chain(
        values,
        weights,
        run.ln_evidence,
        bounds,
        ln_evidence_error=run.ln_evidence_error,
        priors={known[own]: prior for own, prior in run.priors.items() if own in known},
        unknown_priors=odd,
        hidden_cuts=[new for own, new in ours.items() if own in run.hidden_cuts],
        fixed=_fixed(run, values),
        ln_posterior=found.ln_posterior,
        ln_prior=found.ln_prior,
        sampled=[ours.get(name, name) for name in sampled + run.absent],
        unnormalized=[ours.get(name, name) for name in found.unnormalized],
        prior_is_assumed=found.prior_is_assumed,
        chain_index=np.repeat(np.arange(len(lengths)), lengths) if is_markov else None,
        likelihoods=run.likelihoods,
        notes=notes + run.notes,
    )


def _varies(column: Array, rows: Array) -> bool:
    return len(rows) > 0 and (column[rows[0]] != column[rows[-1]] or bool(np.ptp(column[rows])))


def _fixed(run: Run, values: dict[str, Array]) -> dict[str, float]:
    """What the run held, under our names."""
    held = columns.parameter_columns(list(run.fixed))
    fixed = {spellings.our_name(own, run.spellings): run.fixed[own] for own in held}
    if "omnuh2" in fixed and "mnu" not in values:
        fixed.setdefault("mnu", fixed["omnuh2"] * EV_PER_OMEGA_NU)
    return {name: x for name, x in fixed.items() if name not in values}


def _check_rows(run: Run, sampled: list[str]) -> None:
    """Refuse a weight that is not one, and NaN or infinity in a row that has weight."""
    weight, logarithmic = columns.weight_column(run.columns)
    zero = -np.inf if logarithmic else 0.0
    for rows in run.chains:
        values = dict(zip(run.columns, rows.values.T, strict=True))
        faults, counted = {}, np.ones(len(rows), dtype=bool)
        if weight is not None:
            faults[weight] = ~((values[weight] >= zero) & (values[weight] < np.inf))
            counted = values[weight] > zero
        faults |= {name: counted & ~np.isfinite(values[name]) for name in sampled}
        for name, fault in faults.items():
            if fault.any():
                row = int(fault.argmax())
                hint = " Call a column of log weights 'log_weight'." if name == weight else ""
                raise InputError(
                    f"{name!r} is {values[name][row]:g} in {rows.place(row)}. Mend or remove that "
                    f"row.{hint}"
                )


def _what_was_read(run: Run) -> str:
    weight, _ = columns.weight_column(run.columns)
    chains = f" in {len(run.chains)} chains" if len(run.chains) > 1 else ""
    weighted = f"weighted by {weight!r}" if weight else "with no weights"
    return f"{run.format}: read {sum(map(len, run.chains)):,} rows{chains}, {weighted}"


def _weights(table: Array, names: list[str]) -> Array:
    weight, logarithmic = columns.weight_column(names)
    if weight is None:
        return np.ones(len(table))
    values = table[:, names.index(weight)]
    if not logarithmic:
        return values
    with np.errstate(over="ignore"):  # a difference of −∞ is a weight of zero
        return np.exp(values - np.nan_to_num(values.max()))
