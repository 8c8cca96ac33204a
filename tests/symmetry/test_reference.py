"""Agreement with the R package gips."""

import numpy as np
import pytest

from leanfit import GipsCovariance
from leanfit.symmetry import (
    Permutation,
    find_symmetry,
    log_likelihood,
    log_posterior,
    n0,
    project,
    structure_constants,
)
from leanfit.symmetry.projection import average_projections
from tests.oracles import reference

GIPS = reference("gips")
evidence_cases = pytest.mark.parametrize("case", GIPS["evidence_cases"], ids=lambda c: c["name"])
search_cases = pytest.mark.parametrize("case", GIPS["search_cases"], ids=lambda c: c["name"])


def prior_of(case):
    return {name: case[name] for name in ("delta", "D", "mean_estimated")}


def assert_same_matrices(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11 * np.abs(expected).max())


@evidence_cases
def test_evidence(case):
    value = log_posterior(case["S"], case["n"], case["perm_cycles"], **prior_of(case))
    assert value == pytest.approx(case["log_posterior"], rel=1e-10)


@evidence_cases
def test_structure(case):
    permutation = Permutation.from_cycles(case["perm_cycles"], case["p"])
    constants = structure_constants(permutation)
    assert permutation.image.tolist() == case["perm_image"]
    assert [constants.r.tolist(), constants.d.tolist()] == [case["r"], case["d"]]
    assert [constants.k.tolist(), constants.dim.tolist()] == [case["k"], case["dim_omega"]]
    assert len(constants.r) == case["L"]
    assert n0(permutation, mean_estimated=case["mean_estimated"]) == case["n0"]
    if case["projected"] is not None:
        assert_same_matrices([project(S, permutation) for S in case["S"]], case["projected"])


@evidence_cases
def test_likelihood(case):
    def compute():
        arguments = case["S"], case["n"], case["perm_image"]
        return log_likelihood(*arguments, mean_estimated=case["mean_estimated"])

    if case["logLik"] is None:
        with pytest.raises(ValueError, match=f"n0 = {case['n0']} rows"):
            compute()
    else:
        fit = compute()
        expected = [case[name] for name in ("logLik", "df", "AIC", "BIC")]
        assert [fit.value, fit.n_parameters, fit.aic, fit.bic] == pytest.approx(expected, rel=1e-10)


@search_cases
def test_exact_search(case):
    found = find_symmetry(case["S"], case["n"], permutation_prior="uniform", **prior_of(case))
    assert found.permutation.same_subgroup(case["map_image"])
    assert found.log_posterior == pytest.approx(case["map_log_posterior"], rel=1e-10)
    assert found.evaluations == len(found.probabilities) == case["n_subgroups"]
    for top in case["top"]:
        assert found.probabilities[top["cycles"]] == pytest.approx(top["probability"], rel=1e-9)


@pytest.mark.parametrize(
    "case", [c for c in GIPS["search_cases"] if c["averaged_projection"]], ids=lambda c: c["name"]
)
def test_projections_after_a_search(case):
    found = find_symmetry(case["S"], case["n"], permutation_prior="uniform", **prior_of(case))
    covariances = np.array(case["S"])
    assert_same_matrices(
        [project(S, found.permutation) for S in covariances], case["map_projected"]
    )
    averages = [average_projections(S, found.probabilities) for S in covariances]
    assert_same_matrices(averages, case["averaged_projection"])


@pytest.mark.parametrize("k", range(3))
@pytest.mark.parametrize(
    ("average", "key"), [(False, "map_projected"), (True, "averaged_projection")]
)
def test_the_published_estimator_is_an_option_away(iris, k, average, key):
    X, y = iris
    model = GipsCovariance(
        shrinkage=0, standardize=False, permutation_prior="uniform", average=average
    )
    assert_same_matrices(model.fit(X[y == k]).covariance_, GIPS["search_cases"][k][key][0])
