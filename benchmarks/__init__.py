"""Speed and quality, measured beside a peer in the same run."""
