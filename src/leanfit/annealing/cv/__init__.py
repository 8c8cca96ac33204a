"""Cross-validation of the size and the ridge."""
