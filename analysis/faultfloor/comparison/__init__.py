"""Designs beside the baseline: their runs, and where their gains come from."""
