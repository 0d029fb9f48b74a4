"""Learning a referee from the judge's answers."""
