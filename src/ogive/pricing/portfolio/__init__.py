"""The law of a book's total claims, and who contributes to its tail."""
