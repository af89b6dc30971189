"""Simulated portfolios whose truth is known, and the French motor data."""

from ogive.datasets.french import fetch_fremtpl2
from ogive.datasets.simulated import simulate_claims, simulate_houses, simulate_motor, true_claim_count, true_claim_size

__all__ = [
    "fetch_fremtpl2",
    "simulate_claims",
    "simulate_houses",
    "simulate_motor",
    "true_claim_count",
    "true_claim_size",
]
