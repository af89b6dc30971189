"""Rating tables: a base rate, and what multiplies it."""
