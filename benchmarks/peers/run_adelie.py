"""Time adelie's lasso or group lasso on saved data. It needs NumPy 1, so it runs apart."""

import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse


def main(folder, family, k, n_rows, n_columns, repeats, n_threads):
    shape = int(n_rows), int(n_columns)
    y = np.fromfile(Path(folder, "y")).reshape(shape[0], -1, order="F")
    X = read_matrix(Path(folder), shape)
    n_links = int(y.max()) + 1 if family == "multinomial" else 1

    has_terms = Path(folder, "terms").exists()
    terms = np.fromfile(Path(folder, "terms"), int) if has_terms else None
    groups = np.unique(terms, return_index=True)[1] if has_terms else None

    def reached(state):
        if has_terms:
            return len(state.lmdas) and len(set(terms[state.betas[-1].indices])) >= int(k)
        return len(state.lmdas) and state.betas[-1].nnz >= int(k) * n_links

    def fit():
        options = {"n_threads": int(n_threads), "progress_bar": False, "exit_cond": reached}
        matrix = adelie.matrix.sparse(X, n_threads=int(n_threads)) if sparse.issparse(X) else X
        if has_terms:
            matrix = adelie.matrix.standardize(adelie.matrix.dense(X), n_threads=int(n_threads))
        state = adelie.grpnet(matrix, glm(family, y, n_links), groups=groups, **options)
        return state.betas[-1].toarray().reshape(shape[1], n_links)

    seconds = []
    for _ in range(int(repeats) + 1):
        start = time.perf_counter()
        coefs = fit()
        seconds.append(time.perf_counter() - start)
    np.append(np.median(seconds[1:]), np.linalg.norm(coefs, axis=1)).tofile(Path(folder, "result"))


def read_matrix(folder, shape):
    values = np.fromfile(folder / "values")
    if not (folder / "starts").exists():
        return values.reshape(shape, order="F")
    rows, starts = (np.fromfile(folder / name, np.int32) for name in ("rows", "starts"))
    return sparse.csc_matrix((values, rows, starts), shape)


def glm(family, y, n_links):
    if family == "cox":
        return adelie.glm.cox(np.zeros(len(y)), y[:, 0], y[:, 1], tie_method="breslow")
    if family == "multinomial":
        return adelie.glm.multinomial(np.eye(n_links)[y[:, 0].astype(int)])
    return getattr(adelie.glm, {"logistic": "binomial"}.get(family, family))(y[:, 0])


if __name__ == "__main__":
    main(*sys.argv[1:])
