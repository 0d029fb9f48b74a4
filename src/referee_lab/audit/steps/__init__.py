"""The four steps of an open audit: prepare the pools, choose clips, record answers, derive results."""
