"""What a run tells its user: events for the console, progress bars, and counts in sentences."""
