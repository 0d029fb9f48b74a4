"""Choosing clips, cutting them and storing their keyframes."""
