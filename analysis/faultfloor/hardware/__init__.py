"""Timings of the user's own hardware."""
