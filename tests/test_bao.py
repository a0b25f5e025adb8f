import tomllib
from importlib.resources import files

import camb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

import with_camb
from fomwidgets.core.errors import InputError
from fomwidgets.cosmology.physics import acoustic_errors
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.surveys import bao
from fomwidgets.cosmology.surveys.bao import bao_from_errors, bao_survey

SURVEYS = tomllib.loads(
    (files("fomwidgets.cosmology") / "data/surveys/bao.toml").read_text("utf-8")
)
SURVEY = {"area": 10000, "edges": [0.6, 0.8, 1.0, 1.3], "density": 1000, "bias": 1.5}
ERRORS = {"redshifts": [0.5, 1.0], "transverse": 0.01, "radial": 0.02, "correlation": -0.4}


def survey(**changes):
    return bao_survey(**SURVEY | changes).matrix


def precision(area, edges, density, bias, photo_z_error=0.0, reconstruction=0.5):
    per_bin = [np.full(len(edges) - 1, x, float) for x in (density, bias, photo_z_error)]
    return acoustic_errors.precision(area, np.array(edges), per_bin, reconstruction, Cosmology())


def test_against_finite_differences_through_camb():
    cosmology, z = Cosmology(omegak=0.02, w0=-0.9, wa=-0.4, mnu=0.2), np.array([0.5, 1.0, 2.3])

    def logarithms(point):
        d_m, d_h, r_d, _ = with_camb.distances(point, z)
        return np.log(np.array([d_m, d_h, np.cbrt(z * d_m**2 * d_h)]).T.ravel() / r_d)

    # CAMB's r_d jitters by 1e-6, which smaller steps would mistake for a slope.
    steps, point = np.diag([2e-3, 6e-4, 1e-2, 4e-2, 4e-2, 6e-2, 5e-2]), cosmology.point

    def slope(step):
        return (logarithms(point + step) - logarithms(point - step)) / step.sum() / 2

    slopes = np.array([(4 * slope(s) - slope(2 * s)) / 3 for s in steps])  # Richardson's rule
    one_bin = block_diag([[1e-4, -0.8e-4], [-0.8e-4, 4e-4]], 9e-4)
    expected = slopes @ np.linalg.inv(block_diag(*[one_bin] * 3)) @ slopes.T

    common = {"redshifts": z, "cosmology": cosmology}
    ours = bao_from_errors(**ERRORS | common) + bao_from_errors(isotropic=0.03, **common)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    error = np.abs(ours.matrix - expected) / scale
    assert error[:6, :6].max() < 1e-3
    assert error[6].max() < 0.01  # mnu, whose effect is slight


@pytest.fixture(scope="module")
def linear_theory():
    """k, P(k), its wiggles' slope in ln k, f, σ8, D_H and the volume per deg² of 0.9 < z < 1.1."""
    c = Cosmology()
    parameters = camb.set_params(
        H0=100 * c.h, ombh2=c.point[1], omch2=c.point[0] - c.point[1] - 0.00064, ns=c.ns
    )
    parameters.set_matter_power(redshifts=[1, 0], kmax=1)
    results = camb.get_results(parameters)
    k, _, power = results.get_matter_power_spectrum(0.015, 0.5, 600)
    sigma8 = results.get_sigma8() * c.sigma8 / results.get_sigma8_0()
    power = power[1] * (c.sigma8 / results.get_sigma8_0()) ** 2
    smooth = np.exp(np.polynomial.Polynomial.fit(np.log(k), np.log(power), 5)(np.log(k)))
    slope = np.gradient(power / smooth, np.log(k)) * smooth
    near, far = results.comoving_radial_distance(np.array([0.9, 1.1])) * c.h
    volume = (far**3 - near**3) / 3 * np.radians(1) ** 2
    f = (results.get_fsigma8() / results.get_sigma8())[0]
    return k, smooth, slope, f, sigma8[0], c.h / results.h_of_z(1.0), volume


@pytest.mark.parametrize(("density", "photo_z_error"), [(100, 0), (1000, 0), (1e4, 0), (1e4, 0.03)])
def test_errors_against_the_wiggles_of_camb(linear_theory, density, photo_z_error):
    """Count modes in the real power spectrum, with neither the template nor its constants."""
    k, power, slope, f, sigma8, hubble, volume = linear_theory
    mu = (np.arange(400)[:, None] + 0.5) / 400
    boost = (1.5 + f * mu**2) ** 2 * np.exp(-((k * mu * photo_z_error * 2 * hubble) ** 2))
    smearing = (10.4 * sigma8 * k) ** 2 * (1 - mu**2 + (mu * (1 + f)) ** 2)
    signal = boost * slope * np.exp(-smearing / 2) / (boost * power + volume / (0.2 * density))
    by_angle = 1e4 * volume / (4 * np.pi**2) * np.trapezoid((k * signal) ** 2, k) / len(mu)
    u = np.hstack([1 - mu**2, mu**2]).T
    covariance = np.linalg.inv(u * by_angle @ u.T)
    errors = np.sqrt(covariance.diagonal())

    across, along, rho = precision(1e4, [0.9, 1.1], density, 1.5, photo_z_error, reconstruction=0)
    assert 1 / across == pytest.approx(errors[0], rel=0.15)
    if photo_z_error:  # both find no radial distance to speak of, but differ by a factor of 2
        assert min(1 / along.item(), errors[1]) > 20 * errors[0]
    else:
        assert 1 / along == pytest.approx(errors[1], rel=0.15)
        assert rho == pytest.approx(covariance[0, 1] / errors.prod(), abs=0.03)


def test_errors_against_the_desi_forecast(public_data):
    """Densities from arXiv:1611.00036, Table 2.3. Above z = 1.3 the two designs part ways."""
    published = np.loadtxt(public_data / "surveys/bao_errors/bao_desi_sensitivity.txt")[5:12]
    tracers = np.array(
        [
            [309, 2269, 1923, 2094, 1441, 1353, 1337],
            [832, 986, 662, 272, 51, 17, 0],
            [47, 55, 61, 67, 72, 76, 80],
        ]
    )
    growth = np.array([0.712, 0.678, 0.647, 0.619, 0.592, 0.567, 0.545])
    bias = np.sqrt(np.square([0.84, 1.7, 1.2]) @ tracers / tracers.sum(0)) / growth
    ours = precision(14000, np.linspace(0.6, 1.3, 8), tracers.sum(0), bias)
    np.testing.assert_allclose(100 / np.transpose(ours[:2]), published[:, 1:3], rtol=0.15)
    np.testing.assert_allclose(ours[2], -0.4, atol=0.02)


@pytest.mark.parametrize("photo_z_error", [0, 0.01, 0.05, 0.2])
@pytest.mark.parametrize("density", [10, 1e5])
def test_the_quadrature_has_converged(monkeypatch, photo_z_error, density):
    arguments = 1e4, [0.2, 0.4, 0.9, 1.4, 1.9], density, 1.5, photo_z_error
    ours = precision(*arguments)
    monkeypatch.setattr(
        acoustic_errors, "_LN_K_RULE", acoustic_errors.gauss(200, *np.log([0.02, 0.5]))
    )
    monkeypatch.setattr(acoustic_errors, "_MU_RULE", acoustic_errors.gauss(200, 0, 1))
    np.testing.assert_allclose(ours, precision(*arguments), rtol=0.01)


def test_a_floor_adds_to_the_variances():
    across, along, rho = precision(**SURVEY)
    floor = 0.01 * np.sqrt(0.1 / np.diff(SURVEY["edges"]))
    transverse, radial = np.hypot(1 / across, floor), np.hypot(1 / along, floor)
    expected = bao_from_errors(
        redshifts=[0.7, 0.9, 1.15],
        transverse=transverse,
        radial=radial,
        correlation=rho / (across * along * transverse * radial),
    )
    np.testing.assert_allclose(survey(floor=0.01), expected.matrix, rtol=1e-6)


def test_uncorrelated_distances_add():
    parts = [
        bao_from_errors(redshifts=[0.5, 1], **{k: ERRORS[k]}) for k in ("transverse", "radial")
    ]
    whole = bao_from_errors(**ERRORS | {"correlation": 0})
    np.testing.assert_allclose(whole.matrix, sum(parts).matrix, rtol=1e-9)


@pytest.mark.parametrize("last", [0, 1e-3])
def test_an_empty_bin_is_no_bin(last):
    fewer = survey(edges=[0.6, 0.8, 1.0], floor=0.01)
    np.testing.assert_allclose(survey(density=[1000, 1000, last], floor=0.01), fewer, rtol=1e-5)


def test_binning_hardly_matters():
    fine = survey(edges=np.linspace(0.6, 1.6, 101), floor=0.005)
    np.testing.assert_allclose(survey(edges=[0.6, 1.6], floor=0.005), fine, rtol=0.01)


@given(st.floats(1, 20000), st.floats(1, 1e5), st.floats(0, 0.1))
def test_information_follows_area_and_grows_with_density(area, density, photo_z_error):
    def information(area, density):
        return survey(area=area, density=density, photo_z_error=photo_z_error).diagonal()

    np.testing.assert_allclose(information(2 * area, density), 2 * information(area, density))
    assert (information(area, 2 * density) > information(area, density)).all()


@pytest.mark.parametrize("name", SURVEYS)
def test_every_specification_builds(name):
    def build(name):
        return getattr(bao, SURVEYS[name]["builder"])(**SURVEYS[name]["arguments"])

    information = build(name).over(["w0"]).item()
    assert information > 0
    if name.endswith("optimistic"):
        assert information > build(name.replace("optimistic", "pessimistic")).over(["w0"]).item()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"area": -1}, "area .* from 1 to 41253"),
        ({"area": 0.35}, "deg²"),
        ({"area": [1e3, 2e3]}, "a finite number"),
        ({"edges": [0.5, 0.9, 0.7]}, "0.9 is followed by 0.7"),
        ({"edges": [0.5, 0.6, 2]}, "too wide"),
        ({"edges": 1}, "list of 2 to"),
        ({"edges": np.linspace(0, 9, 5000)}, "list of 2 to 501"),
        ({"density": 3e-4}, "not per volume"),
        ({"density": [1, 2]}, "each of the 3 bins"),
        ({"bias": np.nan}, "not nan"),
        ({"bias": "high"}, "real numbers"),
        ({"photo_z_error": 3}, "0.01 is 1%"),
        ({"reconstruction": 50}, "0.01 is 1%"),
        ({"floor": 0.1}, "0.01 is 1%"),
        ({"cosmology": {"omegam": 0.3}}, "must be a Cosmology"),
    ],
)
def test_bad_surveys(changes, message):
    with pytest.raises(InputError, match=message):
        survey(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transverse": 0.8}, "0.01 is 1%"),
        ({"radial": 0}, "radial"),
        ({"correlation": 1}, "correlation must be"),
        ({"correlation": None}, "together"),
        ({"radial": None}, "together"),
        ({"isotropic": 0.01}, "just one"),
        ({"redshifts": [0, 1]}, "redshifts must be"),
    ],
)
def test_bad_errors(changes, message):
    with pytest.raises(InputError, match=message):
        bao_from_errors(**ERRORS | changes)
