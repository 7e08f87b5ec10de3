"""Numbers about random inputs: counts, weighted draws, bounds, and their intervals."""
