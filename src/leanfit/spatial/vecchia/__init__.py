"""Gaussian processes at linear cost: each site depends only on a few earlier ones."""
