"""The gradient solver against the published loop, and the swap solver on the paper's designs."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from leanfit import FSAClassifier, FSARegressor
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.solvers.swap import swap_search
from leanfit.annealing.standardising import build_problem
from leanfit.datasets import load_colon, make_sparse
from tests.annealing.cases import make_case


def published_loop(X, y, k, n_iter, mu, eta):
    """Yield the standardised coefficients of a logistic model after each iteration."""
    Z, p = (X - X.mean(axis=0)) / X.std(axis=0), X.shape[1]
    intercept, coefs, alive = 0, np.zeros(p), np.ones(p, dtype=bool)
    for e in range(1, n_iter + 1):
        residuals = expit(intercept + Z @ coefs) - y
        intercept -= eta * residuals.mean()
        coefs = alive * (coefs - eta * residuals @ Z / len(y))
        count = k + (p - k) * max(0, n_iter - 2 * e) // (2 * e * mu + n_iter)
        alive[np.argsort(-np.abs(coefs))[count:]] = False
        coefs *= alive
        yield coefs


def test_every_step_is_that_of_the_published_algorithm():
    case = make_case("logistic")
    model = FSAClassifier(3, n_iter=60, mu=10, eta=2, cap_eta=False, keep_trace=True)
    expected = list(published_loop(case.X, case.y, 3, 60, 10, 2))
    assert_allclose(model.fit(case.X, case.y).trace_.effects.toarray(), expected, atol=1e-10)
    assert model.eta_ == 2


@pytest.mark.parametrize(("family", "curvature"), [("logistic", 0.25), ("lorenz", 2), ("svm", 5)])
def test_the_cap_is_one_over_the_largest_curvature(family, curvature):
    case = make_case(family)
    top = np.linalg.eigvalsh(np.corrcoef(case.X.T))[-1]
    eta = case.model(eta=100).fit(case.X, case.y).eta_
    assert eta == pytest.approx(1 / (curvature * top), rel=1e-3)
    assert case.model(eta=1e-3).fit(case.X, case.y).eta_ == 1e-3


def test_an_uncapped_step_that_diverges_is_an_error():
    data = make_sparse()
    with pytest.raises(ValueError, match="diverged with eta=20"):
        FSARegressor(eta=20, cap_eta=False).fit(data.X, data.y)


def test_a_trace_ends_on_the_selected_features_and_changes_nothing(case, solver):
    model = case.model(solver=solver, keep_trace=True).fit(case.X, case.y)
    assert_array_equal(model.trace_.effects.toarray()[-1].nonzero()[0], model.selected_)
    assert model.trace_.counts[0] > 3
    assert_array_equal(model.coef_, case.model(solver=solver).fit(case.X, case.y).coef_)


@pytest.mark.parametrize(
    ("model", "design", "published_rate"),
    [
        (FSAClassifier(10), {"response": "separable"}, 0.29),
        (FSAClassifier(30), {"n_samples": 1000, "response": "separable"}, 0.24),
        (FSARegressor(30), {}, 0.67),
    ],
)
def test_the_swap_solver_recovers_more_than_the_paper(model, design, published_rate):
    draws = (make_sparse(k=model.k, shuffle=True, random_state=n, **design) for n in range(30))
    found = [np.array_equal(model.fit(each.X, each.y).selected_, each.support) for each in draws]
    assert np.mean(found) > published_rate + 0.2


def test_the_lorenz_loss_resists_wrong_labels():
    options = {"response": "separable", "label_noise": 0.1, "shuffle": True}
    draws = [make_sparse(1000, random_state=seed, **options) for seed in range(30)]
    lorenz, logistic = (
        sum(np.array_equal(model.fit(each.X, each.y).selected_, each.support) for each in draws)
        for model in (FSAClassifier(loss="lorenz"), FSAClassifier())
    )
    assert lorenz > logistic


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_the_best_of_all_subsets_under_its_own_ridge(seed):
    drawn = make_sparse(60, 14, 4, scattered=True, random_state=seed)
    data = TrainingData.read(FSARegressor(), drawn.X, drawn.y, None, None)
    support, ridge, _ = swap_search(build_problem(data, data.rows), size=5)
    correlations = np.corrcoef(drawn.X.T, drawn.y)

    def explained(subset):
        with_y = correlations[-1, subset]
        gram = correlations[np.ix_(subset, subset)] + ridge * np.eye(4)
        return with_y @ np.linalg.solve(gram, with_y)

    assert set(support.columns[1:]) == set(max(combinations(range(14), 4), key=explained))


def test_rare_features_that_separate_their_rows_are_kept():
    rng = np.random.default_rng(0)
    X = sparse.random_array((5000, 5000), density=0.004, format="csc", random_state=rng)
    X.data = rng.normal(size=X.nnz)
    y = 30 * X[:, :20].sum(axis=1) + rng.logistic(size=5000) > 0
    assert np.sum(FSAClassifier(20).fit(X, y).selected_ < 20) >= 18


def test_of_a_count_and_its_logarithm_the_better_column_is_chosen():
    model, rng = FSARegressor(1, family="poisson"), np.random.default_rng(0)
    for _ in range(40):
        baseline = rng.lognormal(3, 0.8, 200)
        X = np.column_stack([baseline, np.log(baseline)])
        y = rng.poisson((3 + baseline**1.3 / 10) * rng.gamma(2, 0.5, 200))
        alone = [model.fit(X[:, [column]], y).deviance_ for column in range(2)]
        assert model.fit(X, y).selected_ == [np.argmin(alone)]


def test_where_many_supports_separate_by_chance_the_true_features_are_kept():
    # A search for the least loss keeps about two thirds of them.
    design = {"response": "logistic", "signal": 1.5, "scattered": True}
    draws = [make_sparse(300, 1000, 8, random_state=seed, **design) for seed in range(15)]
    found = [np.isin(d.support, FSAClassifier(30).fit(d.X, d.y).selected_) for d in draws]
    assert np.mean(found) > 0.85


@pytest.mark.parametrize("seed", range(5))
def test_so_is_a_feature_that_matters_only_beside_another(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 1000))
    y = 4 * X[:, 1] + 2 * X[:, 2] + rng.logistic(size=300) > 0
    X[:, 1] += X[:, 0]
    assert FSAClassifier(30).fit(X, y).selected_[:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_such_a_model_is_the_posterior_mode_under_its_stated_prior(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2000)), np.arange(60) % n_classes
    model = FSAClassifier(10).fit(X, y)
    chosen = scale(model.transform(X))
    oracle = LogisticRegression(C=0.5**2, tol=1e-10).fit(chosen, y)
    assert_allclose(model.predict_proba(X), oracle.predict_proba(chosen), atol=1e-6)
    assert "prior of standard deviation 0.5" in str(model.summary())


def test_a_panel_of_real_genes_predicts_better_than_the_class_shares():
    genes = load_colon()
    tissue = genes.pop("tissue")
    losses = -cross_val_score(FSAClassifier(10), genes, tissue, scoring="neg_log_loss")
    assert losses.mean() < entropy(tissue.value_counts())


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_rows_and_columns_does_not_break_ties_in_screening(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 2, (40, 3000)), np.arange(40) % 2
    rows, columns = rng.permutation(40), rng.permutation(3000)
    shuffled = FSAClassifier(20).fit(X[rows][:, columns], y[rows])
    assert_array_equal(np.sort(columns[shuffled.selected_]), FSAClassifier(20).fit(X, y).selected_)


def test_a_large_model_is_found_among_correlated_columns():
    data = make_sparse(1000, 3000, 100, scattered=True, random_state=0)
    assert_array_equal(FSARegressor(100).fit(data.X, data.y).selected_, np.sort(data.support))
