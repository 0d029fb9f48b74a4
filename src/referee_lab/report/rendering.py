"""Sets up the reports' templates and filters. Everything put into a template is escaped."""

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
from referee_lab.messages.plurals import counted
from referee_lab.report.svg import legend, tag

T = TypeVar("T")
MAX_ROWS = 200
_THUMBNAIL_SIDE = 320


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:z.2f}"


def _span(low: float | None, high: float | None, form: str = "percent") -> str:
    """Write an interval's two ends, or one dash where there is none."""
    write = percent if form == "percent" else _decimal
    return "-" if low is None else f"{write(low)} to {write(high)}"


def outcome_class(outcome: str | None) -> str:
    """Name the style sheet's class for yes, no or cannot tell."""
    return f"is-{outcome.replace(' ', '-')}" if outcome else ""


def _amount(value: float) -> str:
    """Write a price to the cent where it is large, and to three figures where it is small."""
    return f"{value:,.2f}".removesuffix(".00") if value >= 1 else f"{Decimal(f'{value:.3g}'):f}"


def _duration(hours: float, beside: float | None = None) -> str:
    """Write hours in the unit that suits those `beside` them, so that a column has one unit."""
    if (scale := hours if beside is None else beside) >= 1:
        return f"{hours:,.2f} h"
    return f"{hours * 60:.1f} min" if scale >= 1 / 60 else f"{hours * 3600:.1f} s"


def clock(seconds: float) -> str:
    """Write a time as a player shows it, to a tenth of a second."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours_and_minutes = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)
    return f"{hours_and_minutes}:{tenths / 10:04.1f}".removesuffix(".0")


def _prose(text: str) -> Markup:
    """Set as code the keys and commands that our messages put in backticks."""
    parts = re.split(r"`([^`\n]+)`", text)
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
    "clock": clock,
    "counted": counted,
    "decimal": _decimal,
    "duration": _duration,
    "number": "{:,}".format,
    "outcome": outcome_class,
    "p_value": p_value,
    "percent": percent,
    "promised": lambda share: f"{100 * share:g}%",
    "prose": _prose,
    "span": _span,
}


def image_address(frame: bytes, max_side: int) -> str:
    """Turn a frame into a data address, scaled down if it is larger than the page needs."""
    image = Image.open(io.BytesIO(frame))
    if max(image.size) > max_side:
        image.thumbnail((max_side, max_side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=80)
        frame = buffer.getvalue()
    return "data:image/jpeg;base64," + base64.b64encode(frame).decode()


def thumbnail(frame: bytes) -> str | None:
    """Return a small picture's address. Return None for a damaged frame, which must not cost the report."""
    try:
        return image_address(frame, _THUMBNAIL_SIDE)
    except OSError:
        return None


def spread(items: Sequence[T], most: int) -> list[T]:
    """Pick up to `most` items, from the middles of equal parts."""
    parts = min(most, len(items))
    return [items[(2 * part + 1) * len(items) // (2 * parts)] for part in range(parts)]
