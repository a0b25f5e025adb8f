"""Planck 2018's likelihood from CAMB and the published files, with nothing emulated.

The folder of files holds:

- ``high_l``: Plik lite (arXiv:1907.12875), as in github.com/heatherprince/planck-lite-py.
- ``low_l``: the log-normal bins of Prince & Dunkley, from github.com/heatherprince/planck-low-py.
- ``lensing``: the conservative bins (arXiv:1807.06210), as in Cobaya's Planck supplement.
"""

import math
from pathlib import Path

import camb
import numpy as np
import scipy

from fomwidgets.core.parameters import EV_PER_OMEGA_NU

LMAX = 2508
CALIBRATION = 0.0025  # the 1σ error of the maps' amplitude
TT, EE, TE, PP = range(4)


def camb_parameters(point, **more):
    """CAMB's settings for a point, which maps the names in `planck.PARAMETERS` to values."""
    return camb.set_params(
        **more or {"H0": 100 * point["h"]},
        ombh2=point["ombh2"],
        omch2=point["ommh2"] - point["ombh2"] - point["mnu"] / EV_PER_OMEGA_NU,
        omk=point["omegak"],
        w=point["w0"],
        wa=point["wa"],
        dark_energy_model="ppf",
        mnu=point["mnu"],
        num_massive_neutrinos=3,
        nnu=point["neff"],
        As=1e-10 * math.exp(point["logA"]),
        ns=point["ns"],
        tau=point["tau"],
        lmax=LMAX,
        lens_potential_accuracy=1,
        WantTransfer=True,
    )


def run_camb(point):
    return camb.get_results(camb_parameters(point))


def spectra(results, alens):
    """Lensed D_ℓ of TT, EE and TE in µK², and [L(L+1)]² C_φφ / 2π: shape (4, LMAX + 1)."""
    potential = alens * results.get_lens_potential_cls()[:, 0]
    lensed = results.get_lensed_cls_with_spectrum(potential, LMAX, CMB_unit="muK")
    return np.vstack([lensed.T[[0, 1, 3]], potential[: LMAX + 1]])


class Planck:
    """613 bins at high ℓ, 9 of lensing and 5 at low ℓ. Each is a window on the `spectra`."""

    def __init__(self, folder):
        folder = Path(folder)
        parts = _high_l(folder / "high_l"), _lensing(folder / "lensing")
        windows, data, covariances = zip(*parts, strict=True)
        low_windows, self.mu, self.sigma, self.shift = _low_l(folder / "low_l")
        self.windows, self.data = np.vstack([*windows, low_windows]), np.concatenate(data)
        self.whitening = np.linalg.inv(np.linalg.cholesky(scipy.linalg.block_diag(*covariances)))

    def residuals(self, spectra, calibration=1.0):
        """r, with χ² = |r|² up to a constant: shape (..., 627), from spectra, (..., 4, LMAX + 1)."""
        scaled = spectra / np.array([calibration**2] * 3 + [1])[:, None]
        binned = scaled.reshape(*spectra.shape[:-2], -1) @ self.windows.reshape(627, -1).T
        gaussian, low = np.split(binned, [len(self.data)], axis=-1)
        # The 1/x of a log-normal density only moves its peak in ln x, by −σ².
        log_normal = (np.log(low - self.shift) - self.mu) / self.sigma + self.sigma
        return np.concatenate([(gaussian - self.data) @ self.whitening.T, log_normal], axis=-1)

    def calibration_mode(self, spectra):
        """What 1σ of calibration adds to the residuals."""
        above, below = (self.residuals(spectra, 1 + x * CALIBRATION) for x in (1, -1))
        return (above - below) / 2

    def chi2(self, point):
        """χ² at the best calibration, with that one's prior."""
        found = spectra(run_camb(point), point["alens"])
        residuals, mode = self.residuals(found), self.calibration_mode(found)
        best = -(mode @ residuals) / (1 + mode @ mode)
        return best**2 + (self.residuals(found, 1 + best * CALIBRATION) ** 2).sum()


def _high_l(folder):
    first, last, weight = (np.loadtxt(folder / f"{x}.dat") for x in ("blmin", "blmax", "bweight"))
    bins = [(kind, i) for kind, count in ((TT, 215), (TE, 199), (EE, 199)) for i in range(count)]
    windows = np.zeros((len(bins), 4, LMAX + 1))
    for row, (kind, i) in enumerate(bins):
        span = np.arange(int(first[i]), int(last[i]) + 1)
        ell = span + 30
        windows[row, kind, ell] = weight[span] * 2 * np.pi / (ell * (ell + 1))
    with scipy.io.FortranFile(folder / "c_matrix_plik_v22.dat") as record:
        lower = np.tril(record.read_reals(float).reshape(len(bins), -1))
    return windows, np.loadtxt(folder / "cl_cmb_plik_v22.dat")[:, 1], lower + np.tril(lower, -1).T


def _lensing(folder):
    stem = f"{folder}/smicadx12_Dec5_ftl_mv2_ndclpp_p_teb_consext8_"
    windows = np.zeros((9, 4, LMAX + 1))
    for i, window in enumerate(windows, 1):
        ell, weight = np.loadtxt(f"{stem}window/window{i}.dat").T
        window[PP, ell.astype(int)] = weight
        ell, *corrections = np.loadtxt(f"{stem}lens_delta_window/window{i}.dat").T
        window[:, ell.astype(int)] += corrections
    measured = np.loadtxt(f"{stem}bandpowers.dat")[:, 4]
    fiducial = np.loadtxt(f"{stem}lensing_fiducial_correction.dat")[:, 1]
    return windows, measured + fiducial, np.loadtxt(f"{stem}cov.dat")


def _low_l(folder):
    temperature = np.loadtxt(folder / "lognormal_fit_2bins_TT.txt")
    polarization = np.loadtxt(folder / "lognormal_fit_3bins_EE.txt")
    table = np.vstack([np.pad(temperature, [(0, 0), (0, 1)]), polarization])
    windows = np.zeros((len(table), 4, LMAX + 1))
    for window, kind, (low, high, *_) in zip(windows, [TT, TT, EE, EE, EE], table, strict=True):
        window[kind, int(low) : int(high) + 1] = 1 / (high - low + 1)
    return windows, *table[:, 2:].T
