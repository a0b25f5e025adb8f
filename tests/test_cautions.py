"""Doubts that the inputs leave are said, and only then."""

import numpy as np
import pytest

import fomwidgets as fw

pytestmark = pytest.mark.filterwarnings("error::fomwidgets.Caution")

CURVATURE = [fw.Model("flat", {"omegak": 0}), fw.Model("curved", {"omegak": fw.Normal(0, 0.05)})]
MINE = fw.Fisher.from_errors(["w0", "wa"], [0.1, 0.4], [-0.9, -0.2])


def test_a_flat_matrix_in_a_test_of_curvature():
    curved = fw.catalogue()["Euclid WL optimistic"]
    probes = {"curved": curved, "H0": fw.Fisher.from_errors(["h"], [0.01])}
    assert fw.forecast(probes, current=fw.today(), models=CURVATURE).cautions == ""
    with pytest.warns(fw.Caution, match="'omegak' is not in 'flat',"):
        result = fw.forecast(
            probes | {"flat": curved.fix("omegak")}, current=fw.today(), models=CURVATURE
        )
    assert not np.signbit(result.detf_fom).any()
    explorer = fw.explore(result)
    explorer.threshold = 2.5
    assert result.cautions in explorer.views["summary"].frame["caption"]["text"]


def test_a_matrix_with_w0_and_no_wa():
    with pytest.warns(fw.Caution, match="'wa' is not in"):
        fw.forecast(fw.Fisher.from_errors(["omegam", "w0"], [0.01, 0.05]), current=fw.today())


def test_data_that_may_count_twice():
    desi = fw.catalogue()["DESI final"]
    with pytest.warns(fw.Caution, match=r"\.without\('desi-dr2'\)"):
        whole = fw.forecast(desi, current=MINE)
    for data in fw.today(), fw.today("2010"):
        assert fw.forecast(desi, current=data).cautions == ""
    assert fw.forecast(desi.without(), current=MINE).decisiveness == whole.decisiveness
    rest = fw.forecast(desi.without("DESI-DR2+cmb"), current=MINE)
    assert rest.detf_fom < whole.detf_fom
    with pytest.raises(fw.InputError, match="no data set 'bao'"):
        desi.without("bao")


def test_evidences_too_far_apart_for_the_same_data():
    run = fw.Chain({"x": np.linspace(0, 1, 1001)})
    assert fw.average_models({"one": run}, "x").upper_limit(0.9) == pytest.approx(0.9, abs=1e-3)
    near = fw.average_models({"a": run.with_evidence(0), "b": run.with_evidence(np.log(3))}, "x")
    assert near.probabilities == pytest.approx({"a": 0.25, "b": 0.75})
    with pytest.warns(fw.Caution, match="300 higher for 'b' than for 'a'"):
        fw.average_models({"a": run.with_evidence(0), "b": run.with_evidence(300)}, "x")


def test_a_search_over_designs_cautions_once():
    desi = fw.catalogue()["DESI final"]
    with pytest.warns(fw.Caution, match="'the survey'") as caught:
        fw.required_scale(desi, current=MINE, decisiveness=0.5)
    with pytest.warns(fw.Caution, match="'the survey'") as again:
        fw.optimize_design(lambda size: size * desi, {"size": (1, 2)}, current=MINE)
    assert len(caught) == len(again) == 1
