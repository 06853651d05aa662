"""The k-nearest-neighbour search."""
