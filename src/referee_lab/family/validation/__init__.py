"""Checking the two evals from their folders."""
