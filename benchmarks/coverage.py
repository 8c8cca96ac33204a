"""How often the intervals of a model in which nothing was selected hold the true coefficient."""

import numpy as np
import statsmodels.api as sm

from leanfit import FSAClassifier, FSACox, FSARegressor

RUNS, SIZES = 1000, (50, 200, 1000)
# Of two normal columns and of a group that holds three rows in ten.
SLOPES = np.array([0.5, 0.0, 0.5])


def _normal(rng, link):
    return link + rng.normal(size=len(link))


def _classes(rng, link):
    return link + rng.logistic(size=len(link)) > 0


def _three_classes(rng, link):
    return (np.outer(link, [0, 1, 1]) + rng.gumbel(size=(len(link), 3))).argmax(axis=1)


def _times(rng, link):
    times, ends = rng.exponential(np.exp(-link)), rng.exponential(2, len(link))
    return np.column_stack([np.minimum(times, ends), times < ends])


def _counts(theta_of):
    """Counts of mean about 5, whose theta is a function of their mean."""

    def draw(rng, link):
        means = 4 * np.exp(link)
        theta = theta_of(means)
        return rng.poisson(means if theta is None else rng.gamma(theta, means / theta))

    return draw


POISSON, NEGATIVE_BINOMIAL = (
    FSARegressor(3, family=family) for family in ("poisson", "negative-binomial")
)
FAMILIES = {
    "Gaussian": (FSARegressor(3), _normal),
    "logistic": (FSAClassifier(3), _classes),
    "multinomial": (FSAClassifier(3), _three_classes),
    "Poisson": (POISSON, _counts(lambda means: None)),
    "negative binomial": (NEGATIVE_BINOMIAL, _counts(lambda means: 2)),
    "Cox": (FSACox(3), _times),
}
VARIANCES = {
    "μ": lambda means: None,
    "1.3 μ": lambda means: means / 0.3,
    "4 μ": lambda means: means / 3,
    "μ + μ²/20": lambda means: 20,
    "μ + μ²": lambda means: 1,
}


def _samples(draw, n_rows, n_runs=RUNS):
    rng = np.random.default_rng(n_rows)
    for _ in range(n_runs):
        X = np.column_stack([rng.normal(size=(n_rows, 2)), np.arange(n_rows) < 0.3 * n_rows])
        yield X, draw(rng, X @ SLOPES), rng.lognormal(0, 0.7, n_rows)


def _limits(model):
    """Return the limits of the slopes, or None under separation."""
    summary = model.summary()
    table = summary.tables.get("coefficients", summary["features"])
    return table[["lower", "upper"]].to_numpy()[-3:] if "lower" in table else None


def _coverage(limits):
    lower, upper = np.array([each for each in limits if each is not None]).transpose(2, 0, 1)
    return f"{100 * ((lower <= SLOPES) & (upper >= SLOPES)).mean():.1f}"


def coverage():
    """Percent of 95% intervals that hold the true slope: without, and with, relative weights."""
    for name, (model, draw) in FAMILIES.items():
        row = {"family": name}
        for n_rows in SIZES:
            samples = list(_samples(draw, n_rows))
            plain = _coverage(_limits(model.fit(X, y)) for X, y, _ in samples)
            weighted = _coverage(_limits(model.fit(*sample)) for sample in samples)
            row[f"{n_rows} rows"] = f"{plain}, {weighted}"
        yield row


def coverage_of_counts():
    """The same for counts: our Poisson, our negative binomial, plain Poisson and quasi-Poisson."""

    def peer(X, y, scale):
        fit = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(
            scale=scale, use_t=bool(scale)
        )
        return fit.conf_int()[1:]

    for variance, theta_of in VARIANCES.items():
        row = {"variance": variance}
        for n_rows in SIZES[:2]:
            samples = [sample[:2] for sample in _samples(_counts(theta_of), n_rows, RUNS // 2)]
            ours = [
                _coverage(_limits(model.fit(*sample)) for sample in samples)
                for model in (POISSON, NEGATIVE_BINOMIAL)
            ]
            peers = [
                _coverage(peer(*sample, scale) for sample in samples) for scale in (None, "X2")
            ]
            row[f"{n_rows} rows"] = ", ".join(ours + peers)
        yield row


TABLES = [coverage, coverage_of_counts]
