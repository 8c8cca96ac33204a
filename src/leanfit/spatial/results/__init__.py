"""From raw draws to an identified posterior, its summary and its predictions."""
