"""Finding a key in settings, which are stored with the results."""

import re
from collections.abc import Iterator

from pydantic import JsonValue

# Local servers take placeholders such as "x" or "none", which are no secret and occur in words.
SHORTEST_KEY = 8
_SECRET_NAME = re.compile(
    r"api.?key|secret|passw|authorization|credential|bearer|cookie|(access|auth).?token", re.IGNORECASE
)
# Also the names of `eos_token` and `prompt_cache_key`, so here the value must look the part.
_DOUBTFUL_NAME = re.compile(r"(?!.*cache).*(keys?|token|auth\w*|sig|signature|pwd)|code", re.IGNORECASE)
_KEY_LIKE = re.compile(rf"[\w.~+/=:-]{{{SHORTEST_KEY},}}")
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    r"\b(sk[-_]|[ghx]sk_|hf_|xai-|nvapi-|pplx-|gh[pous]_|AIza|AKIA|eyJ)[\w-]{12}"
    r"|^(?i:bearer \S+|basic \S{12,}=*|[\w-]*(api.?key|authorization))$"
    r"|(?i:api.?key|authorization|secret|password|[?&](key|token|sig))[\"']? ?[:=] ?\S"
    r"|://[^/\s:]*:[^/\s]+@"
)


def _leaves(value: JsonValue, names: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*names, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, names)
    elif value is not None and not isinstance(value, bool):
        yield names, str(value)


def holds_secret(settings: JsonValue) -> bool:
    """Tell whether the settings hold a key at any depth, by a field's name or by the look of its value."""
    for names, text in _leaves(settings):
        in_headers = any(re.search("header|query", name, re.IGNORECASE) for name in names)
        if (
            _SECRET_VALUE.search(text)
            or any(map(_SECRET_NAME.search, names))
            or (any(map(_DOUBTFUL_NAME.fullmatch, names)) and _KEY_LIKE.fullmatch(text))
            or (in_headers and _RANDOM.search(text))
        ):
            return True
    return False
