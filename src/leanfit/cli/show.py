"""`leanfit show`."""

from argparse import Namespace
from typing import Any

from leanfit.storage import load


def run(options: Namespace) -> None:
    """Print a saved model's summary."""
    print_summary(load(options.model), options.all)


def print_summary(model: Any, whole: bool = False) -> None:
    """Print a model's summary, and name the command that gives a long table `whole`."""
    print(model.summary().to_string(whole=whole, hint="leanfit show --all"))
