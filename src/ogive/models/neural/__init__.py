"""Networks. JAX trains them in float32; NumPy runs the same lines in float64 to predict."""
