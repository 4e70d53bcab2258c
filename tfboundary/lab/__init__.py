"""Benchmarks and the paper's reproduction. No other package imports it."""
