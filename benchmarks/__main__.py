"""Run the benchmarks, and print their tables in Markdown."""

import argparse
import platform
from importlib.metadata import version

from benchmarks import (
    accuracy,
    calibration,
    coverage,
    interfaces,
    ordinal,
    questionnaires,
    recovery,
    scale,
    search,
    selection_real,
    selection_speed,
    spatial,
    speed,
    survival,
    sweep,
    terms,
    villages,
)
from benchmarks.sweep import growth

SUITES = {
    "speed": speed.TABLES,
    "search": search.TABLES,
    "accuracy": accuracy.TABLES,
    "calibration": calibration.TABLES,
    "recovery": recovery.TABLES,
    "selection": selection_real.TABLES + selection_speed.TABLES,
    "terms": terms.TABLES,
    "survival": survival.TABLES,
    "coverage": coverage.TABLES,
    "spatial": spatial.TABLES + ordinal.TABLES + villages.TABLES,
    "questionnaires": questionnaires.TABLES,
    "interfaces": interfaces.TABLES,
    "scale": scale.TABLES,
    "growth": growth.TABLES,
    "sweep": sweep.TABLES,
}
TABLES = {table.__name__: [table] for tables in SUITES.values() for table in tables}
CHOICES = SUITES | TABLES


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"any of {', '.join(CHOICES)}; default: all but sweep"
    )
    names = parser.parse_args().names or [name for name in SUITES if name != "sweep"]
    if unknown := set(names) - set(CHOICES):
        parser.error(f"no benchmark is called {', '.join(unknown)}; use {', '.join(CHOICES)}")

    packages = [f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn")]
    print(f"Python {platform.python_version()}, {', '.join(packages)}")
    for name in names:
        for table in CHOICES[name]:
            print_table(table)


def print_table(table):
    """Print each row as soon as `table` yields it."""
    print(f"\n### {table.__name__}\n\n{table.__doc__.splitlines()[0]}\n")
    for number, row in enumerate(table()):
        if number == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)


if __name__ == "__main__":
    main()
