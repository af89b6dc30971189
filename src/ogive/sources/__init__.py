"""Rows in memory, on disk or on a cluster, behind one interface: a pass is a sum over batches."""

from ogive.sources.source import InMemory, Source, add, concatenated

__all__ = ["InMemory", "Source", "add", "concatenated"]
