"""Reads the files that lie beside the folder of audits, because they are not handed on with it."""

from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.storage.files import read_json


def read_private_file(path: Path, effect_of_deleting: str) -> dict[str, Any]:
    """Return the file's mapping, which is empty until something is stored."""
    try:
        return dict(read_json(path))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise UserError(f"{path} is damaged. Restore it, or delete it to {effect_of_deleting}.") from None
