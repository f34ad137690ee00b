"""Benchmarks. Each reports ratios measured within one run, so they carry across machines."""
