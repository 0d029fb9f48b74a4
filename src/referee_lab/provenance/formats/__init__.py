"""Frozen readers of the results of earlier releases. Never change what they derive."""
