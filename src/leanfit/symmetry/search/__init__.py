"""The searches for a symmetry: the only compiled part of the discriminant models.

The score of a permutation is the log evidence of its subgroup plus that subgroup's log prior.
"""
