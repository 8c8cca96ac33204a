"""What every model package shares: input checks, compilation, threads and summaries."""
