"""What the rules and their scripts share: params, batches, checks before a run, and job records."""
