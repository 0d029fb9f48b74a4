"""Measures defects that need no judge: dark, frozen and blurred pictures, and an idle robot."""
