"""The swap solver, the published gradient solver, and the steps that they share."""
