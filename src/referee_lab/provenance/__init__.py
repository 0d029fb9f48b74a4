"""Hashes, the seal and the archive."""
