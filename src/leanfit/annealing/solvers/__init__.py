"""Choosing and fitting columns of a standardised design. Start with `swap.swap_search`."""
