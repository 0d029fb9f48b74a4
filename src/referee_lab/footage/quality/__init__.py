"""Finds the defects that need no judge, in pictures, in rows and in a dataset's structure."""
