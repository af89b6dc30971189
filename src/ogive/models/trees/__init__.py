"""Boosted trees, on LightGBM."""
