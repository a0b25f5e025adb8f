import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from lsbi.model import LinearModel
from numpy.testing import assert_allclose
from scipy import special

import fomwidgets as fw
from fomwidgets.forecasting.records import question_of
from problems import Problem, merits, papers_recipe, problems, random_problem

LINES = (Path(__file__).parent / "data" / "gaussian_forecasts.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
MERITS = ["decisiveness", "expected_evidence", "outcome_probability", "ln_b01_now"]


def assert_same(one, other, atol=1e-7):
    for name in MERITS:
        assert_allclose(one[name], other[name], atol=atol, err_msg=name)


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_reference_cases(case):
    keys = "current", "current_center", "probe", "null", "prior_mean", "prior_sigma"
    problem = Problem(case["names"], *(np.array(case[key]) for key in keys))
    result = problem.forecast(**{key: case[key] for key in ("prior_width", "floor", "threshold")})
    for name, tolerance in (
        ("ln_b01_now", 1e-9),
        ("decisiveness", 1e-8),
        ("expected_evidence", 1e-6),
    ):
        assert result[name].item() == pytest.approx(case["expected"][name], abs=tolerance)


@pytest.mark.parametrize(
    ("tested", "common", "shift"), [(1, 0, 0), (2, 5, 0), (3, 2, 1), (6, 1, 0)]
)
def test_agrees_with_the_papers_simulation(tested, common, shift):
    problem = random_problem(tested, tested, common, shift=shift, tension=1.5)
    outcomes = papers_recipe(problem, 400_000, width=0.7)
    decisiveness, evidence = merits(outcomes, floors=(-20, -6))
    result = problem.forecast(prior_width=0.7, floor=[-20, -6]).squeeze(["probe", "prior_width"])
    assert result.decisiveness == pytest.approx(decisiveness, abs=0.003)
    assert_allclose(result.expected_evidence, evidence, atol=0.05)

    absolute = np.abs(np.maximum(np.concatenate(outcomes), -20)).mean()
    assert fw.expected_absolute_evidence(result).sel(floor=-20) == pytest.approx(absolute, abs=0.05)
    misled = ((outcomes[0] < -5).sum() + (outcomes[1] > 5).sum()) / 400_000
    assert fw.verdicts(result).misleading == pytest.approx(misled, abs=3e-4)
    for truth, ln_b01 in zip(["M0", "M1"], outcomes, strict=True):
        counts = np.histogram(ln_b01, [-np.inf, -5, -2.5, -1, 1, 2.5, 5, np.inf])[0]
        chances = result.outcome_probability.sel(truth=truth)
        assert_allclose(chances, counts / len(ln_b01), atol=2.5 / np.sqrt(len(ln_b01)))


def test_agrees_with_evidences_from_lsbi():
    """Simulate data vectors, and let lsbi compute each model's evidence for them."""
    rng = np.random.default_rng(3)
    design = rng.normal(size=(11, 3)) * np.repeat([2.0, 9.0], [5, 6])[:, None]
    seen = design[:5] @ [0.2, -0.3, 1] + rng.normal(size=5)
    variances = np.array([1, 2, 1e6])  # the common parameter's prior is all but flat

    def evidence(free, data):
        rows = design[: data.shape[-1], free]
        return LinearModel(M=rows, Sigma=np.diag(variances[free])).evidence().logpdf(data)

    frees = [2], [0, 1, 2]
    now = evidence(frees[0], seen) - evidence(frees[1], seen)
    outcomes = []
    for free, share in zip(frees, special.expit([now, -now]), strict=True):
        today = LinearModel(M=design[:5, free], Sigma=np.diag(variances[free])).posterior(seen)
        count = round(200_000 * share)
        truth = rng.multivariate_normal(today.mean, np.atleast_2d(today.cov), count)
        future = truth @ design[5:, free].T + rng.normal(size=(count, 6))
        data = np.hstack([np.tile(seen, (count, 1)), future])
        outcomes.append(evidence(frees[0], data) - evidence(frees[1], data))

    current, probe = design[:5].T @ design[:5], design[5:].T @ design[5:]
    center, zero = np.linalg.lstsq(design[:5], seen)[0], np.zeros(2)
    result = Problem(
        list("xyz"), current, center, probe, zero, zero, variances[:2] ** 0.5
    ).forecast()
    decisiveness, expected = merits(outcomes)
    assert result.ln_b01_now.item() == pytest.approx(now, abs=1e-5)
    assert result.decisiveness.item() == pytest.approx(decisiveness, abs=0.004)
    assert result.expected_evidence.item() == pytest.approx(expected[0], abs=0.04)


@given(problems())
def test_units_and_order_do_not_matter(problem):
    rng = np.random.default_rng(0)
    n, k = len(problem.names), len(problem.null)
    unit = 10 ** rng.uniform(-9, 9, n)
    order = np.append(rng.permutation(k), k + rng.permutation(n - k))
    changed = Problem(
        [problem.names[i] for i in order],
        (problem.current / np.outer(unit, unit))[np.ix_(order, order)],
        (problem.center * unit)[order],
        (problem.probe / np.outer(unit, unit))[np.ix_(order, order)],
        *(
            (x * unit[:k])[order[:k]]
            for x in (problem.null, problem.prior_mean, problem.prior_sigma)
        ),
    )
    assert_same(changed.forecast(), problem.forecast(), atol=1e-6)


@given(problems())
def test_an_empty_probe_changes_nothing(problem):
    result = problem.but(probe=0 * problem.probe).forecast(floor=-np.inf).squeeze()
    now = result.ln_b01_now.item()
    assert result.decisiveness == pytest.approx(float(abs(now) > 5))
    assert result.expected_evidence == pytest.approx(now * np.tanh(now / 2), abs=1e-6)
    assert result.detf_fom == 0


@given(problems())
def test_prior_width_scales_the_prior(problem):
    wider = problem.but(prior_sigma=3 * problem.prior_sigma)
    assert_same(problem.forecast(prior_width=3), wider.forecast())


@given(problems())
def test_probabilities_sum_to_one_and_a_lower_floor_counts_more(problem):
    result = problem.forecast(floor=[-10, -100, -1e9, -np.inf]).squeeze(["probe", "prior_width"])
    assert_allclose(result.outcome_probability.sum("verdict"), 1, atol=1e-7)
    assert sum(fw.verdicts(result).values()) == pytest.approx(1, abs=1e-7)
    assert fw.verdicts(result).inconclusive == pytest.approx(
        1 - result.decisiveness.item(), abs=1e-7
    )
    assert np.all(np.diff(result.expected_evidence) > -1e-6)


def test_no_floor_is_the_limit_of_a_low_one():
    evidence = random_problem(1).forecast(floor=[-2000, -np.inf]).expected_evidence.squeeze()
    assert evidence[0] == pytest.approx(evidence[1].item(), abs=1e-6)


def test_model_probabilities_weigh_the_outcomes():
    problem = random_problem(2)
    even = problem.forecast().squeeze()
    simple, extended = problem.models
    told = problem.forecast(models=[fw.Model("M0", simple.parameters, 0.2), extended]).squeeze()
    first = special.expit(even.ln_b01_now.item() + np.log(0.2 / 0.8))
    assert_allclose(told.model_probability, [first, 1 - first])
    strong = even.outcome_probability.isel(verdict=[0, -1]).sum("verdict")
    assert told.decisiveness == pytest.approx(strong.values @ [first, 1 - first])


def test_a_prior_in_both_models_acts_as_data():
    problem = random_problem(4)
    models = [fw.Model(m.name, {**m.parameters, "p2": fw.Normal(0.3, 0.1)}) for m in problem.models]
    result = problem.forecast(models=models, prior_width=[1, 2])
    for width in 1, 2:
        current = problem.today + fw.Fisher.from_errors(["p2"], [0.1 * width], [0.3])
        expected = problem.forecast(current=current, prior_width=width)
        assert_same(result.sel(prior_width=[width]), expected)


def test_a_value_in_both_models_acts_as_very_precise_data():
    problem = random_problem(5)
    models = [fw.Model(m.name, {**m.parameters, "p3": 0.4}) for m in problem.models]
    current = problem.today + fw.Fisher.from_errors(["p3"], [1e-5], [0.4])
    assert_same(problem.forecast(models=models), problem.forecast(current=current), atol=1e-5)


def test_a_probes_own_parameters_are_marginalized_and_missing_ones_are_empty():
    problem = random_problem(6, common=3)
    current = problem.today.marginalize("p4")
    padded = problem.but(current=current.over(problem.names))
    assert_same(problem.forecast(current=current), padded.forecast())

    partial = problem.survey.marginalize("p1", "p3")
    result = fw.forecast(partial, current=problem.today, models=problem.models)
    assert_same(result, problem.but(probe=partial.over(problem.names)).forecast())
    assert result.detf_fom.item() == 0


def test_a_weak_mode_survives_beside_a_pinned_one():
    problem = random_problem(7, common=0)
    laws = [problem.but(probe=np.diag([big, 30])).forecast() for big in (1e10, 1e20)]
    assert laws[0].mode_gain.min().item() == pytest.approx(laws[1].mode_gain.min().item(), rel=1e-6)


def sweep(_=None):
    problem = random_problem(8)
    probes = {f"× {scale}": scale * problem.survey for scale in range(1, 21)}
    axes = {"prior_width": np.geomspace(0.1, 10, 30), "floor": [-30, -20, -10]}
    return fw.forecast(probes, current=problem.today, models=problem.models, **axes)


def test_the_answer_does_not_depend_on_threads():
    numba.set_num_threads(1)
    serial = sweep()
    numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(sweep, range(3)):
            xr.testing.assert_identical(result, serial)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_can_forecast():
    expected = sweep()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        xr.testing.assert_identical(pool.apply_async(sweep).get(60), expected)


def test_the_result_keeps_its_axes_and_carries_its_inputs():
    result = random_problem(9).forecast(threshold=3)
    assert type(result) is xr.Dataset
    assert result.expected_evidence.dims == ("probe", "prior_width", "floor")
    assert result.outcome_probability.sizes == {
        "probe": 1,
        "prior_width": 1,
        "truth": 2,
        "verdict": 7,
    }
    xr.testing.assert_identical(fw.forecast(**vars(question_of(result))), result)
