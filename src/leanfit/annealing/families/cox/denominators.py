"""The denominators of the partial likelihood, as nodes of a graph whose inputs are the rows.

After the rows comes a node for each risk set. If its events are tied by Efron's method, that node
leaves them out, another holds them alone, and each of Efron's terms takes a fraction of the latter.
"""

from typing import NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.annealing.families.cox.efron import efron_terms
from leanfit.annealing.families.cox.risk_sets import RiskSets
from leanfit.annealing.families.cox.sums import Edges, SumGraph, cover_ranges


class Denominators(NamedTuple):
    """The loss has the log of each of `nodes`, times its weight.

    Attributes
    ----------
    graph : SumGraph
    nodes, sets : ndarray of int
        Each denominator's node, and its risk set.
    weights : ndarray
        Those of one set add up to the weight of its events.
    least : ndarray
        The part of each that is the events' own, at a linear predictor of 0.
    of_events : ndarray of int
        For each event, the node of one of its set's denominators, which all have the same peak.
    """

    graph: SumGraph
    nodes: Ints
    sets: Ints
    weights: Floats
    least: Floats
    of_events: Ints

    @classmethod
    def of(cls, sets: RiskSets, weights: Floats, counts: Array) -> Self:
        """Build them from the weight of each set's events, and their number for Efron's method."""
        n_rows, n_sets, set_of_event = len(sets.first), len(weights), sets.last[sets.died]
        tied, untied = np.flatnonzero(counts > 1), np.flatnonzero(counts <= 1)
        at, fractions, shares = efron_terms(counts[tied])
        event_nodes = np.full(n_sets, -1)
        event_nodes[tied] = n_rows + n_sets + np.arange(len(tied))
        terms = n_rows + n_sets + len(tied) + np.arange(len(at))
        n_nodes = n_rows + n_sets + len(tied) + len(at)

        tied_rows = sets.died[event_nodes[set_of_event] >= 0]
        # These rows reach their last set through the node of its events.
        last = sets.last.copy()
        last[tied_rows] -= 1
        if sets.are_nested:
            edges = _nested_edges(sets, tied_rows, event_nodes)
        else:
            edges, n_nodes = _range_edges(sets.first, last, n_sets, n_nodes)
        to_events = tied_rows, event_nodes[sets.last[tied_rows]]
        to_terms = (n_rows + tied[at], terms), (event_nodes[tied[at]], terms)
        graph = SumGraph.of(n_nodes, [to_events, *edges, *to_terms], fractions)
        nodes, owners = np.append(n_rows + untied, terms), np.append(untied, tied[at])
        own = np.append(weights[untied], weights[tied[at]] * shares)
        least = np.append(weights[untied], weights[tied[at]] * fractions)
        one_of_set = np.empty(n_sets, np.intp)
        one_of_set[owners] = nodes
        return cls(graph, nodes, owners, own, least, one_of_set[set_of_event])


def _nested_edges(sets: RiskSets, tied_rows: Ints, event_nodes: Ints) -> list[Edges]:
    """Lead each row to its last set, and each set with its tied events to the one before."""
    n_rows, is_direct = len(sets.first), sets.is_at_risk.copy()
    is_direct[tied_rows] = False
    rows, earlier = is_direct.nonzero()[0], sets.is_linked.nonzero()[0][::-1]
    before_ties = earlier[event_nodes[earlier + 1] >= 0]
    return [
        (rows, n_rows + sets.last[rows]),
        (event_nodes[before_ties + 1], n_rows + before_ties),
        (n_rows + earlier + 1, n_rows + earlier),
    ]


def _range_edges(first: Ints, last: Ints, n_sets: int, n_nodes: int) -> tuple[list[Edges], int]:
    """Lead each row to a further node for its range of sets. Also return the new `n_nodes`."""
    rows = np.flatnonzero(first <= last)
    ranges, parts = cover_ranges(first[rows], last[rows], n_sets)
    joined = n_nodes + np.arange(len(parts))
    nodes = np.append(len(first) + np.arange(n_sets), joined)
    to_parts = joined[::-1].repeat(2), nodes[parts[::-1].ravel()]
    return [(rows, nodes[ranges]), to_parts], n_nodes + len(parts)
