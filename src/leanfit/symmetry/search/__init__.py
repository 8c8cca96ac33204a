"""The search for a symmetry: the only compiled part of the discriminant models."""
