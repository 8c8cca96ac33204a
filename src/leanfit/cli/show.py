"""`leanfit show`."""

from argparse import Namespace

from leanfit.storage import load


def run(options: Namespace) -> None:
    """Print a saved model's summary."""
    print(load(options.model).summary())
