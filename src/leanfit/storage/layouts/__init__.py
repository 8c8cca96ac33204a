"""The state of each kind of model in a model file.

Each module has ``describe(model)`` and ``restore(unfitted, state)``. Their keys are the format: the
classes behind them may change, but the keys may not without a new version and a migration.
``MIGRATIONS`` maps each version that changed the keys, in order, to a function that takes the state
from the format before it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Migrations: TypeAlias = dict[int, Callable[[dict[str, Any]], dict[str, Any]]]
