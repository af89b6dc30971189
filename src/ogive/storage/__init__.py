"""Model files: a zip of a JSON manifest and arrays, which holds data and never code."""

from ogive.storage.archive import load, save

__all__ = ["load", "save"]
