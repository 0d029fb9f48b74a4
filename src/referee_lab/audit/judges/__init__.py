"""Judges that need no app: a file, or a model."""
