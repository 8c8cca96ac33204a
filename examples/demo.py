"""Fit leanfit's models, print the results and save some pictures."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LassoCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from leanfit import FSACV, LDA, QDA, FSARegressor, GipsLDA, GipsMultQDA, GipsQDA, SpatialIFA, plot
from leanfit.datasets import load_colon, load_landsat, make_sparse, make_survey
from leanfit.spatial import buffered_hull, make_grid
from leanfit.symmetry import Permutation

OUTPUT = Path("demo-output")
# Landsat's columns as they lie in a patch: row, column and spectral band.
PATCH = np.arange(36).reshape(3, 3, 4)
TURNS = {"a quarter turn": 1, "a half turn": 2}


def main():
    OUTPUT.mkdir(exist_ok=True)
    diagnose_colon()
    landsat = load_landsat()
    train = landsat.groupby("cover", observed=True).sample(50, random_state=0)
    models = compare(train, landsat.drop(train.index))
    show_symmetry(models["GipsMultQDA"])
    explain_wine()
    select_features()
    map_hardship()


def diagnose_colon():
    heading("Colon: tumour or normal tissue, from 2000 genes in 62 samples")
    colon = load_colon()
    X, y = colon.drop(columns="tissue"), colon["tissue"]
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    held_out = {}
    for name, model in {"LDA": LDA(), "not calibrated": LDA(calibrate=False)}.items():
        held_out[name] = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        accuracy = np.mean((held_out[name][:, 1] > 0.5) == (y == "tumour"))
        print(f"{name}: accuracy {accuracy:.1%}, log-loss {log_loss(y, held_out[name]):.2f}")
    save(plot.reliability(y, held_out).figure, "reliability.png")


def compare(train, test):
    heading("Landsat: 6 kinds of ground, 36 columns, 50 training rows a class")
    print("The first run compiles the search, which takes some seconds.\n")
    models = {kind.__name__: kind() for kind in (LDA, GipsLDA, QDA, GipsQDA, GipsMultQDA)}
    models["scikit-learn's shrunk LDA"] = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    X, y = test.drop(columns="cover"), test["cover"]
    scores = {}
    for name, model in models.items():
        model.fit(train.drop(columns="cover"), train["cover"])
        scores[name] = f"{model.score(X, y):.1%}", f"{log_loss(y, model.predict_proba(X)):.2f}"
    print(pd.DataFrame(scores, index=["accuracy", "log-loss"]).T)
    return models


def show_symmetry(model):
    heading("The symmetry that GipsMultQDA found, with no hint that a row is a 3 x 3 patch")
    found = model.permutation_
    print(found)
    for name, quarters in TURNS.items():
        if found.same_subgroup(Permutation(np.rot90(PATCH, quarters).ravel())):
            print(f"That is {name} of the patch, in each of the four bands.")

    figure, axes = plt.subplots(1, 4, figsize=(9, 2.7), layout="constrained")
    figure.suptitle("Where the symmetry found in Landsat's columns sends each pixel")
    for band, ax in enumerate(axes):
        draw_band(ax, found, band)
    save(figure, "landsat.png")


def draw_band(ax, permutation, band):
    """Draw an arrow from each pixel to the pixel of its image, in the colour of its cycle."""
    cycles = [cycle for cycle in permutation.cycles if np.isin(cycle, PATCH[..., band]).any()]
    for number, cycle in enumerate(cycles):
        rows, columns, _ = np.unravel_index(cycle, PATCH.shape)
        pixels, colour = np.column_stack([columns, rows]), f"C{number}"
        ax.scatter(*pixels.T, s=260, marker="s", color=colour)
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 13, "shrinkB": 13}
        for start, end in zip(pixels, np.roll(pixels, -1, axis=0), strict=True):
            ax.annotate("", end, start, arrowprops=arrow | {"connectionstyle": bend(start, end)})
    ax.set(title=f"band {band + 1}", xlim=(-0.7, 2.7), ylim=(2.7, -0.7), aspect="equal")
    ax.set_axis_off()


def bend(start, end):
    """Curve an arrow from a corner outwards, around the pixel in its way."""
    (x0, y0), (x1, y1) = start - 1, end - 1
    outwards = -0.4 if x0 * y1 > x1 * y0 else 0.4
    return f"arc3,rad={outwards if x0 and y0 else 0}"


def explain_wine():
    heading("Wine: what sets three cultivars apart")
    X, codes = load_wine(return_X_y=True, as_frame=True)
    y = "cultivar " + (codes + 1).astype(str)
    model = LDA().fit(X, y)
    print(model.summary(), end="\n\n")
    save(plot.biplot(model, X, y).figure, "biplot.png")


def select_features():
    heading("Simulated: 300 rows, and 1000 correlated columns of which 10 matter")
    data = make_sparse(scattered=True)
    search = FSACV(FSARegressor()).fit(data.X, data.y)
    lasso = LassoCV(tol=1e-3).fit(data.X, data.y)
    for name, model in {"FSACV": search, "scikit-learn's LassoCV": lasso}.items():
        found = np.count_nonzero(model.coef_[data.support])
        print(f"{name} keeps {np.count_nonzero(model.coef_)} columns, {found} of them true.")
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    plot.cv(search, ax=axes[0])
    plot.path(search, ax=axes[1])
    save(figure, "selection.png")


def map_hardship():
    heading("Simulated: three kinds of hardship behind 200 households' yes-or-no answers")
    survey = make_survey(200)
    model = SpatialIFA(3, discrimination=survey.mask)
    model.fit(survey.items, coords=survey.coords, covariates=survey.covariates)
    print(model.summary(["effects", "range"]), end="\n\n")
    surface = model.predict(make_grid(survey.coords), {"wealth": 0}, residual=False, thin=10)
    save(plot.factor_map(surface, boundary=buffered_hull(survey.coords))[0].figure, "factors.png")


def heading(text):
    print(f"\n{text}\n{'-' * len(text)}")


def save(figure, name):
    figure.savefig(OUTPUT / name, dpi=120)
    print(f"Saved {OUTPUT / name}")


if __name__ == "__main__":
    main()
