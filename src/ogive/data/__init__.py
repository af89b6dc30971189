"""Frames and files, turned into checked columns."""
