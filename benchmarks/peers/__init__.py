"""Other packages that select features, each run until it has k of them."""
