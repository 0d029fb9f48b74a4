"""Keeping one machine's folders and addresses out of files that are handed on."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any

from referee_lab.storage.files import digest

_WHOLE_PATH = re.compile(r"(?:^|(?<==))(?:~|/[^/\n=]+|[A-Za-z]:)(?:[/\\][^/\\\n]+)+[/\\]?$")
_PATH_IN_TEXT = re.compile(r"(?<![\w:/.<-])(?:~|/[\w.@+-]+)(?:/[\w.@+-]+)+/?")
_ADDRESS = re.compile(r"\bhttps?://[^\s)]+")


def base_name(path: str) -> str:
    """Return the last part of a path."""
    return PureWindowsPath(path).name  # It takes either kind of slash.


def distinct_name(path: str) -> str:
    """Return a path's base name, with a hash that tells it from another of that name."""
    return f"{base_name(path)}#{digest(path)[:12]}"


def public_setting(value: Any) -> Any:
    """Replace each absolute path in a JSON value by its `distinct_name`."""
    if isinstance(value, dict):
        return {key: public_setting(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [public_setting(inner) for inner in value]
    if isinstance(value, str):
        pattern = _WHOLE_PATH if _WHOLE_PATH.search(value) else _PATH_IN_TEXT
        return pattern.sub(lambda path: distinct_name(path[0]), value)
    return value


def public_model_name(name: str) -> str:
    """Keep a name such as `owner/model`, and shorten a longer path, which may name a user or an account."""
    is_path = name.startswith(("/", "~", ".")) or name.count("/") > 1 or "\\" in name
    return base_name(name) if is_path else name


def public_message(message: str) -> str:
    """Shorten the paths in a message of our own to base names, and take out its addresses."""
    for folder in (Path.cwd(), Path.home()):  # These may hold spaces, which would end a path in text.
        if len(folder.parts) > 1:
            message = message.replace(f"{folder}/", "~/")
    return _PATH_IN_TEXT.sub(lambda path: base_name(path[0]), _ADDRESS.sub("[address]", message))
