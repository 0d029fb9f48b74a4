"""Decoding exact frames from video files."""
