"""What the pages share. Everything put into a template is escaped unless the template says otherwise."""

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image

from referee_lab.family.baselines import percent


def _decimal(value: float | str | None) -> str:
    return "-" if value in (None, "") else f"{float(value or 0):.2f}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"percent": percent, "decimal": _decimal}


def image_address(frame: bytes, max_side: int) -> str:
    """The frame as a data address: its own bytes, unless it is larger than the page needs."""
    image = Image.open(io.BytesIO(frame))
    if max(image.size) > max_side:
        image.thumbnail((max_side, max_side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=80)
        frame = buffer.getvalue()
    return "data:image/jpeg;base64," + base64.b64encode(frame).decode()
