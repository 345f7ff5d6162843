"""Traces of page faults: their format, their sources and their replay."""
