"""NumPyro's NUTS on a model whose priors are all given, with exact, non-centred processes."""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import erfc, log_ndtr
from numpyro.infer import NUTS, init_to_value
from scipy.spatial.distance import cdist

numpyro.enable_x64()


def sample(estimator, signs, items, coords=None, covariates=None, n_warmup=500, n_draws=1000):
    """Return (parameter, chain, draw) values, and the CPU seconds of warm-up and of sampling.

    The discriminations start at `signs`, which also orient any factor that has no prior means.
    """
    mask, codes = estimator.discrimination > 0, items.rank(method="dense").fillna(0) - 1
    codes = codes.to_numpy(int)
    model = _model(estimator, mask, codes, coords, covariates)
    start = {
        "discrimination": (mask * signs)[mask],
        "residuals": np.zeros((mask.shape[1], len(items))),
        "processes": np.zeros((mask.shape[1], len(items))),
    }
    kernel = NUTS(model, init_strategy=init_to_value(values=start))
    step = jax.jit(lambda state: kernel.sample(state, (), {}))
    chains, seconds = [], np.zeros(2)
    for seed in itertools.count():
        state = kernel.init(jax.random.PRNGKey(seed), n_warmup, model_args=(), model_kwargs={})
        # The first calls compile.
        state, _, warming = _advance(step, jax.block_until_ready(step(step(state))), n_warmup - 2)
        # A chain can stick in a reflected mode of the posterior. It is replaced, free of charge.
        agreement = state.z["discrimination"] * estimator.priors.discrimination.mean[mask]
        if (np.bincount(mask.nonzero()[1], agreement) < 0).any():
            continue
        _, positions, sampling = _advance(step, state, n_draws)
        stacked = jax.tree.map(lambda *each: np.stack(each), *positions)
        draws = jax.vmap(kernel.postprocess_fn((), {}))(stacked)
        chains.append(_parameters(draws, estimator, signs, codes.max(axis=0)))
        seconds += warming, sampling
        if len(chains) == estimator.n_chains:
            break
    return np.transpose(chains, (2, 0, 1)), *seconds


def _advance(step, state, count):
    """Return the last state, all the positions, and the CPU seconds."""
    begun = time.process_time()
    positions = [(state := jax.block_until_ready(step(state))).z for _ in range(count)]
    return state, positions, time.process_time() - begun


def _model(estimator, mask, codes, coords, covariates):
    priors, (n, q), m = estimator.priors, codes.shape, mask.shape[1]
    distances = None if coords is None else cdist(coords, coords)

    def normal(name, shape):
        prior = getattr(priors, name)
        return numpyro.sample(name, dist.Normal(prior.mean, prior.sd).expand(shape))

    def log_normal(name):
        prior = getattr(priors, name)
        return numpyro.sample(name, dist.LogNormal(np.log(prior.median), prior.sd).expand([m]))

    def noise(name):
        return numpyro.sample(name, dist.Normal().expand([m, n]))

    def model():
        anchored = dist.Normal(priors.discrimination.mean[mask], priors.discrimination.sd[mask])
        A = jnp.zeros((q, m)).at[mask].set(numpyro.sample("discrimination", anchored))
        root = numpyro.sample("root", dist.LKJCholesky(m, priors.correlation.eta))
        theta = estimator.residual_sd * root @ noise("residuals")
        if coords is not None:
            roots = jnp.linalg.cholesky(jnp.exp(-distances / log_normal("range")[:, None, None]))
            fields = jnp.einsum("gij,gj->gi", roots, noise("processes"))
            theta += log_normal("loadings")[:, None] * fields
        if covariates is not None:
            theta += normal("effects", (m, covariates.shape[1])) @ covariates.to_numpy().T
        easiness, predictors = normal("easiness", (q,)), (A @ theta).T
        if codes.max() == 1:
            logs = log_ndtr((2 * codes - 1) * (easiness + predictors))
        else:
            logs = _graded(codes, predictors, _thresholds(easiness, priors.gaps, codes.max(axis=0)))
        numpyro.factor("answers", jnp.where(codes >= 0, logs, 0).sum())

    return model


def _thresholds(easiness, prior, counts):
    """Sample the gaps, and return thresholds whose median is minus the easiness."""
    has_gap = np.arange(1, counts.max()) < counts[:, None]
    log_medians = np.broadcast_to(np.log(prior.median)[:, None], has_gap.shape)[has_gap]
    gaps = numpyro.sample("gaps", dist.LogNormal(log_medians, prior.sd))
    sums = jnp.pad(jnp.zeros(has_gap.shape).at[has_gap].set(gaps).cumsum(axis=1), [(0, 0), (1, 0)])
    items = np.arange(len(counts))
    medians = (sums[items, (counts - 1) // 2] + sums[items, counts // 2]) / 2
    return numpyro.deterministic("thresholds", sums - (medians + easiness)[:, None])


def _graded(codes, predictors, thresholds):
    """Return each answer's log probability. This is faster than two calls of `log_ndtr`."""
    items, counts = np.arange(codes.shape[1]), codes.max(axis=0)
    lower = jnp.where(codes > 0, thresholds[items, np.maximum(codes - 1, 0)] - predictors, -30)
    upper = jnp.where(codes < counts, thresholds[items, codes.clip(0, counts - 1)] - predictors, 30)
    flip = jnp.where(lower + upper > 0, -1, 1)
    return jnp.log(flip * (erfc(-flip * upper / 2**0.5) - erfc(-flip * lower / 2**0.5)) / 2)


def _parameters(draws, estimator, signs, counts):
    """Lay out the draws as a summary does."""
    mask, is_anchored = estimator.discrimination > 0, estimator.priors.discrimination.mean.any(0)
    A = np.zeros((len(draws["root"]), *mask.shape))
    A[:, mask] = draws["discrimination"]
    flips = np.where(is_anchored, 1, np.sign((A * signs).sum(axis=1)))
    root = draws["root"] * flips[..., None]
    blocks = [draws["easiness"]]
    if "thresholds" in draws:
        is_listed = (np.arange(counts.max()) < counts[:, None]) & (counts[:, None] > 1)
        blocks.append(draws["thresholds"][:, is_listed])
    blocks.append((A * flips[:, None])[:, mask])
    if "effects" in draws:
        blocks.append((draws["effects"] * flips[..., None]).reshape(len(A), -1))
    blocks += [draws[name] for name in ("loadings", "range") if name in draws]
    return np.hstack([*blocks, (root @ root.mT)[:, *np.tril_indices(mask.shape[1], -1)]])
