"""Decide the footage in hand, under a promise, from a judge's answers to a random draw."""
