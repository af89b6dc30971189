"""Row kernels, Newton's method, variance estimation and paths. They know neither formulas nor families' names."""
