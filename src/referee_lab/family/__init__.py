"""The two evals: their questions, gold, baselines, packages and validation."""
