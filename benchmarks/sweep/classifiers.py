"""The five classifiers, beside scikit-learn's fastest solver for the shape."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from benchmarks.sweep.races import FOLDER, SEED, Race, file_races, plot_race, sweep
from leanfit import LDA, QDA, Formula, GipsCovariance, GipsLDA, GipsMultQDA, GipsQDA, compare, plot
from leanfit.datasets import make_symmetric
from leanfit.export import to_onnx, to_prolog

PEER = "scikit-learn"
RULES = ("plug-in", "predictive", "debiased")


def sweep_tall(names=None):
    """Classifiers on tables of 5 classes with more rows than columns."""
    sizes = {"200 x 6": (200, 6), "10,000 x 40": (10_000, 40), "100,000 x 40": (100_000, 40)}
    return sweep(_tall_races, sizes, names)


def sweep_wide(names=None):
    """Classifiers on tables of 5 classes with more columns than rows."""
    sizes = {"40 x 200": (40, 200), "120 x 5,000": (120, 5000), "120 x 50,000": (120, 50_000)}
    return sweep(_wide_races, sizes, names)


def sweep_classes(names=None):
    """Classifiers on 100 classes."""
    sizes = {"1,000 x 5": (1000, 5), "5,000 x 30": (5000, 30), "50,000 x 30": (50_000, 30)}
    return sweep(_class_races, sizes, names)


def sweep_symmetry():
    """The searches, on 3 classes that share a symmetry."""
    sizes = {"60 x 6": (60, 6), "300 x 20": (300, 20), "3,000 x 20": (3000, 20)}
    return sweep(_symmetry_races, sizes)


def _classes(n_rows, n_columns, n_classes):
    """Return a table, its labels, and a judge of accuracy on as many new rows."""
    rng, y = np.random.default_rng(SEED), np.arange(n_rows) % n_classes
    shared = rng.normal(size=(2, n_rows, 3)) @ rng.normal(size=(3, n_columns))
    means = rng.normal(0, 2 / n_columns**0.25, (n_classes, n_columns))
    X, new = rng.normal(size=(2, n_rows, n_columns)) + shared + means[y] / 2
    return X, y, lambda model: f"{model.score(new, y):.0%}"


def _pairs(X, y):
    """Yield each model's name, and it and its peer, fitted. The peer's QDA needs a tall table."""
    is_tall = np.bincount(y).min() > X.shape[1]
    linear = LinearDiscriminantAnalysis(solver="eigen" if is_tall else "svd")
    quadratic = QuadraticDiscriminantAnalysis(solver="eigen").fit(X, y) if is_tall else None
    yield "LDA", LDA().fit(X, y), linear.fit(X, y)
    yield "QDA", QDA().fit(X, y), quadratic


def _race(name, model, peer, method, *arguments, **options):
    theirs = peer and partial(getattr(peer, method), *arguments)
    return Race(name, partial(getattr(model, method), *arguments, **options), PEER, theirs)


def _core_races(X, y, judge, rules=(None,)):
    for name, model, peer in _pairs(X, y):
        yield _race(f"`{name}.fit`", model, peer, "fit", X, y)._replace(judge=judge)
        for rule in rules:
            label = f"`{name}.predict_proba`" + (f", {rule}" if rule else "")
            yield _race(label, model, peer, "predict_proba", X, rule=rule)
        once = peer and partial(lambda peer: peer.fit(X, y).predict_proba(X), peer)
        left_out = partial(model.leave_one_out, X, y)
        yield Race(f"`{name}.leave_one_out`", left_out, "its one fit and prediction", once)


def _report_races(X, y):
    model = LDA().fit(X, y)
    yield Race("`summary`", lambda: str(model.summary()))
    yield from file_races(model)
    yield Race("`to_onnx`", partial(to_onnx, model, FOLDER / "m.onnx"))
    yield plot_race(plot.biplot, model, X, y)


def _tall_races(n_rows, n_columns):
    X, y, judge = _classes(n_rows, n_columns, 5)
    yield from _core_races(X, y, judge, RULES)
    frame = pd.DataFrame(X).add_prefix("x")
    forms = {"column order": np.asfortranarray(X), "float32": X.astype("f4"), "data frame": frame}
    for form, values in forms.items():
        _, model, peer = next(_pairs(values, y))
        yield _race(f"`LDA.fit`, {form}", model, peer, "fit", values, y)
        yield _race(f"`LDA.predict`, {form}", model, peer, "predict", values)
    yield _race("`LDA.transform`, data frame", model, peer, "transform", frame)
    fit_formula = partial(Formula(LDA(), "y ~ .").fit, frame.assign(y=y))
    yield Race("`Formula.fit`", fit_formula, PEER, partial(peer.fit, frame, y))
    ours, theirs = (partial(compare, X, y, each) for each in zip(*_models(X, y), strict=True))
    yield Race("`compare`, LDA and QDA", ours, "the same on scikit-learn's", theirs)
    yield from _report_races(X, y)
    plug_in = QDA(rule="plug-in").fit(X, y)
    export = partial(to_prolog, plug_in, FOLDER / "m.pl")
    yield Race("`to_prolog`", export)
    for draw in (plot.discriminants, plot.pairs):
        yield plot_race(draw, model, frame, y)
    yield plot_race(plot.boundaries, QDA().fit(X[:, :2], y), X[:, :2], y)


def _models(X, y):
    return [(model, peer) for _, model, peer in _pairs(X, y)]


def _wide_races(n_rows, n_columns):
    X, y, judge = _classes(n_rows, n_columns, 5)
    yield from _core_races(X, y, judge)
    yield from _report_races(X, y)


def _class_races(n_rows, n_columns):
    X, y, judge = _classes(n_rows, n_columns, 100)
    yield from _core_races(X, y, judge)
    yield from _report_races(X, y)


def _symmetry_races(n_rows, n_columns):
    data = make_symmetric(n_rows, n_columns, n_classes=3, random_state=SEED)
    X, y = data.X, data.y
    for kind in (GipsLDA, GipsQDA, GipsMultQDA):
        model, name = kind(), kind.__name__
        twin = (LDA() if kind is GipsLDA else QDA()).fit(X, y)
        published = partial(kind(optimizer="mh").fit, X, y)
        yield Race(f"`{name}.fit`", partial(model.fit, X, y), '`optimizer="mh"`', published)
        for method, arguments in {"predict_proba": (X,), "leave_one_out": (X, y)}.items():
            ours, plain = (partial(getattr(each, method), *arguments) for each in (model, twin))
            yield Race(f"`{name}.{method}`", ours, "no symmetry", plain)
    averaged = partial(GipsMultQDA(average=True).fit, X, y)
    yield Race("`average=True`", averaged, "the best symmetry", partial(model.fit, X, y))
    unlabelled = partial(GipsCovariance().fit, X[y == 0])
    yield Race("`GipsCovariance.fit`", unlabelled)
    for draw in (plot.covariance, plot.permutations):
        yield plot_race(draw, model)


TABLES = [sweep_tall, sweep_wide, sweep_classes, sweep_symmetry]
