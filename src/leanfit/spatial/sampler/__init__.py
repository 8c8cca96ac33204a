"""One sampler for every model: Hamiltonian trajectories, and moves along the ridges."""
