"""Markov chain Monte Carlo for a `FactorModel`; docs/algorithms.md has the derivations.

Each iteration is one Hamiltonian Monte Carlo transition on all unknowns. Every few iterations, a
sweep of likelihood-invariant moves comes first. Read the modules in this order:

- `rounds`: running the chains side by side, until the caller has enough draws.
- `chains`: one chain's warm-up and sampling, and the stored draws.
- `hamiltonian`: the transition and its integrator.
- `density`: the log density and its gradient, with the processes parameterised by `whitening`,
  and the effects of locations and items by `hierarchy`.
- `moves`: the likelihood-invariant moves, which act on the natural-scale states of `state`.
- `collapsed`: further moves, which integrate out a latent variable. All are built from `updates`.
- `adaptation`: estimating the mass matrix and the whitening during warm-up.
"""
