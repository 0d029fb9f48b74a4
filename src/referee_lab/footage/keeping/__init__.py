"""Turns the verdicts on episodes into the list of what to train on."""

OVERRIDES = "overrides.csv"
