"""Design matrices: whole passes over X, and working sets of a few standardised columns."""
