"""Exact profiles: the cycles of each function in the region."""
