"""Binary and ordinal questionnaires: time to convergence, beside R's mirt and NumPyro."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration
from benchmarks.peers import external
from benchmarks.spatial import SEED, against_numpyro, timed_fit
from leanfit import SpatialIFA
from tests.outside import extra_data
from tests.spatial import surveys


def questionnaire_mirt():
    """bfi, five correlated factors: CPU time on one thread, and the largest gap in loadings."""
    if extra_data() is None or not external.has_r_package("mirt"):
        return
    items, mask = surveys.personality()
    model, ours = _default_fit(5, mask, {"items": items}, SEED)
    theirs, loadings = external.run_mirt(items.to_numpy(), mask.to_numpy())
    # Each item measures one factor, of variance 1.
    slopes = model.posterior_["discrimination"]
    own = (slopes / np.sqrt(1 + slopes**2)).mean(["chain", "draw"]).to_numpy()
    loadings *= np.sign(np.vecdot(own.T, loadings.T))
    yield {
        "leanfit": duration(ours),
        "converged": str(model.converged_),
        "mirt": f"{duration(theirs)} ({theirs / ours:.1f}x)",
        "largest gap": f"{np.abs(own - loadings).max():.3f}",
    }


def questionnaire_defaults():
    """Default fits to real data on one thread, over five seeds: medians, and the longest run."""
    if extra_data() is None:
        return
    items, mask = surveys.personality()
    designs = {
        "ability, one factor": (1, None, {"items": surveys.ability()}),
        "ability, two factors": (2, None, {"items": surveys.ability()}),
        "bfi, five factors": (5, mask, {"items": items}),
        "birds, two factors": (2, None, surveys.birds()),
        "mites, two factors": (2, None, surveys.mites()),
    }
    for name, design in designs.items():
        results = []
        for seed in range(SEED, SEED + 5):
            model, seconds = _default_fit(*design, seed)
            length = model.sample_stats_["n_iterations"][0].sum().item()
            least = model.summary().table["ess_bulk"].min()
            results.append([model.converged_, seconds, length, least])
        converged, seconds, lengths, least = np.transpose(results)
        yield {
            "survey": name,
            "converged": f"{converged.sum():.0f}/5",
            "CPU time": duration(np.median(seconds)),
            "draws a chain": f"{np.median(lengths):.0f}, at most {lengths.max():.0f}",
            "least ESS": f"{np.median(least):.0f}",
        }


def questionnaire_numpyro():
    """Ordinal items: least bulk ESS per CPU second, with and without warm-up."""
    data, mask = surveys.ordinal_town()
    designs = {"100 households": (mask, data)}
    if extra_data() is not None:
        items, mask = surveys.personality()
        designs["500 rows of bfi"] = mask, {"items": items[:500]}
    for name, (mask, data) in designs.items():
        model = surveys.ordinal_model(mask, data["items"].nunique(), "coords" in data)
        for row in against_numpyro(model, data):
            yield {"survey": name} | row


def _default_fit(n_factors, mask, data, seed):
    """Return the fitted model and its CPU seconds, once any compilation is done."""
    options = {"discrimination": mask, "n_jobs": 1, "random_state": seed}
    with threadpool_limits(1):
        timed_fit(SpatialIFA(n_factors, n_warmup=1, n_draws=1, **options), data)
        return timed_fit(SpatialIFA(n_factors, **options), data)


TABLES = [questionnaire_mirt, questionnaire_defaults, questionnaire_numpyro]
