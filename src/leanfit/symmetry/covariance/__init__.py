"""The covariance estimate: scale the columns, project, shrink and factorise. NumPy only."""
