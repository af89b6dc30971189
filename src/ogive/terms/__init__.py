"""Formulas, and the fitted terms that turn columns into blocks of a design."""
