import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from leanfit import LDA, QDA
from tests import oracles


@pytest.fixture
def scarce():
    X, y = load_breast_cancer(return_X_y=True)
    rows = np.concatenate([np.flatnonzero(y == k)[:30] for k in (0, 1)])
    return X[rows], y[rows]


def prior_rows(shrinkage, dof):
    return dof * shrinkage / (1 - shrinkage)


def brier_by_refitting(X, y, nu):
    """LDA's summed leave-one-out Brier score, with the scales and the prior held fixed."""
    Z, total = X / oracles.pooled_sd(X, y), 0
    for row in range(len(y)):
        rest, labels = np.delete(Z, row, axis=0), np.delete(y, row)
        scatter = oracles.pooled_scatter(rest, labels) + nu * np.eye(Z.shape[1])
        precision = np.linalg.inv(scatter / (len(labels) - 2 + nu))
        gaps = [Z[row] - rest[labels == k].mean(axis=0) for k in (0, 1)]
        densities = np.exp([-gap @ precision @ gap / 2 for gap in gaps])
        total += ((densities / densities.sum() - np.eye(2)[y[row]]) ** 2).sum()
    return total


def test_auto_doubles_the_evidences_prior_while_leave_one_out_gains_enough(scarce):
    start = prior_rows(LDA(shrinkage="evidence").fit(*scarce).shrinkage_, 58)
    best = np.argmin([brier_by_refitting(*scarce, start * 2**k) + 0.3 * k for k in range(8)])
    assert best > 0
    assert prior_rows(LDA().fit(*scarce).shrinkage_, 58) == pytest.approx(start * 2**best)


def test_the_classes_of_qda_are_tuned_by_one_factor(scarce):
    tuned, untuned = (
        prior_rows(QDA(shrinkage=shrinkage).fit(*scarce).shrinkage_, 29)
        for shrinkage in ("auto", "evidence")
    )
    doublings = np.log2(tuned / untuned)
    assert doublings.min() > 0.5
    np.testing.assert_allclose(doublings, round(doublings[0]))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_batches_and_large_tables_use_the_evidence(kind, scarce):
    evidence = kind(shrinkage="evidence")
    np.testing.assert_allclose(
        kind().partial_fit(*scarce).shrinkage_, evidence.fit(*scarce).shrinkage_
    )
    copies = np.where(scarce[1] == 0, 1, 70)
    np.testing.assert_allclose(
        kind().fit(*scarce, copies).shrinkage_, evidence.fit(*scarce, copies).shrinkage_
    )
