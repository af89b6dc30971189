"""Classical credibility."""
