"""`leanfit export`."""

import warnings
from argparse import Namespace
from pathlib import Path

from leanfit._core.errors import listed
from leanfit._core.table import column_names
from leanfit.cli.outputs import check_output
from leanfit.export import to_onnx, to_prolog
from leanfit.formula import Formula
from leanfit.storage import load


def run(options: Namespace) -> None:
    """Write a saved model in the format that the output's suffix names."""
    check_output(options.output, options.model)
    suffix, model = Path(options.output).suffix.lower(), load(options.model)
    if isinstance(model, Formula) and hasattr(model, "compact"):
        model = model.compact()
    if suffix == ".pl":
        to_prolog(model, options.output, options.functor or "classifier", options.rule)
    elif suffix != ".onnx":
        raise ValueError(f"OUT must end in .onnx or .pl; got {options.output}.")
    elif options.functor:
        raise ValueError("--functor is for Prolog. Leave it out.")
    else:
        to_onnx(model, options.output, options.rule)
    if isinstance(model, Formula):
        inputs = set(model.feature_names_in_)
        if derived := [name for name in column_names(model.estimator_) if name not in inputs]:
            message = f"The exported model's caller must compute the columns {listed(derived)}."
            warnings.warn(message, stacklevel=1)
