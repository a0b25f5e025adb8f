import tomllib
from importlib.resources import files

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

import with_camb
from fomwidgets import Fisher
from fomwidgets.core.errors import InputError
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.surveys.supernovae import supernova_survey, supernovae_from_covariance

SURVEYS = tomllib.loads(
    (files("fomwidgets.cosmology") / "data/surveys/supernovae.toml").read_text("utf-8")
)
SURVEY = {"edges": [0.02, 0.1, 0.3, 0.5, 0.8, 1.2], "counts": [300, 100, 200, 400, 50]}
Z = np.array([0.06, 0.2, 0.4, 0.65, 1.0])
COVARIANCE = 1e-4 * (np.eye(5) + np.outer(Z, Z))

# Rubin et al., arXiv:2506.04327: their figures of merit, and their CMB matrix on (Ω_m, w0, wa).
ROMAN = {"0000": 211.2, "0239": 624.9, "2768": 382.2, "4838": 242.3}
ROMAN_CMB = [
    [15551.479, -4267.027, -1167.624],
    [-4267.027, 1170.794, 320.375],
    [-1167.624, 320.375, 87.187],
]


def survey(**changes):
    return supernova_survey(**SURVEY | changes).matrix


def assert_same(ours, expected, tolerance):
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    np.testing.assert_allclose(ours / scale, expected / scale, atol=tolerance)


def test_against_finite_differences_through_camb():
    cosmology = Cosmology(omegak=0.02, w0=-0.9, wa=-0.4)

    def moduli(point):
        return 5 * np.log10((1 + Z) * with_camb.distances(point, Z)[0])

    steps, point = np.diag([1e-3, 0, 5e-3, 5e-3, 1e-2, 2e-2, 0])[[0, 2, 3, 4, 5]], cosmology.point
    slopes = [(moduli(point + s) - moduli(point - s)) / s.sum() / 2 for s in steps]
    slopes, names = np.array([*slopes, np.ones(5)]), ["ommh2", "h", "omegak", "w0", "wa"]
    expected = Fisher([*names, "M"], slopes @ np.linalg.inv(COVARIANCE) @ slopes.T).marginalize("M")
    ours = supernovae_from_covariance(Z, COVARIANCE, cosmology)
    assert_same(ours.over(names), expected.matrix, 1e-3)


@pytest.mark.parametrize("design", ROMAN)
def test_the_roman_designs(public_data, design):
    image = fits.getdata(public_data / f"surveys/roman_supernovae/cov_mat_{design}.fits")
    ours = supernovae_from_covariance(image[0], image[1:], Cosmology(omegam=0.28))
    names = ["omegam", "w0", "wa"]
    matrix = ours.in_terms_of("omegam", "omegab", "h").over(names) + ROMAN_CMB
    assert Fisher(names, matrix).fom() == pytest.approx(ROMAN[design], rel=0.01)


def test_the_figure_of_merit_alone_does_not_free_the_radiation():
    alone = supernovae_from_covariance(Z, COVARIANCE)
    assert alone.fom() == pytest.approx(alone.fix("ommh2", "mnu").fom(), rel=1e-5)
    assert alone.in_terms_of("omegam", "omegab", "h").fom() == pytest.approx(alone.fom(), rel=1e-5)
    assert alone.fom() > 0


def test_a_survey_has_the_documented_covariance():
    each = 0.15**2 + (0.05 * Z) ** 2 + (5 * 250 / (299792.458 * Z * np.log(10))) ** 2
    floor = (0.01 * (1 + Z)) ** 2 * 0.1 / np.diff(SURVEY["edges"])
    drift = 0.02**2 * (np.outer(Z, Z) + np.outer(Z, Z) ** 2)
    expected = supernovae_from_covariance(Z, np.diag(each / SURVEY["counts"] + floor) + drift)
    ours = survey(scatter=0.15, lensing=0.05, velocity=250, floor=0.01, drift=0.02)
    assert_same(ours[2:6, 2:6], expected.matrix[2:6, 2:6], 1e-6)


@given(st.permutations(range(5)), st.floats(0, 100))
def test_order_and_a_common_error_change_nothing(order, common):
    ours = supernovae_from_covariance(Z[order], COVARIANCE[np.ix_(order, order)] + common)
    expected = supernovae_from_covariance(Z, COVARIANCE)
    assert_same(ours.matrix[2:6, 2:6], expected.matrix[2:6, 2:6], 1e-6)


@given(st.lists(st.floats(0, 1e5), min_size=5, max_size=5))
def test_more_supernovae_never_hurt(more):
    systematics = {"floor": 0.01, "drift": 0.01}
    gain = survey(counts=np.add(SURVEY["counts"], more), **systematics) - survey(**systematics)
    assert np.linalg.eigvalsh(gain[2:6, 2:6])[0] > -1e-8


@pytest.mark.parametrize("first", [0, 1e-300, 1e-6])
def test_an_empty_bin_is_no_bin(first):
    fewer = survey(edges=SURVEY["edges"][1:], counts=SURVEY["counts"][1:], drift=0.01)
    ours = survey(counts=[first, *SURVEY["counts"][1:]], drift=0.01)
    assert_same(ours[2:6, 2:6], fewer[2:6, 2:6], 1e-5)


@pytest.mark.parametrize("counts", [[0, 0, 0, 0, 0], [0, 0, 1000, 0, 0]])
def test_one_redshift_tells_nothing(counts):
    assert np.abs(survey(counts=counts, drift=0.01)).max() < 1e-20


@pytest.mark.parametrize("name", [x for x in SURVEYS if "arguments" in SURVEYS[x]])
def test_every_specification_builds(name):
    def merit(name):
        return supernova_survey(**SURVEYS[name]["arguments"]).fix("ommh2", "omegak", "mnu").fom()

    assert merit(name) > 0
    if name.endswith("optimistic"):
        assert merit(name) > merit(name.replace("optimistic", "pessimistic"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"counts": 1000}, "each of the 5 bins"),
        ({"counts": [1, 2, -3, 4, 5]}, "not -3"),
        ({"edges": [0.1, 0.3], "counts": [100]}, "three or more"),
        ({"edges": [0.5, 0.3, 0.1]}, "must increase"),
        ({"scatter": 12}, "in mag"),
        ({"scatter": 0}, "in mag"),
        ({"floor": 2}, "in mag"),
        ({"drift": -0.01}, "in mag"),
        ({"velocity": 3e5}, "km/s"),
    ],
)
def test_bad_surveys(changes, message):
    with pytest.raises(InputError, match=message):
        survey(**changes)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        (np.full(5, 0.01), "np.diag"),
        (np.triu(COVARIANCE), "not symmetric"),
        (np.outer(Z, Z), "not positive definite"),
        (-COVARIANCE, "not positive definite"),
        (np.linalg.inv(COVARIANCE), "not its inverse"),
        (COVARIANCE * np.nan, "not nan"),
    ],
)
def test_bad_covariances(covariance, message):
    with pytest.raises(InputError, match=message):
        supernovae_from_covariance(Z, covariance)
