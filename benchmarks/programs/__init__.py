"""Programs that a benchmark starts and measures, some of them in the environment of a peer."""
