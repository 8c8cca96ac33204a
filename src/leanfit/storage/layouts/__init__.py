"""The state of each family in a model file.

Each module has ``describe(model)`` and ``restore(unfitted, state)``. Their keys are the format: the
classes behind them may change, but the keys may not without a new version and a migration.
"""
