"""What the pages share. Everything put into a template is escaped unless the template says otherwise."""

import base64
import io
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import jinja2
from markupsafe import Markup
from PIL import Image

from referee_lab.family.baselines import percent
from referee_lab.family.significance import p_value
from referee_lab.report.svg import legend, tag

T = TypeVar("T")
MAX_ROWS = 200
_THUMBNAIL_SIDE = 256


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _amount(value: float) -> str:
    """A price: to the cent where it is large, and to three figures where it is small."""
    return f"{value:,.2f}".removesuffix(".00") if value >= 1 else f"{Decimal(f'{value:.3g}'):f}"


def _duration(hours: float, beside: float | None = None) -> str:
    """In the unit that suits the hours `beside` it."""
    if (scale := hours if beside is None else beside) >= 1:
        return f"{hours:,.2f} h"
    return f"{hours * 60:.1f} min" if scale >= 1 / 60 else f"{hours * 3600:.1f} s"


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}".removesuffix(".0")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _prose(text: str) -> Markup:
    """Our messages put keys and commands in backticks."""
    parts = re.split(r"`([\w .:-]+)`", text)
    return Markup().join(tag("code", part) if place % 2 else part for place, part in enumerate(parts))


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {"legend": legend, "max_rows": MAX_ROWS}
TEMPLATES.filters |= {
    "amount": _amount,
    "clock": _clock,
    "counted": _counted,
    "decimal": _decimal,
    "duration": _duration,
    "number": "{:,}".format,
    "p_value": p_value,
    "percent": percent,
    "promised": lambda share: f"{100 * share:g}%",
    "prose": _prose,
}


def image_address(frame: bytes, max_side: int) -> str:
    """The frame as a data address: its own bytes, unless it is larger than the page needs."""
    image = Image.open(io.BytesIO(frame))
    if max(image.size) > max_side:
        image.thumbnail((max_side, max_side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=80)
        frame = buffer.getvalue()
    return "data:image/jpeg;base64," + base64.b64encode(frame).decode()


def thumbnail(frame: bytes) -> str | None:
    """None for a damaged frame, which must not cost the whole report."""
    try:
        return image_address(frame, _THUMBNAIL_SIDE)
    except OSError:
        return None


def spread(items: Sequence[T], most: int) -> list[T]:
    """The middles of so many equal parts."""
    parts = min(most, len(items))
    return [items[(2 * part + 1) * len(items) // (2 * parts)] for part in range(parts)]
