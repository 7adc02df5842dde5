"""Benchmarks on generated conversations and scripted providers. docs/benchmarks.md has the method and the results."""
