"""Design matrices: whole passes over X, and pools of a few standardised columns."""
