"""Prompts, and reading an answer out of a reply."""
