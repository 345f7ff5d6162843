"""The gem5 engine."""
