"""Fits a machine's costs to measured totals."""
