"""Loads the templates. The app and the offline pages are one page, with two ways to keep answers."""

from pathlib import Path

import jinja2

PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "static"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
