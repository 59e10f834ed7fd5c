"""Benchmark suites, their data, and the engines that run them."""
