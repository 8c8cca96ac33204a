"""Every feature through every interface, at a small size, a usual one and ten times that."""

from benchmarks.sweep import classifiers, selection, surveys

TABLES = [*classifiers.TABLES, *selection.TABLES, *surveys.TABLES]
