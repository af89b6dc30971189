"""Scores models on rows that they have not seen, and picks one."""

from ogive.comparison.table import compare

__all__ = ["compare"]
