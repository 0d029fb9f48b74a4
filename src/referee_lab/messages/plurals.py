"""Counts in sentences."""


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 clip" and "1,200 clips"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
