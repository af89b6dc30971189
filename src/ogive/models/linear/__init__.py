"""Models that are additive on the link scale."""
