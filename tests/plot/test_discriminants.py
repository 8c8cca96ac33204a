"""What the plots draw, read back from their artists."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy.stats import chi2

from leanfit import LDA, QDA, GipsCovariance, GipsLDA, GipsQDA, plot
from leanfit.datasets import load_senate
from leanfit.symmetry import find_symmetry
from tests import oracles


def scattered(ax):
    return np.concatenate([each.get_offsets() for each in ax.collections])


def test_two_discriminants_are_scattered_with_their_centroids(iris):
    model = LDA().fit(*iris)
    given = plt.subplots()[1]
    assert plot.discriminants(model, *iris, ax=given) is given
    assert_allclose(scattered(given), model.transform(np.r_[iris[0], model.means_]), atol=1e-12)


def test_one_discriminant_gives_a_histogram_for_each_class(iris):
    X, y = iris[0][20:100], iris[1][20:100]
    ax = plot.discriminants(LDA().fit(X, y), X, y)
    assert [patch.get_data().values.sum() for patch in ax.patches] == [30, 50]


def test_pairs(iris):
    model = LDA().fit(*iris)
    grid = plot.pairs(model, *iris)
    assert_allclose(scattered(grid[0, 1])[:150], model.transform(iris[0])[:, ::-1], atol=1e-12)
    assert len(grid[1, 1].patches) == 3
    assert plot.pairs(LDA(n_components=1).fit(*iris), *iris).shape == (1, 1)


def test_biplot_arrows_are_standardised_scalings_in_any_units(named_iris):
    X, y = named_iris[0] * [1000, 1, 1, 0.01], named_iris[1]
    model = LDA().fit(X, y)
    tips = {text.get_text(): text.xy for text in plot.biplot(model, X, y).texts}
    expected = model.scalings_ * oracles.pooled_sd(X.to_numpy(), y)[:, None]
    ratios = np.array([tips[name] for name in X]) / expected
    assert ratios.min() > 0
    assert_allclose(ratios, ratios[0, 0])


@pytest.mark.parametrize("parties", [["D", "R"], ["D", "R", "Indep"]], ids=["one axis", "two axes"])
def test_biplot_labels_of_645_columns_neither_overlap_nor_leave_the_figure(parties):
    senate = load_senate().query("party in @parties")
    X, y = senate.filter(like="vote_").fillna(0.5).add_prefix("roll_call_"), senate["party"]
    ax = plot.biplot(LDA().fit(X, y), X, y, n_arrows=20)
    ax.figure.canvas.draw()
    labels = [text for text in [*ax.texts, *ax.get_yticklabels()] if text.get_text() in X]
    boxes = [Text.get_window_extent(label) for label in labels]
    assert len(boxes) == 20
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_boundaries_draw_the_fitted_ellipses_and_regions(classifier, named_iris):
    X, y = named_iris[0].iloc[:, :2], named_iris[1]
    model = classifier().fit(X, y)
    ax = plot.boundaries(model, X, y, prob=0.9)
    covariances = np.broadcast_to(model.covariance_, (3, 2, 2))
    for line, mean, covariance in zip(ax.lines, model.means_, covariances, strict=True):
        offsets = line.get_xydata() - mean
        assert_allclose(
            (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1), chi2.ppf(0.9, 2)
        )
    regions = [each.get_paths()[0] for each in ax.collections if getattr(each, "filled", False)]
    inside = [region.contains_points(X.to_numpy()) for region in regions]
    assert (model.classes_[np.argmax(inside, axis=0)] == model.predict(X)).mean() > 0.98


def test_covariance_before_and_after(iris):
    X, y = iris
    model = GipsQDA(standardize=False, permutation="(1,2,3)").fit(X, y)
    before, after = (ax.images[0].get_array() for ax in plot.covariance(model, classes=[2])[0])
    assert_allclose(before, np.cov(X[y == 2].T))
    assert_allclose(after, oracles.group_mean(before, [1, 2, 0, 3]))
    plain = LDA(standardize=False).fit(X, y)
    assert_allclose(plot.covariance(plain)[0, 1].images[0].get_array(), plain.covariance_)
    assert plot.covariance(GipsCovariance(average=True).fit(X)).shape == (1, 2)


def test_permutations_show_the_ranking_and_the_progress(iris):
    found = find_symmetry(np.cov(iris[0][:50].T), 50, optimizer="anneal")
    ranking, progress = plot.permutations(found, n_show=2)[0]
    assert [bar.get_width() for bar in ranking.patches] == list(found.probabilities.values())[:2]
    assert ranking.get_yticklabels()[0].get_text() == "(1,2)"
    assert_allclose(progress.lines[0].get_ydata(), found.best_scores)
    assert plot.permutations(GipsQDA().fit(*iris)).shape == (3, 2)


def test_names_stay_text(named_iris):
    X = named_iris[0].iloc[:, :2].set_axis([r"$\bad$", "cost $ in $"], axis=1)
    y = np.repeat(["_hidden", r"$\worse$", "plain"], 50)
    model = GipsLDA().fit(X, y)
    for draw in (plot.discriminants, plot.biplot, plot.boundaries):
        ax = draw(model, X, y)
        ax.figure.canvas.draw()  # Read as mathematics, these names would raise.
        assert "_hidden" in [text.get_text() for text in ax.get_legend().get_texts()]
    plot.covariance(QDA().fit(X, y))[0, 0].figure.canvas.draw()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda X, y: plot.biplot(QDA().fit(X, y), X, y), "QDA has no discriminant"),
        (lambda X, y: plot.biplot(LDA(), X, y), "not fitted"),
        (lambda X, y: plot.biplot(LDA().fit(X, y), X, y + 1), "labels 3"),
        (lambda X, y: plot.boundaries(LDA().fit(X, y), X, y), "two features, and this one has 4"),
        (lambda X, y: plot.pairs(LDA().fit(X, y), X, y, ax=plt.gca()), "2 x 2 axes"),
        (lambda X, y: plot.covariance(QDA().fit(X, y), classes=[5]), "some of 0, 1, 2"),
        (lambda X, y: plot.permutations(GipsLDA(permutation="()").fit(X, y)), "permutation=None"),
    ],
)
def test_mistakes_are_explained(iris, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(*iris)


def test_a_wide_table_of_two_classes_has_a_biplot_on_one_axis():
    X, y = np.random.default_rng(0).normal(size=(14, 37)), np.arange(14) % 2
    ax = plot.biplot(LDA().fit(X, y), X, y, n_arrows=5)
    assert ax.get_xlabel() == "LD1 (100.0%)"
    assert len(ax.get_yticklabels()) == 2 + 5


def test_symmetries_are_labelled_with_the_names_of_columns(named_iris):
    model = GipsLDA().fit(*named_iris)
    [[ranking, _]] = plot.permutations(model, n_show=1)
    first, third = model.feature_names_in_[[0, 2]]
    assert (
        ranking.get_yticklabels()[0].get_text().replace("\n", " ").startswith(f"({first}, {third})")
    )
