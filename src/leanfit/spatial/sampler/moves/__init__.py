"""Moves that leave every link as it is, and so answer to the priors alone.

Trajectories follow these ridges slowly, since the answers pin down each coordinate taken alone.
Each move changes a `State` in place.
"""
