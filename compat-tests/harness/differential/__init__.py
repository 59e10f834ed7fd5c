"""Seeded, well-typed statements, and the comparison of Lakegate's answers to them with a real Trino's."""
