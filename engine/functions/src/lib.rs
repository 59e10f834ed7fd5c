//! Trino's scalar functions, operators and casts, as vectorized kernels.
