"""NumPyro's NUTS on the model of `surveys.reference_model`, with exact, non-centred processes."""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import NUTS, init_to_value
from scipy.spatial.distance import cdist

numpyro.enable_x64()


def sample(estimator, items, coords, covariates, n_chains=4, n_warmup=500, n_draws=1000):
    """Return (parameter, chain, draw) values, and the CPU seconds of warm-up and of sampling."""
    mask = estimator.discrimination > 0
    model = _model(estimator, mask, items.to_numpy(), cdist(coords, coords), covariates.to_numpy())
    start = {
        "discrimination": (mask * np.array([1, 0.3, -1]))[mask],
        "noise": np.zeros((2, mask.shape[1], len(items))),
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
        chains.append(_parameters(jax.vmap(kernel.postprocess_fn((), {}))(stacked), mask))
        seconds += warming, sampling
        if len(chains) == n_chains:
            break
    return np.transpose(chains, (2, 0, 1)), *seconds


def _advance(step, state, count):
    """Return the last state, all the positions, and the CPU seconds."""
    begun = time.process_time()
    positions = [(state := jax.block_until_ready(step(state))).z for _ in range(count)]
    return state, positions, time.process_time() - begun


def _model(estimator, mask, answers, distances, covariates):
    priors, (n, q), m = estimator.priors, answers.shape, mask.shape[1]

    def normal(name, shape):
        prior = getattr(priors, name)
        return numpyro.sample(name, dist.Normal(prior.mean, prior.sd).expand(shape))

    def log_normal(name):
        prior = getattr(priors, name)
        return numpyro.sample(name, dist.LogNormal(np.log(prior.median), prior.sd).expand([m]))

    def model():
        anchored = dist.Normal(priors.discrimination.mean[mask], priors.discrimination.sd[mask])
        A = jnp.zeros((q, m)).at[mask].set(numpyro.sample("discrimination", anchored))
        root = numpyro.sample("root", dist.LKJCholesky(m, priors.correlation.eta))
        noise = numpyro.sample("noise", dist.Normal().expand([2, m, n]))
        roots = jnp.linalg.cholesky(jnp.exp(-distances / log_normal("range")[:, None, None]))
        spatial = log_normal("loadings")[:, None] * jnp.einsum("gij,gj->gi", roots, noise[0])
        trend = normal("effects", (m, covariates.shape[1])) @ covariates.T
        theta = trend + spatial + estimator.residual_sd * root @ noise[1]
        predictors = normal("easiness", (q,)) + (A @ theta).T
        numpyro.factor("answers", jax.scipy.special.log_ndtr((2 * answers - 1) * predictors).sum())

    return model


def _parameters(draws, mask):
    """Lay out the draws as a summary does, with the second factor's sign fixed."""
    A = np.zeros((len(draws["root"]), *mask.shape))
    A[:, mask] = draws["discrimination"]
    signs = np.where(np.arange(3) == 1, np.sign(A.sum(axis=1)), 1)
    root = draws["root"] * signs[..., None]
    blocks = [
        draws["easiness"],
        (A * signs[:, None])[:, mask],
        draws["effects"][..., 0] * signs,
        draws["loadings"],
        draws["range"],
        (root @ root.mT)[:, *np.tril_indices(3, -1)],
    ]
    return np.hstack(blocks)
