"""Cox's model: its partial likelihood, risk sets and baseline, and reading survival times."""

from leanfit.annealing.families.cox.likelihood import Cox, EfronCox

__all__ = ["Cox", "EfronCox"]
