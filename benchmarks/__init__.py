"""Measurements of evorules beside its peers. `docs/benchmarks.md` has the results."""
