"""Reads what labelling programs export, and turns it into the rows of a label file."""
