"""Compares the functions of Lakegate with those of Trino."""
