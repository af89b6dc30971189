"""Reports: single HTML pages that need no network."""

from ogive.reporting.choice import report

__all__ = ["report"]
