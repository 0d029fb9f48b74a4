"""Each speed and memory target, measured beside its peer in one run. docs/performance.md has the figures."""
