"""The `leanfit` command."""
