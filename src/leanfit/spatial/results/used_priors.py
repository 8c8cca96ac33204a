"""The priors of a fit in words, as the sampler used them and in the user's units."""

from collections import Counter
from typing import Any

import numpy as np

from leanfit._core.arrays import Array, Floats
from leanfit.spatial.model.parameters import AXES, Labels
from leanfit.spatial.model.priors import ITEM_DEGREES, LKJ, Priors
from leanfit.spatial.model.specification import FactorModel

_NORMAL = ("easiness", "discrimination", "effects")


def describe_priors(
    model: FactorModel, priors: Priors, labels: Labels, scales: Floats
) -> dict[str, str]:
    """Return the prior of each block, with further rows where its entries differ."""
    units = {"effects": scales, "item_effect_sd": scales[model.item_covariates]}
    rows: dict[str, str] = {}
    for block in vars(priors):
        if not (is_free := model.free.block(block) > 0).any():
            continue
        if block == "correlation":
            rows[block] = f"LKJ({(priors.correlation or LKJ()).eta:.3g})"
            continue
        if block == "item_effect_sd":
            rows["item_effects"] = f"t({ITEM_DEGREES:g}) * item_effect_sd"
        means, unit = model.means.block(block), units.get(block, 1)
        sds = np.where(is_free, model.precisions.block(block), 1) ** -0.5
        if block in _NORMAL:
            texts = _written("Normal", means / unit, sds / unit)
        else:
            texts = _written("LogNormal", np.exp(means) / unit, sds)
        texts[~is_free] = ""
        if block == "gaps":
            # All of an item's gaps have one prior.
            rows |= _rows(block, texts[:, 0], ("item",), labels)
        else:
            rows |= _rows(block, texts, AXES[block], labels)
    fixed = np.array([f"fixed at {_number(sd)}" for sd in model.residual_sds], object)
    return rows | _rows("residual_sd", fixed, ("factor",), labels)


def _number(value: Any) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:z.3g}"


def _written(kind: str, centres: Floats, sds: Floats) -> Array:
    texts = [
        f"{kind}({_number(a)}, {_number(b)})" for a, b in zip(centres.flat, sds.flat, strict=True)
    ]
    return np.array(texts, object).reshape(centres.shape)


def _rows(block: str, texts: Array, axes: tuple[str, ...], labels: Labels) -> dict[str, str]:
    """Name the entries by the axes along which they differ. Those that are fixed have no text."""
    for position in reversed(range(len(axes))):
        if ((texts == (common := texts.max(position, keepdims=True))) | (texts == "")).all():
            texts, axes = common.squeeze(position), axes[:position] + axes[position + 1 :]
    if not axes:
        return {block: texts.item()}
    entries = {
        ", ".join(str(labels[axis][i]) for axis, i in zip(axes, at, strict=True)): text
        for at, text in np.ndenumerate(texts)
        if text
    }
    [(usual, count)] = Counter(entries.values()).most_common(1)
    rows = {
        f"{block}[{name}]": text for name, text in entries.items() if count == 1 or text != usual
    }
    return rows if count == 1 else rows | {f"{block}, all others": usual}
