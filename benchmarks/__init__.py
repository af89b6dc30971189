"""Times ogive beside its peers, and measures its accuracy on real data."""
