"""Measure where a cheap vision-language model fails, and route clips accordingly."""
